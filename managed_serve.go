package hookwall

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"path"
	"strings"

	"github.com/caddyserver/caddy/v2/modules/caddyhttp"

	"github.com/caddyhookwall/caddy-hookwall/internal/endpoints"
	"github.com/caddyhookwall/caddy-hookwall/internal/routing"
	"github.com/caddyhookwall/caddy-hookwall/pipeline"
)

// The codes that a request can end with before it has an endpoint. A sender
// never sees endpointDisabled.
const (
	notFound         = "not_found"
	unavailable      = "unavailable"
	unknownScheme    = "unknown_scheme"
	endpointDisabled = "endpoint_disabled"
)

// A turnaway is why a request reaches no endpoint.
type turnaway struct{ code, cause string }

// ServeHTTP implements caddyhttp.MiddlewareHandler.
func (m *Managed) ServeHTTP(w http.ResponseWriter, r *http.Request, next caddyhttp.Handler) error {
	return m.directive.ServeHTTP(w, r, next)
}

// endsInKey implements routing.Directive.Reads. Whether its endpoint takes the method is seen once that is found.
func endsInKey(r *http.Request) bool { return len(path.Base(r.URL.Path)) == endpoints.KeyLength }

// take implements routing.Directive.Take.
func (m *Managed) take(w http.ResponseWriter, r *http.Request, _ caddyhttp.Handler, arrival routing.Arrival) error {
	running := m.app.hold()
	defer running.release()
	key := m.urlKey(r, arrival)
	entry, keySlot, refusal := m.find(r.Context(), running, key)
	var built *endpoints.Built
	if refusal == nil {
		built, refusal = m.prepare(r.Context(), running, entry)
	}
	if refusal != nil {
		m.turnAway(w, r, running, entry, refusal, clientAddress(r))
		return nil
	}
	arrival.Below = "" // the key is part of the endpoint's own path
	call := newCall(r, arrival, ownRoutes(m.handlers[entry.Handler].routes, r, arrival.URL))
	call.Credential = key
	err := m.app.serve(w, r, running, built.Endpoint, m.series, call)
	// Only a verified request tells which secret and URL the sender has.
	if o := &call.Outcome; !o.Test && (o.Signed != "" || o.Slot != "") {
		running.endpoints.NoteUse(entry, keySlot, call.Outcome.Slot)
	}
	return err
}

// urlKey allows one spelling of the path, and nothing below it, so that a
// sender reaches none of the handler's other routes.
func (m *Managed) urlKey(r *http.Request, arrival routing.Arrival) string {
	key, prefixed := strings.CutPrefix(arrival.URL.EscapedPath(), m.prefix)
	// Another endpoint's attempt has strayed here.
	if !prefixed || arrival.Disguised || attemptOf(r) != nil {
		return ""
	}
	return strings.TrimSuffix(key, "/")
}

// find is check 1. With a refusal it still returns the endpoint, if there is one.
func (m *Managed) find(ctx context.Context, running *runtime, key string) (*endpoints.Entry, int, *turnaway) {
	if running == nil {
		return nil, 0, &turnaway{unavailable, "the store is not open: see the error logged before this one"}
	}
	entry, keySlot, err := running.endpoints.ByURLKey(context.WithoutCancel(ctx), key)
	switch {
	case errors.Is(err, endpoints.ErrNotFound) && len(key) != endpoints.KeyLength:
		return nil, 0, &turnaway{notFound, "the path is not " + m.prefix + "<key>: give the sender the URL that `caddy hookwall endpoints show` prints"}
	case errors.Is(err, endpoints.ErrNotFound):
		return nil, 0, &turnaway{notFound, "no endpoint has this key, or it is past its overlap"}
	case err != nil:
		return nil, 0, &turnaway{unavailable, "the endpoint cannot be read from the store: " + err.Error()}
	case entry.State() == endpoints.Deleted:
		return nil, 0, &turnaway{notFound, "the key is that of " + entry.ID + ", which is deleted"}
	case entry.State() == endpoints.Disabled:
		return entry, 0, &turnaway{endpointDisabled, "the endpoint is disabled: `caddy hookwall endpoints enable` opens it"}
	case m.handlers[entry.Handler] != nil:
		return entry, keySlot, nil
	case m.app.handlers[entry.Handler] != nil:
		return nil, 0, &turnaway{notFound, "the key is that of " + entry.ID + ", which is served under another path or site"}
	}
	return entry, 0, &turnaway{unavailable, fmt.Sprintf("the handler %s has left the configuration: "+
		"bring it back, or give the endpoint another", entry.Handler)}
}

func (m *Managed) prepare(ctx context.Context, running *runtime, entry *endpoints.Entry) (*endpoints.Built, *turnaway) {
	built, err := m.ready(context.WithoutCancel(ctx), running.endpoints, entry)
	if errors.Is(err, errSchemeGone) {
		return nil, &turnaway{unknownScheme, err.Error()}
	} else if err != nil {
		return nil, &turnaway{unavailable, err.Error()}
	}
	return built, nil
}

func (m *Managed) turnAway(w http.ResponseWriter, r *http.Request, running *runtime, entry *endpoints.Entry, why *turnaway, client netip.Addr) {
	shown := why.code
	if shown == endpointDisabled {
		shown = notFound
	}
	o := pipeline.Refuse(w, r, shown)
	o.Endpoint, o.Group, o.Code, o.Cause = m.Name, m.Name, why.code, why.cause
	if entry != nil {
		o.Endpoint, o.Scheme, o.Owner, o.Handler = entry.ID, entry.Scheme, entry.Owner, entry.Handler
	}
	if t := trialOf(r); t != nil {
		o.Test, t.outcome = true, &o
	}
	setMark(r, &o)
	m.app.report(running, m.series, &o, client)
}
