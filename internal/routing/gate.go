package routing

import (
	"errors"
	"net/http"
	"net/url"
	"slices"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp/reverseproxy"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp/rewrite"

	"github.com/caddyhookwall/caddy-hookwall/internal/guarded"
)

// A Gate is a point in the routes at which a request may be taken by an endpoint.
//
// Invariant: a gate stands before every handler that may answer after a
// directive. So an earlier gate can leave a request to a later one, and the last never does.
type Gate struct {
	// steps are the places of its handler: one, but for a named route.
	steps []*step
	kind  kind
	// explains says that it gets only requests that a handler has refused or failed already.
	explains bool
	// rules are in the order of their endpoints, after the derived ones.
	rules []*rule
}

// A Trespass is the error for a delivery whose path leads on into another endpoint's.
type Trespass struct{ Into string }

func (t *Trespass) Error() string {
	return "the path leads on into that of endpoint " + t.Into + ", whose signature the request lacks: give the sender the endpoint's own path"
}

var errUnguarded = errors.New("the routes of this server were not inspected, so Hookwall cannot guard them")

// ServeHTTP is for the directive's handler to call.
func (d *Directive) ServeHTTP(w http.ResponseWriter, r *http.Request, next caddyhttp.Handler) error {
	if d.gate == nil {
		return caddyhttp.Error(http.StatusServiceUnavailable, errUnguarded)
	}
	return d.gate.serve(w, r, next)
}

// serve hands a request to the endpoint that takes it here, or else to next.
func (g *Gate) serve(w http.ResponseWriter, r *http.Request, next caddyhttp.Handler) error {
	var before status
	v := visitOf(r)
	if v != nil {
		before = v.status
	}
	if before.taken != nil {
		return next.ServeHTTP(w, r)
	}
	StripHeaders(r)
	st, s := before, g.subject(r, v)
	c := g.decide(&st, &s)
	if st == before {
		return next.ServeHTTP(w, r)
	}
	v = startVisit(r)
	if v.status = st; c.endpoint != nil {
		if g.kind != directive {
			next = v.undoEdits(r, c.endpoint, next)
		}
		return c.endpoint.Take(w, r, next, c.arrival(r, s.paths))
	}
	err := next.ServeHTTP(w, r)
	if c = v.deferred; c.endpoint == nil || v.skipped || err == nil && !IsUnhandled(r) || err != nil && c.endpoint.needsErrors {
		return err
	}
	// The request came to no further gate, so the endpoint that waited answers for what became of it.
	v.deferred, v.taken = claim{}, c.endpoint
	return c.endpoint.Take(w, r, v.undoEdits(r, c.endpoint, failing(err)), c.arrival(r, s.paths))
}

// failing stands for routes that have ended with an error, or with no answer.
func failing(err error) caddyhttp.HandlerFunc {
	return func(http.ResponseWriter, *http.Request) error { return err }
}

// leave lets a request go to the gate's handler, unless that would be a trespass.
func (g *Gate) leave(w http.ResponseWriter, r *http.Request, handler caddyhttp.Handler) error {
	if v := visitOf(r); v != nil && v.taken != nil {
		s := g.subject(r, v)
		if into := g.trespass(&v.status, &s); into != nil {
			return &Trespass{into.Name}
		}
	}
	return handler.ServeHTTP(w, r)
}

func (g *Gate) subject(r *http.Request, v *visit) subject {
	method, original := originalOf(r)
	s := subject{paths: addPath(nil, original), hosts: [2]string{r.Host}}
	if v != nil {
		if s.paths = append(s.paths, v.trail...); len(v.edits) > 0 {
			s.hosts[1] = v.edits[0].host
		}
	}
	s.paths = addPath(s.paths, r.URL)
	leaving := r
	if proxy, is := g.steps[0].handler.(*reverseproxy.Handler); is && proxy.Rewrite != nil {
		leaving = rewritten(r, proxy.Rewrite)
		s.paths = addPath(s.paths, leaving.URL)
	}
	if isRead(method) && isRead(leaving.Method) && hasNoBody(r) {
		s.reading = r
	}
	return s
}

// rewritten returns a copy of the request as a proxy's own rewrite will leave it.
func rewritten(r *http.Request, rw *rewrite.Rewrite) *http.Request {
	leaving := r.WithContext(r.Context())
	leaving.URL = new(*r.URL)
	rw.Rewrite(leaving, r.Context().Value(caddy.ReplacerCtxKey).(*caddy.Replacer))
	return leaving
}

func isRead(method string) bool { return method == http.MethodGet || method == http.MethodHead }

// hasNoBody makes it so for HTTP/3, where a request without a length may have a body or not.
func hasNoBody(r *http.Request) bool {
	if r.ProtoMajor == 3 && r.ContentLength < 0 {
		r.Body, r.ContentLength = http.NoBody, 0
	}
	return r.ContentLength == 0
}

func (c claim) arrival(r *http.Request, paths []*url.URL) Arrival {
	e := c.endpoint
	a := Arrival{URL: r.URL, Disguised: c.disguised, MayBeRefused: e.mayBeRefused}
	// The written path comes first, so that every way to it gives the same answer.
	for _, rule := range e.rules {
		for _, path := range slices.Backward(paths) {
			if rule.match(path) != guarded.Guarded {
				continue
			}
			if a.Below = rule.path.Below(path); e.Path != "" {
				a.URL = path
			}
			return a
		}
	}
	return a
}

// unhandledVar is Caddy's variable for a request that has come to the end of the routes.
const unhandledVar = "unhandled"

// Unhandled ends a chain of handlers as Caddy does, and writes nothing.
var Unhandled = caddyhttp.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) error {
	caddyhttp.SetVar(r.Context(), unhandledVar, true)
	return nil
})

// IsUnhandled reports whether no handler has answered a request.
func IsUnhandled(r *http.Request) bool {
	unhandled, _ := caddyhttp.GetVar(r.Context(), unhandledVar).(bool)
	return unhandled
}
