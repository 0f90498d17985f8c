package schemes

import (
	"net/url"
	"strings"

	"github.com/caddyhookwall/caddy-hookwall/internal/sender"
)

// A scope gives placeholders their values for one request.
type scope struct {
	*Request
	items     []string // the list that holds the signature
	id        string
	timestamp string // as it was sent
	settings  sender.Settings
}

func (d *declared) scope(r *Request) *scope { return &scope{Request: r, settings: d.settings} }

func (s *scope) value(p part) string {
	switch p.source {
	case literal:
		return p.name
	case fromBody:
		return string(s.Body)
	case fromTimestamp:
		return s.timestamp
	case fromID:
		return s.id
	case fromMethod:
		return s.Method
	case fromURL:
		return s.URL
	case fromScheme:
		return s.urlParts().scheme
	case fromHost:
		return (&url.URL{Host: s.urlParts().authority}).Hostname()
	case fromAuthority:
		return s.urlParts().authority
	case fromTarget:
		return s.urlParts().target
	case fromPath:
		return s.urlParts().path
	case fromRawQuery:
		return s.urlParts().query
	case fromHeader:
		return s.Header.Get(p.name)
	case fromQuery:
		return s.query().Get(p.name)
	case fromJSON:
		return s.JSON(p.path...)
	case fromForm:
		return s.Form(p.name)
	case fromItem:
		for _, item := range s.items {
			if key, value, ok := strings.Cut(item, "="); ok && key == p.name {
				return value
			}
		}
	}
	return ""
}

// first returns the value of the first alternative that lacks nothing, and that alternative.
func (s *scope) first(all templates) (string, template) {
alternatives:
	for _, t := range all {
		text := ""
		for _, p := range t {
			value := s.value(p)
			if value == "" {
				continue alternatives
			}
			text += value
		}
		return text, t
	}
	return "", nil
}

// message fills in a signed string, in pieces so that the body is not copied.
func (s *scope) message(t template) message {
	var pieces message
	for _, p := range t {
		if p.source == fromBody {
			pieces = append(pieces, s.Body)
		} else {
			pieces = append(pieces, []byte(s.value(p)))
		}
	}
	return pieces
}
