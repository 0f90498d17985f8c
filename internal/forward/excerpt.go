package forward

import (
	"encoding/json"
	"html"
	"net/http"
	"net/url"
	"slices"
	"strings"
)

// maxExcerpt is the length of the longest excerpt.
const maxExcerpt = 1000

// Hide keeps a credential out of excerpts, since replies and errors like to
// quote the request. It must come before the reply.
func (r *Recorder) Hide(credential string) {
	if credential == "" {
		return
	}
	for _, spelling := range spellings(credential) {
		// One that straddles the end of the excerpt must be seen whole.
		r.hidden, r.keep = append(r.hidden, spelling), max(r.keep, maxExcerpt+len(spelling))
	}
	// Longest first, since masking one that lies inside another would leave the rest of that showing.
	slices.SortFunc(r.hidden, func(x, y string) int { return len(y) - len(x) })
}

// spellings are those of a text in a URL, a page and JSON, where PHP also escapes slashes.
func spellings(text string) []string {
	inURL := url.QueryEscape(text)
	if inURL == text {
		return []string{text}
	}
	quoted, _ := json.Marshal(text) // a string always encodes
	return []string{
		string(quoted[1 : len(quoted)-1]), strings.NewReplacer(`\`, `\\`, `"`, `\"`, "/", `\/`).Replace(text),
		html.EscapeString(text), inURL, text,
	}
}

// HideHeader hides a header's value, and the parts of it that an application reads by themselves.
func (r *Recorder) HideHeader(name, value string) {
	request := http.Request{Header: http.Header{"Authorization": {value}}}
	if _, credentials, hasScheme := strings.Cut(value, " "); hasScheme && name == "Authorization" {
		value = credentials
	}
	r.Hide(value)
	// A word such as Token may come first.
	if space := strings.LastIndexByte(value, ' '); space >= 0 {
		r.Hide(value[space+1:])
	}
	if _, password, isBasic := request.BasicAuth(); isBasic {
		r.Hide(password)
	}
}

// HideAdded hides the headers that signing has added or changed, but for the values that are no secret.
func (r *Recorder) HideAdded(before, after http.Header, public ...string) {
	for name := range after {
		if value := after.Get(name); value != before.Get(name) && !slices.Contains(public, value) {
			r.HideHeader(name, value)
		}
	}
}

// Excerpt returns the start of the body, with a mask in place of each hidden credential.
func (r *Recorder) Excerpt(length int, mask func(credential string) string) string {
	text, brokeOff := inflate(r.Reply.Header.Get("Content-Encoding"), r.Reply.Body, maxExcerpt+r.longestHidden())
	if brokeOff {
		text = r.withoutUnfinished(text)
	}
	return r.ExcerptOf(text, length, mask)
}

func (r *Recorder) longestHidden() int {
	if len(r.hidden) == 0 {
		return 0
	}
	return len(r.hidden[0])
}

// withoutUnfinished cuts the start of a hidden credential off the end of a text.
func (r *Recorder) withoutUnfinished(text string) string {
	end := len(text)
	for _, credential := range r.hidden {
		for at := max(0, len(text)-len(credential)); at < end; at++ {
			if strings.HasPrefix(credential, text[at:]) {
				end = at
			}
		}
	}
	return text[:end]
}

// ExcerptOf is Excerpt for another text that may quote the request, such as an error.
func (r *Recorder) ExcerptOf(text string, length int, mask func(credential string) string) string {
	for _, credential := range r.hidden {
		text = strings.ReplaceAll(text, credential, mask(credential))
	}
	// A copy, so that whoever keeps the excerpt does not keep a whole reply in memory.
	return strings.Clone(strings.ToValidUTF8(text[:min(len(text), length, maxExcerpt)], ""))
}

// Stars is a mask that keeps a text's length, so that no credential from past the excerpt's end moves into it.
func Stars(credential string) string { return strings.Repeat("*", len(credential)) }
