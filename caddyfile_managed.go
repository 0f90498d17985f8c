package hookwall

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"strings"

	"github.com/caddyserver/caddy/v2/caddyconfig/caddyfile"
	"github.com/caddyserver/caddy/v2/caddyconfig/httpcaddyfile"

	"github.com/caddyhookwall/caddy-hookwall/internal/block"
	"github.com/caddyhookwall/caddy-hookwall/internal/guarded"
	"github.com/caddyhookwall/caddy-hookwall/internal/option"
)

const managedName = "hookwall_managed"

// parseManaged reads:
//
//	hookwall_managed [<path>] {
//		url_base <scheme://host[:port][/prefix]>
//		handler <name> {
//			<directive>...
//		}
//		handler_concurrency <number>
//		scheme <name> [<scheme>] {
//			<the scheme's settings>
//		}
//		<option>...
//	}
func parseManaged(h httpcaddyfile.Helper) ([]httpcaddyfile.ConfigValue, error) {
	h.Next()
	m := &Managed{Source: sourceOf(h), HandlersRaw: map[string]json.RawMessage{}, SchemesRaw: map[string]json.RawMessage{}}
	args := h.RemainingArgs()
	m.Path = strings.TrimPrefix(strings.Join(args, ""), "*")
	if _, err := guarded.Parse(cmp.Or(m.Path, "/")); err != nil || len(args) > 1 {
		return nil, h.Errf("write `%s [<path>] { … }`, with a path such as /webhooks and no named matcher", managedName)
	}
	options := m.caddyfileOptions(h)
	maps.Copy(options, block.Options{
		"name":                nameOption(&m.Name),
		"url_base":            block.Text("<scheme://host[:port][/prefix]>", &m.URLBase),
		"handler_concurrency": block.Count("<queued attempts at once>", &m.HandlerConcurrency),
		"handler": namedOption("<name> { <directives> }", 1, m.HandlersRaw, func(d *caddyfile.Dispenser, _ []string) (json.RawMessage, error) {
			return parseRoutes(h, d)
		}),
		"scheme": namedOption("<name> [<scheme, by default custom>] { <its settings> }", 2, m.SchemesRaw, parseNamedScheme),
	})
	for _, name := range [...]string{"secret", "public_key"} {
		options[name] = block.Option{Parse: func([]string) bool { return true }, Nested: func(d *caddyfile.Dispenser) error {
			return d.Errf("each endpoint has its own %s: give it to `caddy hookwall endpoints create`", name)
		}}
	}
	if err := (block.Block{Options: options, Check: m.check}).Parse(h.Dispenser); err != nil {
		return nil, err
	}
	var err error
	if len(m.HandlersRaw) == 0 {
		err = errNoHandler
	} else if m.Name == "" {
		m.DefaultName = true
		m.Name, err = claimDefaultName(h, cmp.Or(nameFromPath(m.Path), "managed"), m.Source)
	}
	if err != nil {
		return nil, fmt.Errorf("%w, at %s", err, m.Source)
	}
	return guardedRoutes(h, m, m.Path, nil), nil
}

// namedOption reads lines whose first argument names what their block defines.
func namedOption(syntax string, maxArgs int, defined map[string]json.RawMessage,
	define func(d *caddyfile.Dispenser, args []string) (json.RawMessage, error),
) block.Option {
	var args []string
	return block.Option{
		Syntax: syntax, Repeats: true,
		Parse: func(given []string) bool {
			args = given
			return len(args) > 0 && len(args) <= maxArgs && checkName("name", args[0]) == nil
		},
		Nested: func(d *caddyfile.Dispenser) (err error) {
			if other := option.Spelling(args[0], defined); other != "" {
				return d.Errf("%s is defined twice: keep one", other)
			}
			defined[args[0]], err = define(d, args)
			return err
		},
	}
}

func parseNamedScheme(d *caddyfile.Dispenser, args []string) (json.RawMessage, error) {
	scheme, err := findScheme(cmp.Or(option.Fold(strings.Join(args[1:], "")), "custom"))
	if err != nil {
		return nil, d.WrapErr(err)
	}
	return parseSchemeBlock(d, block.Block{}, scheme, d.Token())
}
