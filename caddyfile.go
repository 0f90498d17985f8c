package hookwall

import (
	"cmp"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/caddyconfig"
	"github.com/caddyserver/caddy/v2/caddyconfig/caddyfile"
	"github.com/caddyserver/caddy/v2/caddyconfig/httpcaddyfile"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp"

	"github.com/caddyhookwall/caddy-hookwall/internal/block"
	"github.com/caddyhookwall/caddy-hookwall/internal/guarded"
	"github.com/caddyhookwall/caddy-hookwall/internal/mistyped"
	"github.com/caddyhookwall/caddy-hookwall/internal/option"
	"github.com/caddyhookwall/caddy-hookwall/internal/secret"
)

// parseDirective reads the directive below. docs/configuration.md lists the options.
//
//	hookwall [<matcher>] <scheme> [<secret>...] {
//		<option>...
//	}
func parseDirective(h httpcaddyfile.Helper) ([]httpcaddyfile.ConfigValue, error) {
	h.Next()
	handler := &Handler{Source: sourceOf(h)}
	matcher, hasMatcher, err := h.MatcherToken()
	if err != nil {
		return nil, h.Errf("%v: define it in this block, or write a path", err)
	}
	if err := checkMatcher(matcher); err != nil {
		return nil, h.WrapErr(err)
	}
	if hasMatcher && strings.HasPrefix(h.Val(), "/") {
		handler.Path = h.Val()
		if err := checkPath(handler.Path); err != nil {
			return nil, h.WrapErr(err)
		}
	}
	// Without a matcher, MatcherToken has already moved on to the scheme, if there is one.
	if hasMatcher && !h.NextArg() || h.Val() == moduleName {
		return nil, h.Err("a scheme is required: write `hookwall [<matcher>] <scheme> [<secret>...]`")
	}
	schemeToken := h.Token()
	scheme, err := findScheme(option.Fold(h.Val()))
	if err != nil {
		return nil, h.WrapErr(err)
	}
	if err := handler.parseSecrets(h.Dispenser, hasMatcher); err != nil {
		return nil, err
	}
	onLine := len(handler.Secrets)
	options := block.Block{Options: handler.caddyfileOptions(h), Check: handler.check}
	if handler.SchemeRaw, err = parseSchemeBlock(h.Dispenser, options, scheme, schemeToken); err != nil {
		return nil, err
	}
	// Beside a real key nobody would notice such a word, since real deliveries still pass.
	if i := slices.IndexFunc(handler.Secrets[:onLine], Key.isStrayWord); i >= 0 && len(handler.Secrets)+len(handler.PublicKeys) > 1 {
		return nil, fmt.Errorf("word %d after the scheme would be a secret that anyone can guess: only secrets follow the "+
			"scheme, settings go in the block, and so does `secret <value>` if it is one, at %s", i+1, handler.Source)
	}
	if handler.Name == "" {
		handler.DefaultName = true
		if handler.Name, err = claimDefaultName(h, cmp.Or(nameFromPath(handler.Path), scheme.ID.Name()), handler.Source); err != nil {
			return nil, fmt.Errorf("%w, at %s", err, handler.Source)
		}
	}
	return guardedRoutes(h, handler, handler.Path, matcher), nil
}

func sourceOf(h httpcaddyfile.Helper) string { return fmt.Sprintf("%s:%d", h.File(), h.Line()) }

// parseSecrets reads the rest of the directive's line. A word that belongs
// elsewhere must not become a secret, since anyone could guess it.
func (h *Handler) parseSecrets(d *caddyfile.Dispenser, hasMatcher bool) error {
	options := h.caddyfileOptions(httpcaddyfile.Helper{})
	for _, arg := range d.RemainingArgs() {
		if _, isOption := options[option.Fold(arg)]; isOption {
			return d.Errf("%s is an option: put it on a line of its own in the directive's block", option.Fold(arg))
		}
		if !hasMatcher && strings.IndexAny(arg, "/@") == 0 {
			return d.Err("a path or matcher goes before the scheme; a secret that starts with / or @ " +
				"goes in the block, as `secret <value>`")
		}
		if arg == "," {
			continue
		}
		if strings.HasSuffix(arg, "},") && secret.Placeholder.MatchString(arg) {
			arg = strings.TrimSuffix(arg, ",")
		}
		h.Secrets = append(h.Secrets, Key{Value: arg, Optional: len(h.Secrets) > 0})
	}
	return nil
}

// parseSchemeBlock reads a block's own options, hands its other lines to the
// scheme's module, and returns that module's JSON.
func parseSchemeBlock(d *caddyfile.Dispenser, own block.Block, scheme caddy.ModuleInfo, at caddyfile.Token) (json.RawMessage, error) {
	module := scheme.New()
	settings, takesSettings := module.(caddyfile.Unmarshaler)
	var schemeLines []caddyfile.Token
	if takesSettings {
		own.Other = func() { schemeLines = append(schemeLines, d.NextSegment()...) }
	}
	if err := own.Parse(d); err != nil {
		return nil, err
	}
	if takesSettings {
		at.Text = scheme.ID.Name()
		if err := settings.UnmarshalCaddyfile(block.Around(at, schemeLines)); err != nil {
			return nil, err
		}
	}
	return caddyconfig.JSONModuleObject(module, "name", scheme.ID.Name(), nil), nil
}

// parseSettings reads a built-in scheme's settings. In a Caddyfile, a misspelt option of the endpoint ends up among them.
func parseSettings(d *caddyfile.Dispenser, settings block.Options) error {
	b := block.Block{Options: settings}
	if d.File() != settingFlag {
		b.AlsoSuggest = new(Handler).caddyfileOptions(httpcaddyfile.Helper{})
	}
	return b.Parse(d)
}

// claimDefaultName returns the name for the JSON, which needs it since a handler cannot see its matcher.
func claimDefaultName(helper httpcaddyfile.Helper, name, source string) (string, error) {
	key := "hookwall default name " + name
	if other, seen := helper.State[key].(string); seen {
		return "", nameCollision(name, other)
	}
	helper.State[key] = source
	return name, checkName("name", name)
}

// guardedRoutes returns a handler's route and its guard's, shaped for Caddy's
// sort: routes with one path pattern come first, longest first, and those
// without a matcher follow as written.
func guardedRoutes(helper httpcaddyfile.Helper, h caddyhttp.MiddlewareHandler, path string, matcher caddy.ModuleMap) []httpcaddyfile.ConfigValue {
	// The shortest pattern sorts the guards together, after every plain path.
	guardsMatcher := caddy.ModuleMap{"path": helper.JSON(caddyhttp.MatchPath{"*"}), "hookwall_guard": helper.JSON(guardMatcher{})}
	if path != "" {
		// This pattern only sorts and shortlists. The handler's own Path decides.
		pattern := caddyhttp.MatchPath{"*" + guarded.LiteralPrefix(path) + "*"}
		return append(helper.NewRoute(caddy.ModuleMap{"path": helper.JSON(pattern)}, h), helper.NewRoute(guardsMatcher, &Guard{})...)
	}
	if matcher != nil {
		h = &caddyhttp.Subroute{Routes: caddyhttp.RouteList{helper.NewRoute(matcher, h)[0].Value.(caddyhttp.Route)}}
	}
	return append(helper.NewRoute(nil, h), helper.NewRoute(nil, &Guard{})...)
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
