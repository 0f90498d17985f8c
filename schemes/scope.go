package schemes

import (
	"net/url"
	"strings"
	"sync"

	"github.com/caddyhookwall/caddy-hookwall/internal/sender"
)

// A scope gives placeholders their values for one request.
type scope struct {
	*Request
	items     []string // the list that holds the signature
	id        string
	timestamp string // as it was sent
	settings  sender.Settings
	verdict   Verdict

	// room holds a usual request's lists, so that verifying one allocates little.
	room struct {
		items      [3]string
		signatures [2][]byte
		pieces     [5][]byte
		messages   [1]message
	}
}

var scopes = sync.Pool{New: func() any { return new(scope) }}

func (d *declared) scope(r *Request) *scope {
	s := scopes.Get().(*scope)
	s.Request, s.settings, s.items = r, d.settings, s.room.items[:0]
	return s
}

// recycle ends the scope, and with it every list that it has returned.
func (s *scope) recycle() {
	*s = scope{}
	scopes.Put(s)
}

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
		return s.header(p.name)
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
// It overwrites the last one.
func (s *scope) message(t template) message {
	pieces := s.room.pieces[:0]
	for _, p := range t {
		if p.source == fromBody {
			pieces = append(pieces, s.Body)
		} else {
			pieces = append(pieces, []byte(s.value(p)))
		}
	}
	return pieces
}
