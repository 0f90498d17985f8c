package hookwall

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"github.com/caddyhookwall/caddy-hookwall/internal/admin"
	"github.com/caddyhookwall/caddy-hookwall/internal/endpoints"
	"github.com/caddyhookwall/caddy-hookwall/internal/queue"
	"github.com/caddyhookwall/caddy-hookwall/internal/routing"
	"github.com/caddyhookwall/caddy-hookwall/pipeline"
)

const (
	// A reply is cut only after the signature is hidden in it, so more is kept than shown.
	keptReply, shownReply = 64 << 10, 1000
	sendInstead           = "use `caddy hookwall send`"
)

var errNotLed = errors.New("the site's routes do not lead a plain request to this endpoint, " +
	"because of a matcher, a rewrite or a handler before it: " + sendInstead + " with the real URL")

// A trial is a test delivery on its way through a site. Like an attempt it
// rides in the request's context. It is signed only when it reaches its
// endpoint, so no other route sees a signature or a token.
type trial struct {
	endpoint, event string
	answer          *queue.Answer

	// outcome is nil until the endpoint takes the request.
	outcome *pipeline.Outcome
	err     error
	// unseenToken says that resign adds a credential later, which could not be found in the reply.
	unseenToken bool
}

type trialKey struct{}

func trialOf(r *http.Request) *trial {
	t, _ := r.Context().Value(trialKey{}).(*trial)
	return t
}

func (a *App) tester(running *runtime) admin.Tester {
	return func(ctx context.Context, endpoint, event string) (admin.Tested, error) {
		return a.sendTest(ctx, running, endpoint, event)
	}
}

func (a *App) sendTest(caller context.Context, running *runtime, endpoint, event string) (admin.Tested, error) {
	t := &trial{endpoint: endpoint, event: event, answer: queue.NewAnswer(keptReply), err: errNotLed}
	ctx, cancel := ownContext(caller)
	defer cancel()
	at, key, err := a.locateEndpoint(ctx, running, endpoint)
	if err != nil {
		return admin.Tested{}, err
	}
	r, err := requestFor(context.WithValue(ctx, trialKey{}, t), at, key)
	if err != nil {
		return admin.Tested{}, err
	}
	if serveOwn(at.Server, t.answer, r); t.outcome == nil {
		return admin.Tested{}, t.err
	}
	tested := admin.Tested{Outcome: *t.outcome, Reply: t.shownReply()}
	if at.Observes {
		tested.Open = "the endpoint only observes, so a forgery reaches the application too: remove observe"
	}
	return tested, nil
}

// locateEndpoint returns where an endpoint stands, and the URL key of a managed one.
func (a *App) locateEndpoint(ctx context.Context, running *runtime, name string) (*routing.Endpoint, string, error) {
	key := ""
	if a.named[name] == nil {
		_, handler, built, err := a.managedByID(ctx, running.endpoints, name)
		if errors.Is(err, endpoints.ErrNotFound) || errors.Is(err, errHandlerGone) {
			return nil, "", errors.New("the endpoint, or its handler, is not in the configuration")
		} else if err != nil {
			return nil, "", err
		}
		name, key = handler.directive.Name, built.URLKey
	}
	for _, d := range a.routes.directives {
		if _, isManaged := d.Handler.(*Managed); d.Name == name && isManaged == (key != "") && len(d.Endpoints) > 0 {
			return d.Endpoints[0], key, nil
		}
	}
	return nil, "", errNoWay
}

// arrive signs the request, and reports whether the endpoint should serve it.
func (t *trial) arrive(r *http.Request, endpoint *pipeline.Endpoint, call *pipeline.Call) bool {
	if endpoint.Name() != t.endpoint {
		t.err = fmt.Errorf("endpoint %s takes a request for this one's path first: %s with the real URL", endpoint.Name(), sendInstead)
		return false
	}
	if err := endpoint.SignTest(r, call, t.event, t.answer); err != nil {
		t.err = fmt.Errorf("the test cannot be signed here, so have the sender send one: %w", err)
		return false
	}
	t.outcome, t.unseenToken = &call.Outcome, endpoint.ResignsWithToken()
	return true
}

func (t *trial) shownReply() string {
	if t.unseenToken {
		return ""
	}
	return t.answer.Excerpt(shownReply, func(string) string { return "[hidden]" })
}
