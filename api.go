package hookwall

import (
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/caddyconfig/httpcaddyfile"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp"
	"go.uber.org/zap"

	"github.com/caddyhookwall/caddy-hookwall/internal/admin"
	"github.com/caddyhookwall/caddy-hookwall/internal/block"
	"github.com/caddyhookwall/caddy-hookwall/internal/mistyped"
	"github.com/caddyhookwall/caddy-hookwall/internal/secret"
	"github.com/caddyhookwall/caddy-hookwall/internal/site"
)

const (
	apiDirective = moduleName + "_api"
	// minTokenLength stands in for a limit on guesses, which would let a stranger
	// lock the application out. It also keeps a stray word from becoming a token.
	minTokenLength = 16
)

var errNoToken = errors.New("a bearer token is required: write `" + apiDirective + " [<matcher>] {env.HOOKWALL_TOKEN}`, " +
	"and make one with `caddy hookwall keygen`")

// API serves Hookwall's API, and nothing else of Caddy's, on an ordinary route.
// It passes on the requests for other paths.
type API struct {
	// Prefix is the path that comes before /hookwall/. Default: none.
	Prefix string `json:"prefix,omitempty"`

	// Tokens are the bearer tokens that it takes, each of at least 16 characters.
	// Prefer {env.NAME} or {file./path}: a literal one shows in Caddy's /config/.
	// The first is required. A later one is skipped if it resolves empty, so that
	// its variable can stay in the configuration between rotations.
	Tokens []string `json:"tokens,omitempty"`

	app     *App
	digests [][sha256.Size]byte
	routes  http.Handler
}

// CaddyModule implements caddy.Module.
func (*API) CaddyModule() caddy.ModuleInfo {
	return caddy.ModuleInfo{ID: "http.handlers." + apiDirective, New: func() caddy.Module { return new(API) }}
}

// Provision implements caddy.Provisioner.
func (a *API) Provision(ctx caddy.Context) (err error) {
	if len(a.Tokens) == 0 {
		return errNoToken
	}
	if a.app, err = loadApp(ctx); err != nil {
		return err
	}
	a.app.mask.HideHeader("Authorization")
	for i, given := range a.Tokens {
		token, err := secret.ExpandCredential(given)
		token = strings.TrimSpace(token)
		switch {
		case errors.Is(err, secret.ErrEmpty) && i > 0:
			continue
		case err != nil:
			return fmt.Errorf("token %d %w", i+1, err)
		case len(token) < minTokenLength || strings.ContainsFunc(token, func(r rune) bool { return r <= ' ' || r > '~' }):
			return fmt.Errorf("token %d must be at least %d ASCII characters without a space: `caddy hookwall keygen` makes one",
				i+1, minTokenLength)
		}
		a.app.mask.HideValue(token)
		a.digests = append(a.digests, sha256.Sum256([]byte(token)))
	}
	if err := mistyped.QuotedName(a.Prefix); err != nil {
		return fmt.Errorf("the API's path %w", err)
	}
	a.Prefix = strings.TrimRight(a.Prefix, "/")
	if a.Prefix != "" && (a.Prefix[0] != '/' || strings.ContainsAny(a.Prefix, "*{%")) {
		return errors.New("the API's path must be like /ops, without a wildcard, a placeholder or an escape before /hookwall/")
	}
	a.routes = http.StripPrefix(a.Prefix, admin.NewHandler(a.app.adminServer))
	return nil
}

// ServeHTTP implements caddyhttp.MiddlewareHandler.
func (a *API) ServeHTTP(w http.ResponseWriter, r *http.Request, next caddyhttp.Handler) error {
	if !strings.HasPrefix(r.URL.Path, a.Prefix+admin.Prefix) {
		return next.ServeHTTP(w, r)
	}
	if a.admits(r) {
		a.routes.ServeHTTP(w, r)
		return nil
	}
	a.app.gateway.Requests.Warn("a request to the API has no valid token", zap.Stringer("client_ip", site.ClientAddress(r)))
	w.Header().Set("WWW-Authenticate", `Bearer realm="hookwall"`)
	admin.WriteProblem(w, &admin.Problem{
		Status: http.StatusUnauthorized, Code: "unauthorized", Detail: "the bearer token is missing or wrong",
	})
	return nil
}

// admits compares digests, so that the time tells nothing of a token's length either.
func (a *API) admits(r *http.Request) bool {
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	given, matches := sha256.Sum256([]byte(strings.TrimSpace(token))), 0
	for _, digest := range a.digests {
		matches |= subtle.ConstantTimeCompare(given[:], digest[:])
	}
	return matches == 1 && strings.EqualFold(scheme, "Bearer")
}

// parseAPIDirective reads the directive below. A plain path such as /ops comes
// before /hookwall/, and one such as /ops/hookwall/endpoints narrows the routes.
//
//	hookwall_api [<matcher>] [<token>...] {
//		token <token>...
//	}
func parseAPIDirective(h httpcaddyfile.Helper) ([]httpcaddyfile.ConfigValue, error) {
	h.Next()
	api := new(API)
	matcher, hasMatcher, err := h.MatcherToken()
	switch {
	case err != nil:
		return nil, h.Errf("%v: define it in this block, or write a path", err)
	case hasMatcher && strings.HasPrefix(h.Val(), "/"):
		path := strings.TrimRight(h.Val(), "/*")
		api.Prefix, _, _ = strings.Cut(path+"/", admin.Prefix)
		api.Prefix = strings.TrimSuffix(api.Prefix, "/")
		matcher = caddy.ModuleMap{"path": h.JSON(caddyhttp.MatchPath{path + "*"})}
	case !hasMatcher:
		block.AtFirstLine(h.Dispenser)
	}
	if err := checkMatcher(matcher); err != nil {
		return nil, h.WrapErr(err)
	}
	api.Tokens = h.RemainingArgs()
	err = block.Block{Options: block.Options{"token": {Syntax: "<token>...", Repeats: true, Parse: func(args []string) bool {
		api.Tokens = append(api.Tokens, args...)
		return len(args) > 0
	}}}}.Parse(h.Dispenser)
	if err == nil && len(api.Tokens) == 0 {
		err = block.AtFirstLine(h.Dispenser).WrapErr(errNoToken)
	}
	return h.NewRoute(matcher, api), err
}

var (
	_ caddy.Provisioner           = (*API)(nil)
	_ caddyhttp.MiddlewareHandler = (*API)(nil)
)
