package hookwall

import (
	"net/http"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/caddyconfig/httpcaddyfile"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp"

	"github.com/caddyhookwall/caddy-hookwall/internal/routing"
)

// Guard removes the Hookwall-* headers that a client sent, before later matchers
// can see them. The endpoints before it also take, here, the requests that their
// routes' matchers missed. The directive adds one; in JSON, put it after the
// endpoints, in a route without a matcher.
type Guard struct {
	// Path, Name and Observe have no effect: a guard knows the endpoints before it.
	Path    string `json:"path,omitempty"`
	Name    string `json:"name,omitempty"`
	Observe bool   `json:"observe,omitempty"`
}

// CaddyModule implements caddy.Module.
func (*Guard) CaddyModule() caddy.ModuleInfo {
	return caddy.ModuleInfo{ID: "http.handlers.hookwall_guard", New: func() caddy.Module { return new(Guard) }}
}

// ServeHTTP implements caddyhttp.MiddlewareHandler.
func (*Guard) ServeHTTP(w http.ResponseWriter, r *http.Request, next caddyhttp.Handler) error {
	routing.StripHeaders(r)
	return next.ServeHTTP(w, r)
}

// guardMatcher matches every request that no endpoint has taken. Caddy puts a
// block's guards behind one of it, so that a delivery skips them all.
type guardMatcher struct{}

// CaddyModule implements caddy.Module.
func (guardMatcher) CaddyModule() caddy.ModuleInfo {
	return caddy.ModuleInfo{ID: "http.matchers.hookwall_guard", New: func() caddy.Module { return new(guardMatcher) }}
}

// MatchWithError implements caddyhttp.RequestMatcherWithError.
func (guardMatcher) MatchWithError(r *http.Request) (bool, error) { return !routing.IsTaken(r), nil }

const skipDirective = moduleName + "_skip"

// Skip exempts a request from the endpoints after it, as another application's
// business. A disguised spelling of a guarded path is still refused, and
// Hookwall-* headers are still removed.
type Skip struct{}

// CaddyModule implements caddy.Module.
func (*Skip) CaddyModule() caddy.ModuleInfo {
	return caddy.ModuleInfo{ID: "http.handlers." + skipDirective, New: func() caddy.Module { return new(Skip) }}
}

// ServeHTTP implements caddyhttp.MiddlewareHandler.
func (*Skip) ServeHTTP(w http.ResponseWriter, r *http.Request, next caddyhttp.Handler) error {
	routing.StripHeaders(r)
	routing.Skip(r)
	return next.ServeHTTP(w, r)
}

// parseSkip reads:
//
//	hookwall_skip [<matcher>]
func parseSkip(h httpcaddyfile.Helper) (caddyhttp.MiddlewareHandler, error) {
	h.Next()
	if h.NextArg() || h.NextBlock(0) {
		return nil, h.Errf("write `%s [<matcher>]`: for several paths, give each a line, or use a named matcher", skipDirective)
	}
	return new(Skip), nil
}

var (
	_ caddyhttp.RequestMatcherWithError = guardMatcher{}
	_ caddyhttp.MiddlewareHandler       = (*Guard)(nil)
	_ caddyhttp.MiddlewareHandler       = (*Skip)(nil)
)
