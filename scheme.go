package hookwall

import (
	"encoding/json"
	"errors"
	"fmt"

	"github.com/caddyserver/caddy/v2"

	"github.com/caddyhookwall/caddy-hookwall/internal/mistyped"
	"github.com/caddyhookwall/caddy-hookwall/internal/suggest"
	"github.com/caddyhookwall/caddy-hookwall/schemes"
)

const schemeNamespace = "hookwall.schemes"

func schemeNames() (names []string) {
	for _, module := range caddy.GetModules(schemeNamespace) {
		names = append(names, module.ID.Name())
	}
	return names
}

// findScheme never echoes the name: a user who leaves out the scheme puts the secret there.
func findScheme(name string) (caddy.ModuleInfo, error) {
	if module, err := caddy.GetModule(schemeNamespace + "." + name); err == nil {
		return module, nil
	}
	if err := mistyped.Quoted(name); err != nil {
		return caddy.ModuleInfo{}, fmt.Errorf("the path or the scheme %w", err)
	}
	if nearest := suggest.Nearest(name, schemeNames()); nearest != "" {
		return caddy.ModuleInfo{}, fmt.Errorf("unknown scheme: did you mean %s?", nearest)
	}
	return caddy.ModuleInfo{}, errors.New("unknown scheme: `caddy hookwall schemes` lists them, and the directive is " +
		"`hookwall [<matcher>] <scheme> [<secret>...]`, where a path starts with /")
}

// loadScheme loads a guest module from its JSON, and returns its name too.
func loadScheme(ctx caddy.Context, raw json.RawMessage) (string, schemes.Scheme, error) {
	var named struct {
		Name string `json:"name"`
	}
	if json.Unmarshal(raw, &named) != nil || named.Name == "" {
		return "", nil, errors.New(`a scheme is required, such as "scheme": {"name": "stripe"}`)
	}
	// Caddy's own error would echo the name, which may be a misplaced secret.
	if _, err := findScheme(named.Name); err != nil {
		return "", nil, err
	}
	module, err := ctx.LoadModule(&struct {
		Raw json.RawMessage `caddy:"namespace=hookwall.schemes inline_key=name"`
	}{raw}, "Raw")
	if err != nil {
		return "", nil, err
	}
	scheme, ok := module.(schemes.Scheme)
	if !ok {
		return "", nil, fmt.Errorf("the module %s.%s is not a schemes.Scheme", schemeNamespace, named.Name)
	}
	return named.Name, scheme, nil
}
