// Package redact replaces values in JSON and form bodies, and leaves every
// other byte alone. Its errors never quote a body.
package redact

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/caddyhookwall/caddy-hookwall/internal/payload"
)

// Mark stands where a value was.
const Mark = "[redacted]"

const jsonMark = `"` + Mark + `"`

var errUnreadable = errors.New("the body is neither JSON nor a form")

// Apply returns body with Mark at each of the paths. It goes by what the body
// is, since few senders sign the content type.
func (p *Paths) Apply(body []byte) ([]byte, error) {
	out := &splicer{body: body}
	var err error
	switch content := skipBlank(body); {
	case len(content) == 0:
	case opensJSON(content):
		err = p.inJSON(body, p.start, func(start, end int) { out.replace(start, end, jsonMark) })
	case bytes.HasPrefix(content, []byte("--")) && bytes.Contains(bytes.TrimSpace(content), []byte("\n")):
		err = p.inMultipart(out, len(body)-len(content))
	default:
		err = p.inEncodedForm(out, len(body)-len(content))
	}
	if err != nil {
		return nil, err
	}
	return out.result(), nil
}

func skipBlank(text []byte) []byte {
	return bytes.TrimLeft(bytes.TrimPrefix(text, []byte("\ufeff")), " \t\r\n")
}

func opensJSON(text []byte) bool { return len(text) > 0 && (text[0] == '{' || text[0] == '[') }

func (p *Paths) inJSON(text []byte, from progress, replace func(start, end int)) error {
	return payload.Walk(text, from, payload.Visitor[progress]{Enter: p.intoJSON, Take: replace})
}

// inField redacts a field's JSON, if it has any. Text that only starts like
// JSON may be anyone's message, except in the field that senders keep for JSON.
func (p *Paths) inField(name string, value []byte, from progress, replace func(start, end int)) error {
	if !opensJSON(skipBlank(value)) {
		return nil
	}
	if err := p.inJSON(value, from, replace); err != nil && (name == "payload" || json.Valid(skipBlank(value))) {
		return fmt.Errorf("in a form field, %w", err)
	}
	return nil
}

// A splicer copies a body with replacements, which must come in its order.
type splicer struct {
	body, copied []byte
	at           int
}

func (s *splicer) replace(start, end int, with string) {
	if s.copied == nil {
		s.copied = make([]byte, 0, len(s.body)+len(with))
	}
	s.copied, s.at = append(append(s.copied, s.body[s.at:start]...), with...), end
}

func (s *splicer) result() []byte {
	if s.copied == nil {
		return s.body
	}
	return append(s.copied, s.body[s.at:]...)
}
