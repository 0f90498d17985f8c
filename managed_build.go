package hookwall

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/caddyhookwall/caddy-hookwall/internal/endpoints"
	"github.com/caddyhookwall/caddy-hookwall/internal/sender"
	"github.com/caddyhookwall/caddy-hookwall/internal/suggest"
	"github.com/caddyhookwall/caddy-hookwall/pipeline"
	"github.com/caddyhookwall/caddy-hookwall/schemes"
)

var errSchemeGone = errors.New("the endpoint's scheme has left the configuration: bring it back, or give the endpoint another")

// manager makes changes to the managed endpoints, as far as this configuration allows them.
func (a *App) manager(running *runtime) *endpoints.Manager {
	return &endpoints.Manager{Registry: running.endpoints, Vault: a.vault, Host: managedHost{a, running}}
}

type managedHost struct {
	app     *App
	running *runtime
}

// Locate implements endpoints.Host. It quotes neither name, which may be a misplaced secret.
func (h managedHost) Locate(e *endpoints.Endpoint) (string, error) {
	if len(h.app.handlers) == 0 {
		return "", &endpoints.FieldError{Field: "handler", Problem: "is not in the configuration, which has no " + managedName}
	}
	if h.app.handlers[e.Handler] == nil {
		name := spelledAs(e.Handler, maps.Keys(h.app.handlers))
		if name == "" {
			known := strings.Join(slices.Sorted(maps.Keys(h.app.handlers)), ", ")
			return "", &endpoints.FieldError{Field: "handler", Problem: "is not in the configuration, which has: " + known}
		}
		e.Handler = name
	}
	m := h.app.handlers[e.Handler].directive
	name := m.schemeName(e.Scheme)
	if name == "" {
		problem := "is neither a preset, which `caddy hookwall schemes` lists, nor named in " + managedName
		if nearest := suggest.Nearest(e.Scheme, slices.AppendSeq(schemes.Names(), maps.Keys(m.schemes))); nearest != "" {
			problem += ": did you mean " + nearest + "?"
		}
		return "", &endpoints.FieldError{Field: "scheme", Problem: problem}
	}
	e.Scheme = name
	return m.base, nil
}

// Try implements endpoints.Host.
func (h managedHost) Try(e *endpoints.Endpoint, c *endpoints.Credentials) error {
	_, err := h.app.handlers[e.Handler].directive.build(h.running.endpoints, e, c)
	return err
}

// Updated implements endpoints.Host.
func (h managedHost) Updated(id string) {
	h.running.queue.Wake(id)
	// Offers are kept in the clear, and one of them may just have become the secret.
	if offers, _ := h.app.offers(id); len(offers) > 0 {
		if v, err := h.app.manager(h.running).Get(context.Background(), id); err == nil && !v.AwaitsSecret {
			h.app.forgetOffers(id)
		}
	}
}

// schemeName spells a scheme as the configuration does, or returns "". A name
// of the directive's own wins, so that a new preset cannot take it over.
func (m *Managed) schemeName(given string) string {
	if m.schemes[given] != nil {
		return given
	}
	if name := spelledAs(given, maps.Keys(m.schemes)); name != "" {
		return name
	}
	if _, isPreset := schemes.Preset(foldName(given)); isPreset {
		return foldName(given)
	}
	return ""
}

// scheme expands no placeholders: whoever creates endpoints must not read the server's files.
func (m *Managed) scheme(name string, settings sender.Settings) (schemes.Scheme, error) {
	name = m.schemeName(name)
	if named := m.schemes[name]; named != nil && len(settings) > 0 {
		return nil, &endpoints.FieldError{Field: "settings", Problem: "this scheme has its settings in the configuration"}
	} else if named != nil {
		return named, nil
	}
	preset, known := schemes.Preset(name)
	if !known {
		return nil, errSchemeGone
	}
	err := preset.(sender.Preset).Configure(settings)
	if err == nil {
		err = checkHeadersArrive(m.server, schemes.HabitsOf(preset).Headers...)
	}
	if err != nil {
		return nil, &endpoints.FieldError{Field: "settings", Problem: err.Error()}
	}
	return preset, nil
}

// ready returns the endpoint as this directive serves it.
func (m *Managed) ready(ctx context.Context, registry *endpoints.Registry, entry *endpoints.Entry) (*endpoints.Built, error) {
	return entry.Build(ctx, m.serial, m.app.vault, func(e *endpoints.Endpoint, c *endpoints.Credentials) (*pipeline.Endpoint, error) {
		return m.build(registry, e, c)
	})
}

func (m *Managed) build(registry *endpoints.Registry, e *endpoints.Endpoint, c *endpoints.Credentials) (_ *pipeline.Endpoint, err error) {
	config := m.defaults
	config.Name, config.SchemeName, config.Owner, config.Handler = e.ID, e.Scheme, e.Owner, e.Handler
	if config.Scheme, err = m.scheme(e.Scheme, c.Settings); err != nil {
		return nil, err
	}
	config.RateLimit = cmp.Or(e.Limits.RateLimit, config.RateLimit)
	config.MaxBody = cmp.Or(e.Limits.MaxBody, config.MaxBody)
	config.Tolerance = cmp.Or(time.Duration(e.Limits.Tolerance)*time.Second, config.Tolerance)
	if len(e.Limits.ContentTypes) > 0 {
		var problems mistakes
		if config.ContentTypes = problems.mediaTypes(e.Limits.ContentTypes); problems.first != nil {
			return nil, &endpoints.FieldError{Field: "content_types", Problem: "takes types such as application/json"}
		}
	}
	field := "secret"
	for i, slot := range e.Secrets {
		for _, key := range c.Keys[i] {
			if endpoints.IsPending(key.Secret) {
				config.Pending = config.Pending || i == 0
				continue
			}
			if key.PublicKey != "" {
				field = "public_keys"
			}
			config.Keys = append(config.Keys, schemes.Key{
				Secret: key.Secret, PublicKey: key.PublicKey, ID: key.ID, Slot: slot.Name, Until: slot.Until,
			})
		}
	}
	own := e.Secrets
	config.Peers = func(r *schemes.Request) []*pipeline.Endpoint { return m.peers(registry, own, r) }
	endpoint, err := pipeline.New(config)
	if err != nil {
		return nil, &endpoints.FieldError{Field: field, Problem: err.Error()}
	}
	m.app.credentials.addManaged(config.Scheme, config.Keys, c.URLKey)
	return endpoint, nil
}

var namedKey = regexp.MustCompile(`;\s*keyid="([^"]{1,255})"`)

// peers returns the endpoints that may have signed r. Managed ones are too many
// to try, so they are found by the key id that the signature gives.
func (m *Managed) peers(registry *endpoints.Registry, own []endpoints.Slot, r *schemes.Request) []*pipeline.Endpoint {
	peers := slices.Clip(m.app.endpoints)
	match := namedKey.FindStringSubmatch(r.Header.Get("Signature-Input"))
	if match == nil || slices.ContainsFunc(own, func(slot endpoints.Slot) bool { return slices.Contains(slot.KeyIDs, match[1]) }) {
		return peers
	}
	for _, entry := range registry.ByKeyID(r.Context, match[1]) {
		if built, err := m.ready(r.Context, registry, entry); err == nil {
			peers = append(peers, built.Endpoint)
		}
	}
	return peers
}

var errHandlerGone = errors.New("the endpoint's handler has left the configuration")

// managedByID finds an endpoint for a request that Hookwall makes itself, whatever the endpoint's state.
func (a *App) managedByID(ctx context.Context, registry *endpoints.Registry, id string) (*endpoints.Entry, *managedHandler, *endpoints.Built, error) {
	entry, err := registry.ByID(ctx, id)
	if err != nil {
		return nil, nil, nil, err
	}
	handler := a.handlers[entry.Handler]
	if handler == nil {
		return nil, nil, nil, errHandlerGone
	}
	built, err := handler.directive.ready(ctx, registry, entry)
	return entry, handler, built, err
}
