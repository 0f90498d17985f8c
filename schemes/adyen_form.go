package schemes

import (
	"bytes"
	"encoding/json"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"
)

const adyenFormSignature = "additionalData.hmacSignature"

// maxAdyenFormFields is where PHP and Express stop reading a form, which could hide a signed field.
const maxAdyenFormFields = 1000

// adyenFormName matches the names in Adyen's forms. A framework would read others, such as
// "success[]" or " success", as a signed field, or as the items of a JSON body.
var adyenFormName = regexp.MustCompile(`^([A-Za-z][A-Za-z0-9]*|additionalData\..+)$`)

var (
	charsetParameter = regexp.MustCompile(`(?i)charset(.*)`)
	asciiBased       = regexp.MustCompile(`(?i)^="?(utf-8|iso-8859-1|us-ascii)"?$`)
)

// isAdyenForm reports whether a request is in the format that Adyen calls HTTP POST: one item, as a form.
func isAdyenForm(r *Request) bool { return r.MediaType() == formType && r.document().Find() == nil }

// adyenFormAsJSON returns a request in the JSON format with the form's signed fields and signature.
func adyenFormAsJSON(r *Request) *Request {
	item := map[string]json.RawMessage{}
	amount := map[string]string{}
	// Strings, and maps of them, always encode.
	for _, path := range adyenSignedFields {
		if name, inAmount := strings.CutPrefix(path, "amount."); inAmount {
			amount[name] = r.Form(name)
		} else {
			item[name], _ = json.Marshal(r.Form(name))
		}
	}
	item["amount"], _ = json.Marshal(amount)
	item["additionalData"], _ = json.Marshal(map[string]string{"hmacSignature": r.Form(adyenFormSignature)})
	encoded, _ := json.Marshal(item)
	return &Request{Body: []byte(`{"` + adyenItems + `":[{"` + adyenItem + `":` + string(encoded) + `}]}`)}
}

// isPlainAdyenForm reports whether every framework would read the signed fields as Hookwall does.
func isPlainAdyenForm(r *Request) bool {
	fields := r.fields()
	if r.form.err != nil || bytes.Count(r.Body, []byte("&")) >= maxAdyenFormFields {
		return false
	}
	// In a character set that is not based on ASCII, the same bytes spell other fields.
	if charset := charsetParameter.FindStringSubmatch(r.Header.Get("Content-Type")); charset != nil && !asciiBased.MatchString(charset[1]) {
		return false
	}
	// Servlets and Rails let the query override the body.
	for name := range r.query() {
		if slices.ContainsFunc(adyenSignedFields, func(path string) bool { return strings.EqualFold(name, strings.TrimPrefix(path, "amount.")) }) {
			return false
		}
	}
	for name, values := range fields {
		isName := func(other string) bool { return strings.EqualFold(name, other) }
		if !adyenFormName.MatchString(name) || slices.ContainsFunc(list{adyenItems, "amount", "type", "data"}, isName) {
			return false
		}
		for _, path := range adyenSignedFields {
			signed := strings.TrimPrefix(path, "amount.")
			if isName(signed) && (name != signed || len(values) > 1 || !utf8.ValidString(values[0])) {
				return false
			}
		}
	}
	return true
}
