package hookwall

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"

	"github.com/caddyserver/caddy/v2/modules/caddyhttp"

	"github.com/caddyhookwall/caddy-hookwall/internal/routing"
	"github.com/caddyhookwall/caddy-hookwall/pipeline"
)

// ownRoutes returns the routes of a deliver block or a managed handler as the
// application, which nothing follows. It gives the request the path that those
// are written for, the guarded one, even if the site has rewritten that.
func ownRoutes(routes *caddyhttp.Subroute, r *http.Request, guarded *url.URL) caddyhttp.HandlerFunc {
	if guarded.EscapedPath() != r.URL.EscapedPath() {
		r.URL.Path, r.URL.RawPath = guarded.Path, guarded.RawPath
		r.RequestURI = r.URL.RequestURI()
	}
	return func(w http.ResponseWriter, r *http.Request) error { return routes.ServeHTTP(w, r, routing.Unhandled) }
}

// answering lets only a real answer of the application through.
func answering(application caddyhttp.Handler) caddyhttp.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) error {
		return application.ServeHTTP(&answerWriter{w, r}, r)
	}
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

// explainRefusal implements pipeline.Call.Explain.
func explainRefusal(err error) *pipeline.Refusal {
	if trespass, is := errors.AsType[*routing.Trespass](err); is {
		return &pipeline.Refusal{Cause: trespass.Error()}
	}
	refusal, is := errors.AsType[caddyhttp.HandlerError](err)
	if !is || refusal.StatusCode/100 != 4 {
		return nil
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
		cause += fmt.Sprintf(" (%v)", refusal.Err)
	}
	return &pipeline.Refusal{Status: refusal.StatusCode, Cause: cause}
}
