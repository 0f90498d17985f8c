package routing

import (
	"cmp"
	"errors"
	"net/http"
	"reflect"
	"slices"
	"unsafe"

	"github.com/caddyserver/caddy/v2/modules/caddyhttp"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp/headers"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp/requestbody"
)

// A slot is one handler's place in a route.
type slot struct {
	route *caddyhttp.Route
	index int
}

var errOtherCaddy = errors.New("this version of Caddy keeps its routes in a way that Hookwall does not know, " +
	"so it cannot guard them: build with the version that Hookwall's README names")

// middleware returns the function by which Caddy runs the slot's handler.
//
// The field is private, and is the only way in: by the time that all routes are
// loaded, the server has compiled copies of its own, which share just this list.
func (s slot) middleware() (*caddyhttp.Middleware, error) {
	field := reflect.ValueOf(s.route).Elem().FieldByName("middleware")
	if !field.IsValid() || field.Type() != reflect.TypeFor[[]caddyhttp.Middleware]() || field.Len() != len(s.route.Handlers) {
		return nil, errOtherCaddy
	}
	return &unsafe.Slice((*caddyhttp.Middleware)(field.UnsafePointer()), field.Len())[s.index], nil
}

// A wrapper runs in a handler's place. It is given the handler, to chain, and what follows that.
type wrapper func(handler caddyhttp.Middleware, next caddyhttp.Handler) caddyhttp.HandlerFunc

// weave puts the gates into the routes, and what tells them how a request has changed.
func (t *tree) weave() error {
	for slot, places := range t.places {
		wrap := t.wrapperOf(places)
		if wrap == nil {
			continue
		}
		middleware, err := slot.middleware()
		if err != nil {
			return err
		}
		handler := *middleware
		*middleware = func(next caddyhttp.Handler) caddyhttp.Handler { return wrap(handler, next) }
	}
	return nil
}

// wrapperOf takes the steps of one slot, and returns nil if its handler stays as it is.
func (t *tree) wrapperOf(places []*step) wrapper {
	if !slices.ContainsFunc(places, t.concerns) {
		return nil
	}
	s, g := places[0], places[0].gate
	switch h := s.handler.(type) {
	case *requestbody.RequestBody:
		if g != nil {
			return g.explainLimit(h.MaxSize)
		}
	case *headers.Handler:
		if h.Request != nil {
			return noteHost
		}
	}
	switch {
	case s.kind == rewrites:
		return g.afterRewrite
	case s.kind == asks:
		return unlessRehearsed
	case g != nil && s.kind == guards:
		return g.after
	case g != nil && s.isExit():
		return g.beforeExit
	}
	return nil
}

// concerns reports whether a step is for a host that has an endpoint.
func (t *tree) concerns(s *step) bool {
	return slices.ContainsFunc(t.endpoints, func(e *Endpoint) bool { return e.hosts.overlap(s.hosts) })
}

func (g *Gate) beforeExit(handler caddyhttp.Middleware, next caddyhttp.Handler) caddyhttp.HandlerFunc {
	leave := caddyhttp.HandlerFunc(func(w http.ResponseWriter, r *http.Request) error { return g.leave(w, r, handler(next), next) })
	return func(w http.ResponseWriter, r *http.Request) error { return g.serve(w, r, leave) }
}

func (g *Gate) after(handler caddyhttp.Middleware, next caddyhttp.Handler) caddyhttp.HandlerFunc {
	return handler(caddyhttp.HandlerFunc(func(w http.ResponseWriter, r *http.Request) error { return g.serve(w, r, next) })).ServeHTTP
}

// afterRewrite takes a nil gate for a rewrite that is only to be noted.
func (g *Gate) afterRewrite(handler caddyhttp.Middleware, next caddyhttp.Handler) caddyhttp.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) error {
		notePath(r)
		if g == nil {
			return handler(next).ServeHTTP(w, r)
		}
		return g.after(handler, next)(w, r)
	}
}

func noteHost(handler caddyhttp.Middleware, next caddyhttp.Handler) caddyhttp.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) error {
		v := startVisit(r)
		v.host = cmp.Or(v.host, r.Host)
		return handler(next).ServeHTTP(w, r)
	}
}

func unlessRehearsed(handler caddyhttp.Middleware, next caddyhttp.Handler) caddyhttp.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) error {
		if v := visitOf(r); v != nil && v.rehearsal {
			return next.ServeHTTP(w, r)
		}
		return handler(next).ServeHTTP(w, r)
	}
}

// explainLimit gives an endpoint the requests that request_body refuses before
// its directive. The endpoint meets the same limit, and then tells the operator
// of it, where the server's error routes might have answered 200.
func (g *Gate) explainLimit(limit int64) wrapper {
	return func(handler caddyhttp.Middleware, next caddyhttp.Handler) caddyhttp.HandlerFunc {
		return func(w http.ResponseWriter, r *http.Request) error {
			isOver := r.ContentLength > limit
			err := handler(next).ServeHTTP(w, r)
			if !isOver || err == nil {
				return err
			}
			return g.serve(w, r, caddyhttp.HandlerFunc(func(http.ResponseWriter, *http.Request) error { return err }))
		}
	}
}
