package hookwall

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/caddyconfig"
	"github.com/caddyserver/caddy/v2/caddyconfig/caddyfile"
	"github.com/caddyserver/caddy/v2/caddyconfig/httpcaddyfile"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp"

	"github.com/caddyhookwall/caddy-hookwall/internal/guarded"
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
	scheme, err := findScheme(foldName(h.Val()))
	if err != nil {
		return nil, h.WrapErr(err)
	}
	if err := handler.parseSecrets(h.Dispenser, hasMatcher); err != nil {
		return nil, err
	}
	onLine := len(handler.Secrets)
	options := block{options: handler.caddyfileOptions(h), check: handler.check}
	if handler.SchemeRaw, err = parseSchemeBlock(h.Dispenser, options, scheme, schemeToken); err != nil {
		return nil, err
	}
	// Beside a real key nobody would notice such a word, since real deliveries still pass.
	if i := slices.IndexFunc(handler.Secrets[:onLine], Key.isStrayWord); i >= 0 && len(handler.Secrets)+len(handler.PublicKeys) > 1 {
		return nil, fmt.Errorf("word %d after the scheme would be a secret that anyone can guess: only secrets follow the "+
			"scheme, settings go in the block, and so does `secret <value>` if it is one, at %s", i+1, handler.Source)
	}
	if handler.DefaultName = handler.Name == ""; handler.DefaultName {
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
		if _, isOption := options[foldName(arg)]; isOption {
			return d.Errf("%s is an option: put it on a line of its own in the directive's block", foldName(arg))
		}
		if !hasMatcher && strings.IndexAny(arg, "/@") == 0 {
			return d.Err("a path or matcher goes before the scheme; a secret that starts with / or @ " +
				"goes in the block, as `secret <value>`")
		}
		if arg == "," {
			continue
		}
		if strings.HasSuffix(arg, "},") && loadPlaceholder.MatchString(arg) {
			arg = strings.TrimSuffix(arg, ",")
		}
		h.Secrets = append(h.Secrets, Key{Value: arg, Optional: len(h.Secrets) > 0})
	}
	return nil
}

// parseSchemeBlock reads a block's own options, hands its other lines to the
// scheme's module, and returns that module's JSON.
func parseSchemeBlock(d *caddyfile.Dispenser, own block, scheme caddy.ModuleInfo, at caddyfile.Token) (json.RawMessage, error) {
	module := scheme.New()
	settings, takesSettings := module.(caddyfile.Unmarshaler)
	var schemeLines []caddyfile.Token
	if takesSettings {
		own.other = func() { schemeLines = append(schemeLines, d.NextSegment()...) }
	}
	if err := own.parse(d); err != nil {
		return nil, err
	}
	if takesSettings {
		at.Text = scheme.ID.Name()
		if err := settings.UnmarshalCaddyfile(asBlock(at, schemeLines)); err != nil {
			return nil, err
		}
	}
	return caddyconfig.JSONModuleObject(module, "name", scheme.ID.Name(), nil), nil
}

// settingsBlock is for a built-in scheme's settings, among which a misspelt
// option of the endpoint ends up.
func settingsBlock(options map[string]option) block {
	return block{options: options, alsoSuggest: slices.Sorted(maps.Keys(new(Handler).caddyfileOptions(httpcaddyfile.Helper{})))}
}

// asBlock gives a guest module the usual shape: its name, then its lines in braces.
func asBlock(name caddyfile.Token, lines []caddyfile.Token) *caddyfile.Dispenser {
	if len(lines) == 0 {
		return caddyfile.NewDispenser([]caddyfile.Token{name})
	}
	last := lines[len(lines)-1]
	opening := name.Clone()
	opening.Text = "{"
	closing := caddyfile.Token{File: last.File, Line: last.Line + last.NumLineBreaks() + 1, Text: "}"}
	return caddyfile.NewDispenser(slices.Concat([]caddyfile.Token{name, opening}, lines, []caddyfile.Token{closing}))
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

// parseGlobalOption reads:
//
//	hookwall {
//		store embedded [<directory>] | valkey <url>
//		body_memory <size>
//		encryption_key <secret> [<older secret>...]
//		notify <url> [<secret>]
//	}
func parseGlobalOption(d *caddyfile.Dispenser, earlier any) (any, error) {
	d.Next()
	if earlier != nil {
		return nil, d.Err("the hookwall option is given twice: merge the two blocks")
	}
	if d.NextArg() {
		return nil, d.Err("the global hookwall option takes only a block: endpoints belong in a site block")
	}
	app := new(App)
	err := block{options: map[string]option{
		"store":       app.storeOption(),
		"body_memory": sizeOption(&app.BodyMemory),
		"encryption_key": {syntax: "<secret> [<older secret>...]", parse: func(args []string) bool {
			app.EncryptionKeys = args
			return len(args) > 0
		}},
		"notify": app.notifyOption(),
	}}.parse(d)
	return httpcaddyfile.App{Name: moduleName, Value: caddyconfig.JSON(app, nil)}, err
}
