package hookwall

import (
	"errors"
	"fmt"
	"net/http"
	"regexp"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp"

	"github.com/caddyhookwall/caddy-hookwall/internal/guarded"
	"github.com/caddyhookwall/caddy-hookwall/internal/metrics"
	"github.com/caddyhookwall/caddy-hookwall/pipeline"
)

// Guard stands on the routes that are not webhook endpoints. It removes
// Hookwall-* headers that a client sent, and refuses a request for a guarded
// path that got past its endpoint's matcher. The directive adds one for each
// endpoint; in JSON, put it after them, in a route without a matcher.
type Guard struct {
	// Path is the endpoint's path. Without it, only the headers are removed.
	Path string `json:"path,omitempty"`

	// Name is the endpoint's name, for the log.
	Name string `json:"name,omitempty"`

	// Observe marks such a request with Hookwall-Refusal instead of refusing it.
	Observe bool `json:"observe,omitempty"`

	app    *App
	path   guarded.Path
	series *metrics.Series
}

// CaddyModule implements caddy.Module.
func (*Guard) CaddyModule() caddy.ModuleInfo {
	return caddy.ModuleInfo{ID: "http.handlers.hookwall_guard", New: func() caddy.Module { return new(Guard) }}
}

// Provision implements caddy.Provisioner.
func (g *Guard) Provision(ctx caddy.Context) (err error) {
	if g.Path == "" {
		return nil
	}
	if g.path, err = parsePath(g.Path); err != nil {
		return err
	}
	if g.app, err = loadApp(ctx); err != nil {
		return err
	}
	g.series = g.app.holdSeries(g.Name, false)
	return nil
}

func parsePath(text string) (guarded.Path, error) {
	text, err := caddy.NewReplacer().ReplaceOrErr(text, true, true)
	if err != nil {
		return guarded.Path{}, fmt.Errorf("a path can hold only placeholders that are set at load, such as {env.X}: %w", err)
	}
	return parseWrittenPath(text)
}

// mistakenPaths would load, match no real request, and so leave the route open.
var mistakenPaths = []struct {
	*regexp.Regexp
	fix string
}{
	{regexp.MustCompile(`\?.*=|#`), "a path cannot hold a query or a fragment: leave it out, or use a named matcher " +
		"if the application routes by query"},
	{regexp.MustCompile(`/(:\w|<|\[+\.*[\pL_][\pL_-]+\]+(/|$))`), "a path has no named parameters: write * for such a segment"},
	{regexp.MustCompile(`,\s*(/|$)|\s/[^/]|\||/\.[*+]|\$$`), "a path is neither a list nor a regular expression: " +
		"give each path its own directive, or use a named matcher"},
	{invisible, "the path holds an invisible character, as pasted text can: type it again"},
}

func parseWrittenPath(text string) (guarded.Path, error) {
	for _, mistaken := range mistakenPaths {
		if mistaken.MatchString(text) {
			return guarded.Path{}, errors.New(mistaken.fix)
		}
	}
	return guarded.Parse(text)
}

// ServeHTTP implements caddyhttp.MiddlewareHandler.
func (g *Guard) ServeHTTP(w http.ResponseWriter, r *http.Request, next caddyhttp.Handler) error {
	earlier := markOf(r)
	earlier.stripUnlessMarked(r)
	if g.Path == "" {
		return next.ServeHTTP(w, r)
	}
	// A disguised path is refused even if another endpoint verified it, since
	// the application may route it here.
	match := g.path.Match(r.URL)
	if match == guarded.Elsewhere || match == guarded.Guarded && earlier.isTaken() || g.Observe && earlier != nil {
		return next.ServeHTTP(w, r)
	}
	outcome := pipeline.RefuseDisguised(w, r, g.Observe)
	outcome.Endpoint = g.Name
	running := g.app.hold()
	g.app.report(running, g.series, &outcome, clientAddress(r))
	running.release()
	if !g.Observe {
		return nil
	}
	setMark(r, &outcome, false)
	return next.ServeHTTP(w, r)
}

// guardMatcher matches every request but those that no guard would touch.
// Caddy puts a block's guards behind one of it, so that a delivery skips them all.
type guardMatcher struct{}

// CaddyModule implements caddy.Module.
func (guardMatcher) CaddyModule() caddy.ModuleInfo {
	return caddy.ModuleInfo{ID: "http.matchers.hookwall_guard", New: func() caddy.Module { return new(guardMatcher) }}
}

// MatchWithError implements caddyhttp.RequestMatcherWithError.
func (guardMatcher) MatchWithError(r *http.Request) (bool, error) {
	return !markOf(r).isTaken() || !guarded.IsPlain(r.URL), nil
}

var (
	_ caddyhttp.RequestMatcherWithError = guardMatcher{}

	_ caddy.Provisioner           = (*Guard)(nil)
	_ caddyhttp.MiddlewareHandler = (*Guard)(nil)
)
