package gateway

import (
	"context"
	"errors"
	"net/http"
	"path"
	"slices"
	"strings"

	"github.com/caddyserver/caddy/v2/modules/caddyhttp"

	"github.com/caddyhookwall/caddy-hookwall/internal/endpoints"
	"github.com/caddyhookwall/caddy-hookwall/internal/message"
	"github.com/caddyhookwall/caddy-hookwall/internal/routing"
	"github.com/caddyhookwall/caddy-hookwall/internal/site"
	"github.com/caddyhookwall/caddy-hookwall/schemes"
)

var errSchemeGone = errors.New("the endpoint's scheme has left the configuration: bring it back, or give the endpoint another")

// Managed is a hookwall_managed directive, which makes endpoints of the store's records.
type Managed struct {
	Directive
	// Prefix is the escaped path before a URL key, and Base the URL. Both end in a slash.
	Prefix, Base string
	Handlers     map[string]*caddyhttp.Subroute
	// Concurrency is how many attempts one handler gets at once.
	Concurrency int
	// Schemes are those that endpoints can use beside the presets.
	Schemes map[string]schemes.Scheme
}

// endsInKey implements routing.Directive.Reads. Whether the endpoint takes the method is seen once that is found.
func endsInKey(r *http.Request) bool { return len(path.Base(r.URL.Path)) == endpoints.KeyLength }

// urlKey returns the key in a request's path, or "". It allows one spelling of
// the path, and nothing below it, so that a sender reaches none of the handler's other routes.
func (m *Managed) urlKey(arrival routing.Arrival) string {
	key, prefixed := strings.CutPrefix(arrival.URL.EscapedPath(), m.Prefix)
	if !prefixed || arrival.Disguised {
		return ""
	}
	return strings.TrimSuffix(key, "/")
}

// find implements routeFinder: it returns the enabled endpoint that owns the URL key.
func (m *Managed) find(running *Running, r *http.Request, arrival routing.Arrival) (found, *rejection) {
	if attempt := site.AttemptOf(r); attempt != nil {
		return found{}, &rejection{code: notFound, cause: "this is a queued delivery of " + attempt.Message.Endpoint + ", whose URL now leads here"}
	} else if running == nil {
		return found{}, &rejection{code: unavailable, cause: "the store is not open: see the error logged before this one"}
	}
	ctx, key := context.WithoutCancel(r.Context()), m.urlKey(arrival)
	entry, keySlot, err := running.registry.ByURLKey(ctx, key)
	switch {
	case errors.Is(err, ErrNoEndpoint) && len(key) != endpoints.KeyLength:
		return found{}, &rejection{code: notFound, cause: "the path is not " + m.Prefix + "<key>: give the sender the URL that `caddy hookwall endpoints show` prints"}
	case errors.Is(err, ErrNoEndpoint):
		return found{}, &rejection{code: notFound, cause: "no endpoint has this key, or it is past its overlap"}
	case err != nil:
		return found{}, &rejection{code: unavailable, cause: "the endpoint cannot be read from the store: " + err.Error()}
	}
	e, route, rejected := m.routeTo(ctx, running.Catalog, entry)
	return found{endpoint: e, route: route, urlKey: key, verified: func(slot string) { running.registry.NoteUse(entry, keySlot, slot) }}, rejected
}

// routeTo returns the directive's route into a record's endpoint, if that takes requests here.
func (m *Managed) routeTo(ctx context.Context, c *Catalog, entry *endpoints.Entry) (*Endpoint, *route, *rejection) {
	reject := func(code, cause string) (*Endpoint, *route, *rejection) {
		return nil, nil, &rejection{code, cause, message.Facts{Endpoint: entry.ID, Scheme: entry.Scheme, Owner: entry.Owner, Handler: entry.Handler}}
	}
	switch {
	case entry.State() == endpoints.Deleted:
		return nil, nil, &rejection{code: notFound, cause: "the key is that of " + entry.ID + ", which is deleted"}
	case entry.State() == endpoints.Disabled:
		return reject(endpointDisabled, "the endpoint is disabled: `caddy hookwall endpoints enable` opens it")
	case c.handlers[entry.Handler] == nil:
		return reject(unavailable, "the handler "+entry.Handler+" has left the configuration: bring it back, or give the endpoint another")
	case m.Handlers[entry.Handler] == nil:
		return nil, nil, &rejection{code: notFound, cause: "the key is that of " + entry.ID + ", which is served under another path or site"}
	}
	e := c.prepare(ctx, entry)
	at := slices.IndexFunc(e.routes, func(r *route) bool { return r.Directive == &m.Directive })
	if at < 0 {
		return reject(unknownScheme, errSchemeGone.Error())
	} else if problem := e.routes[at].problem; problem != nil {
		return reject(unavailable, problem.Error())
	}
	return e, e.routes[at], nil
}
