package hookwall

import (
	"cmp"
	"encoding/json"
	"fmt"
	"regexp"

	"github.com/caddyserver/caddy/v2"

	"github.com/caddyhookwall/caddy-hookwall/internal/mistyped"
)

// unquoted refuses names or patterns with quotes in them, which no request would match.
func (m *mistakes) unquoted(setting string, names ...string) {
	for i, name := range names {
		err := mistyped.QuotedName(name)
		if err != nil && len(names) > 1 {
			m.first = cmp.Or(m.first, fmt.Errorf("%s: item %d %w", setting, i+1, err))
		} else if err != nil {
			m.first = cmp.Or(m.first, fmt.Errorf("%s %w", setting, err))
		}
	}
}

// quotes checks the options that take any text, and so would load in quotes.
func (m *mistakes) quotes(o *Options) {
	m.unquoted("methods", o.Methods...)
	m.unquoted("content_types", o.ContentTypes...)
	m.unquoted("events", o.Events...)
	m.unquoted("public_url", o.PublicURL)
	if from := o.IDFrom; from != nil {
		m.unquoted("id_from", from.Header)
		m.unquoted("id_from", from.JSON...)
		m.unquoted("id_from", from.Form...)
	}
}

var jsonString = regexp.MustCompile(`"(?:[^"\\]|\\.)*"`)

// checkMatcher refuses a named matcher with a quoted value. It would match no
// request, and so leave the route open. Expressions have quotes of their own.
func checkMatcher(matcher caddy.ModuleMap) error {
	for _, kind := range [...]string{"path", "path_regexp", "host", "method", "header", "query", "remote_ip", "client_ip"} {
		for _, literal := range jsonString.FindAll(matcher[kind], -1) {
			var value string
			// HTTP puts some of a header's values in double quotes.
			if json.Unmarshal(literal, &value) != nil || kind == "header" && value != "" && value[0] == '"' {
				continue
			}
			if err := mistyped.Quoted(value); err != nil {
				return fmt.Errorf("the matcher's %s %w", kind, err)
			}
		}
	}
	return nil
}
