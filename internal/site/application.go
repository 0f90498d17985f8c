package site

import (
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"net/url"

	"github.com/caddyserver/caddy/v2/modules/caddyhttp"

	"github.com/caddyhookwall/caddy-hookwall/internal/forward"
	"github.com/caddyhookwall/caddy-hookwall/internal/plain"
	"github.com/caddyhookwall/caddy-hookwall/internal/routing"
)

// OwnRoutes returns the routes of a deliver block or a managed handler as the
// application, which nothing follows. It gives the request the path that those
// are written for, the guarded one, even if the site has rewritten that.
func OwnRoutes(routes *caddyhttp.Subroute, r *http.Request, guarded *url.URL) caddyhttp.HandlerFunc {
	if guarded.EscapedPath() != r.URL.EscapedPath() {
		r.URL.Path, r.URL.RawPath = guarded.Path, guarded.RawPath
		r.RequestURI = r.URL.RequestURI()
	}
	return func(w http.ResponseWriter, r *http.Request) error { return routes.ServeHTTP(w, r, routing.Unhandled) }
}

// Application returns the way to run the handlers that answer a delivery. Only a
// real answer is written, and a refusal by the site comes back as a *forward.Refusal.
func Application(handlers caddyhttp.Handler) func(http.ResponseWriter, *http.Request) error {
	return func(w http.ResponseWriter, r *http.Request) error {
		return asRefusal(handlers.ServeHTTP(&answerWriter{w, r}, r))
	}
}

// Rehearsal is like Application, but stops before the handler that would answer.
func Rehearsal(handlers caddyhttp.Handler) func(http.ResponseWriter, *http.Request) error {
	return func(w http.ResponseWriter, r *http.Request) error { return asRefusal(routing.Rehearse(w, r, handlers)) }
}

// ClientAddress returns Caddy's client IP, so trusted_proxies applies. It is zero on a Unix socket.
func ClientAddress(r *http.Request) netip.Addr {
	text, _ := caddyhttp.GetVar(r.Context(), caddyhttp.ClientIPVarKey).(string)
	address, _ := netip.ParseAddr(text)
	return address
}

// OriginalTarget returns the path and query with which a request arrived, before any rewrite.
func OriginalTarget(r *http.Request) string {
	original, _ := r.Context().Value(caddyhttp.OriginalRequestCtxKey).(http.Request)
	return original.RequestURI
}

// An answerWriter drops what is written once the routes have ended without an
// answer. A handler that buffers replies, as templates does, would make a 200 of none.
type answerWriter struct {
	http.ResponseWriter
	request *http.Request
}

// Unwrap serves http.ResponseController.
func (w *answerWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }

// WriteHeader implements http.ResponseWriter.
func (w *answerWriter) WriteHeader(status int) {
	if !routing.IsUnhandled(w.request) {
		w.ResponseWriter.WriteHeader(status)
	}
}

// Write implements http.ResponseWriter.
func (w *answerWriter) Write(p []byte) (int, error) {
	if routing.IsUnhandled(w.request) {
		return len(p), nil
	}
	return w.ResponseWriter.Write(p)
}

// FlushError serves http.ResponseController.
func (w *answerWriter) FlushError() error {
	if routing.IsUnhandled(w.request) {
		return nil
	}
	return http.NewResponseController(w.ResponseWriter).Flush()
}

// asRefusal explains an error with which the site kept a request from the application. Any other stays as it is.
func asRefusal(err error) error {
	if trespass, is := errors.AsType[*routing.Trespass](err); is {
		return &forward.Refusal{Cause: trespass.Error(), Err: err}
	}
	refusal, is := errors.AsType[caddyhttp.HandlerError](err)
	if !is || refusal.StatusCode/100 != 4 {
		return err
	}
	fix := "let this path through to the application"
	switch refusal.StatusCode {
	case http.StatusUnauthorized:
		fix = "give the sender the credentials for basic_auth, or keep this path out of it"
	case http.StatusRequestEntityTooLarge:
		fix = "raise max_size in request_body"
	}
	cause := fmt.Sprintf("a handler of the site refused it with %d, so the application did not get it: %s", refusal.StatusCode, fix)
	if refusal.Err != nil {
		cause += " (" + plain.Error(refusal.Err) + ")"
	}
	return &forward.Refusal{Status: refusal.StatusCode, Cause: cause, Err: err}
}
