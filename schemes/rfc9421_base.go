package schemes

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/dunglas/httpsfv"
)

// Each component may parse its header or the query afresh, so their number and
// the bytes that they read are both bounded.
const (
	maxComponents     = 64
	maxComponentBytes = 128 << 10
)

const queryParameter = "@query-param"

// A component is a part of a request that a message signature can cover.
type component struct {
	item httpsfv.Item
	// id is the item as the signature base spells it.
	id, name string
	// key narrows it to one member of a dictionary, or one query parameter.
	key string
	// strict and binary are the parameters sf and bs.
	strict, binary bool
}

func (c component) isDerived() bool { return strings.HasPrefix(c.name, "@") }

var derivedComponents = map[string]func(*Request) string{
	"@method":         func(r *Request) string { return r.Method },
	"@target-uri":     func(r *Request) string { return r.URL },
	"@scheme":         func(r *Request) string { return strings.ToLower(r.urlParts().scheme) },
	"@request-target": func(r *Request) string { return cmp.Or(r.urlParts().target, "/") },
	"@path":           func(r *Request) string { return cmp.Or(r.urlParts().path, "/") },
	"@query":          func(r *Request) string { return "?" + r.urlParts().query },
	queryParameter:    func(r *Request) string { return r.urlParts().query },
	"@authority": func(r *Request) string {
		u := r.urlParts()
		return strings.TrimSuffix(strings.ToLower(u.authority), defaultPort(u.scheme))
	},
}

var lowerCaseFieldName = regexp.MustCompile("^[a-z0-9!#$%&'*+.^_`|~-]+$")

func parseComponent(item httpsfv.Item) (c component, err error) {
	c.item = item
	c.name, _ = item.Value.(string)
	if derivedComponents[c.name] == nil && !lowerCaseFieldName.MatchString(c.name) {
		return c, errors.New("it is neither a header's name in lower case nor one of @method, @target-uri, " +
			"@authority, @scheme, @request-target, @path, @query and @query-param")
	}
	for _, name := range item.Params.Names() {
		value, _ := item.Params.Get(name)
		text, _ := value.(string)
		isSet, _ := value.(bool)
		switch {
		case text != "" && (name == "key" && !c.isDerived() || name == "name" && c.name == queryParameter):
			c.key = text
		case isSet && name == "sf" && !c.isDerived():
			c.strict = true
		case isSet && name == "bs" && !c.isDerived():
			c.binary = true
		default:
			return c, errors.New("only sf, key and bs can follow a header, and name can follow @query-param")
		}
	}
	if c.binary && (c.strict || c.key != "") {
		return c, errors.New("bs goes with neither sf nor key")
	} else if c.name == queryParameter && c.key == "" {
		return c, errors.New("it needs a name, as in @query-param;name=id")
	}
	c.id, err = httpsfv.Marshal(item)
	return c, err
}

// parseComponentSetting reads a component with or without the RFC's quotes.
func parseComponentSetting(text string) (component, error) {
	parts := strings.Split(strings.ReplaceAll(text, `"`, ""), ";")
	item := httpsfv.NewItem(strings.ToLower(parts[0]))
	for _, parameter := range parts[1:] {
		if name, value, hasValue := strings.Cut(parameter, "="); hasValue {
			item.Params.Add(strings.ToLower(name), value)
		} else {
			item.Params.Add(strings.ToLower(name), true)
		}
	}
	return parseComponent(item)
}

// signatureBase builds the signed string of RFC 9421, section 2.5.
func signatureBase(r *Request, components []component, input httpsfv.InnerList) ([]byte, error) {
	if len(components) > maxComponents {
		return nil, fmt.Errorf("it covers more than %d components, which is Hookwall's limit", maxComponents)
	}
	var base []byte
	read := 0
	for i, c := range components {
		if slices.ContainsFunc(components[:i], func(earlier component) bool { return earlier.id == c.id }) {
			return nil, fmt.Errorf("it covers %.80s twice", c.id)
		}
		lines := c.lines(r)
		if len(lines) == 0 && strings.ContainsAny(c.name, "_.") {
			return nil, fmt.Errorf("it covers %.80s, and Caddy drops a header with _ or . in its name: "+
				"list it in the server's expected_underscore_headers or expected_dot_headers", c.id)
		} else if len(lines) == 0 {
			return nil, fmt.Errorf("it covers %.80s, which the request lacks: check that no proxy drops it", c.id)
		}
		for _, line := range lines {
			read += len(line) + len(", ")
		}
		if read > maxComponentBytes {
			return nil, fmt.Errorf("it covers more than %d KiB, which is Hookwall's limit", maxComponentBytes>>10)
		}
		if c.name == queryParameter && hasTooManyFields(lines[0]) {
			return nil, fmt.Errorf("the query has more than %d parameters, which is Hookwall's limit", maxFields)
		}
		value, err := c.value(lines)
		if err != nil || strings.ContainsAny(value, "\r\n") {
			// The parsers' own messages may quote the request.
			return nil, fmt.Errorf("it covers %.80s, which is absent, repeated or malformed", c.id)
		}
		base = fmt.Appendf(base, "%s: %s\n", c.id, value)
	}
	parameters, err := httpsfv.Marshal(input)
	return append(base, `"@signature-params": `+parameters...), err
}

// lines returns what the request has for c, before c's parameters are applied.
func (c component) lines(r *Request) []string {
	if derive := derivedComponents[c.name]; derive != nil {
		return list{derive(r)}
	}
	if c.name == "host" { // net/http takes it out of the header
		return list{r.urlParts().authority}
	}
	return r.Header.Values(c.name)
}

var errNoSuchMember = errors.New("no such member")

func (c component) value(lines []string) (string, error) {
	joined := list{joinLines(lines)}
	switch {
	case c.name == queryParameter:
		return queryParameterValue(lines[0], c.key)
	case c.binary:
		var sequences httpsfv.List
		for _, line := range lines {
			sequences = append(sequences, httpsfv.NewItem([]byte(strings.Trim(line, " \t"))))
		}
		return httpsfv.Marshal(sequences)
	case c.key == "" && !c.strict:
		return joined[0], nil
	}
	// A field's type is not known here. An item reads as a list of one, and a
	// text that is both a list and a dictionary is spelled alike as either.
	if members, err := httpsfv.UnmarshalList(joined); err == nil && c.key == "" {
		return httpsfv.Marshal(members)
	}
	dictionary, err := httpsfv.UnmarshalDictionary(joined)
	if err != nil {
		return "", err
	} else if c.key == "" {
		return httpsfv.Marshal(dictionary)
	}
	member, found := dictionary.Get(c.key)
	if !found {
		return "", errNoSuchMember
	}
	return httpsfv.Marshal(member)
}

// joinLines makes one value of a header's lines.
func joinLines(lines []string) string {
	trimmed := make([]string, len(lines))
	for i, line := range lines {
		trimmed[i] = strings.Trim(line, " \t")
	}
	return strings.Join(trimmed, ", ")
}

// queryParameterValue refuses a parameter that is repeated, or that a pair
// which does not parse could repeat.
func queryParameterValue(query, encodedName string) (string, error) {
	parameters, queryErr := url.ParseQuery(query)
	name, nameErr := url.QueryUnescape(encodedName)
	if queryErr != nil || nameErr != nil || len(parameters[name]) != 1 {
		return "", errNoSuchMember
	}
	return percentEncode(parameters.Get(name), "*-._"), nil
}
