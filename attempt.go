package hookwall

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp"

	"github.com/caddyhookwall/caddy-hookwall/internal/queue"
	"github.com/caddyhookwall/caddy-hookwall/internal/routing"
	"github.com/caddyhookwall/caddy-hookwall/pipeline"
)

// An attempt is a queued delivery on its way through a site. It rides in the
// request's context, which no client can reach.
//
// It counts only if its endpoint takes it, and then by what the handlers after
// that one write. So neither another site's answer nor one from handle_errors
// can pass for the application's.
type attempt struct {
	call   pipeline.Call
	answer *queue.Answer
	err    error
}

type attemptKey struct{}

// attemptOf returns nil for any other request.
func attemptOf(r *http.Request) *attempt {
	a, _ := r.Context().Value(attemptKey{}).(*attempt)
	return a
}

var errNotTaken = errors.New("the request no longer reaches this endpoint: if its host, path or matcher " +
	"has changed, replay the delivery with --url")

// sendAttempt runs a delivery through a directive's own routes, or without any through the server's.
func sendAttempt(ctx context.Context, server *caddyhttp.Server, directive *routing.Directive, endpoint *pipeline.Endpoint, routes *caddyhttp.Subroute,
	d *queue.Delivery, stored *queue.Request, answer *queue.Answer,
) error {
	a := &attempt{answer: answer, err: errNotTaken}
	a.call.Outcome.Facts = endpoint.AttemptFacts(d, stored)
	r, cancel, err := endpoint.Restore(context.WithValue(ctx, attemptKey{}, a), d, stored, answer)
	if err != nil {
		return err
	}
	defer cancel()
	// What the server itself answers is not the application's answer.
	ignored := new(queue.Answer)
	if routes == nil {
		server.ServeHTTP(ignored, r)
		return a.err
	}
	r = caddyhttp.PrepareRequest(r, caddy.NewReplacer(), answer, server)
	directive.Resume(r)
	guarded, err := url.ParseRequestURI(stored.Path)
	if err != nil {
		guarded = r.URL
	}
	a.serve(ignored, r, endpoint, ownRoutes(routes, r, guarded))
	return a.err
}

// serve is the attempt's arrival at an endpoint.
func (a *attempt) serve(w http.ResponseWriter, r *http.Request, endpoint *pipeline.Endpoint, application caddyhttp.Handler) {
	if a.call.Outcome.Endpoint != endpoint.Name() {
		a.err = fmt.Errorf("the request now reaches endpoint %s: replay the delivery to that one, or with --url", endpoint.Name())
	} else {
		setMark(r, &a.call.Outcome)
		a.call.Next, a.call.Explain = answering(application), explainRefusal
		a.err = endpoint.Attempt(a.answer, r, &a.call)
	}
	w.WriteHeader(cmp.Or(a.answer.Status, http.StatusBadGateway)) // for the access log
}
