package site

import (
	"fmt"
	"slices"
	"strings"

	"github.com/caddyserver/caddy/v2/modules/caddyhttp"

	"github.com/caddyhookwall/caddy-hookwall/internal/forward"
)

// CheckHeadersArrive refuses a header that the server drops before any handler sees
// it. CGI reads _, . and - alike, so Caddy lets only one spelling of a name through.
func CheckHeadersArrive(server *caddyhttp.Server, names ...string) error {
	lists := []struct {
		option, mark string
		expected     []string
	}{
		{"expected_underscore_headers", "_", server.ExpectedUnderscoreHeaders},
		{"expected_dot_headers", ".", server.ExpectedDotHeaders},
	}
	for _, name := range names {
		if forward.IsOurs(name) {
			return fmt.Errorf("the header %s would never arrive, since a sender's Hookwall-* headers are removed: use another name", name)
		}
		// A pattern does not vouch for a name with both marks, and either list's entry does.
		hasBoth := strings.Contains(name, "_") && strings.Contains(name, ".")
		if hasBoth && slices.ContainsFunc(slices.Concat(lists[0].expected, lists[1].expected), func(e string) bool { return strings.EqualFold(e, name) }) {
			continue
		}
		for _, list := range lists {
			isListed := slices.ContainsFunc(list.expected, func(entry string) bool { return coversHeader(entry, name) })
			if strings.Contains(name, list.mark) && (hasBoth || !isListed) {
				return fmt.Errorf("the header %s would never arrive, since Caddy drops a name with %q: add `%s %s` "+
					"to the global option servers", name, list.mark, list.option, name)
			}
			isTwin := func(entry string) bool { return coversHeader(strings.ReplaceAll(entry, list.mark, "-"), name) }
			if !strings.ContainsAny(name, "_.") && slices.ContainsFunc(list.expected, isTwin) {
				return fmt.Errorf("the header %s would never arrive, since %s lists another spelling of it: remove that", name, list.option)
			}
		}
	}
	return nil
}

func coversHeader(entry, name string) bool {
	stem, isPattern := strings.CutSuffix(strings.ToLower(entry), "*")
	return strings.EqualFold(entry, name) || isPattern && strings.HasPrefix(strings.ToLower(name), stem)
}
