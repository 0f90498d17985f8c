package hookwall

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp"

	"github.com/caddyhookwall/caddy-hookwall/internal/metrics"
	"github.com/caddyhookwall/caddy-hookwall/internal/queue"
	"github.com/caddyhookwall/caddy-hookwall/internal/routing"
	"github.com/caddyhookwall/caddy-hookwall/pipeline"
	"github.com/caddyhookwall/caddy-hookwall/schemes"
)

const defaultHandlerConcurrency = 64

// Managed serves the endpoints that are created at run time, each at
// <path>/<key>. Its options are their defaults.
//
// It sets the placeholders of Handler, and {http.hookwall.owner} and .handler.
type Managed struct {
	// Name stands for all of these endpoints in metrics. Required.
	Name string `json:"name,omitempty"`

	// Path is the prefix of the endpoints' URLs. Default: none, so they live at /<key>.
	Path string `json:"path,omitempty"`

	// URLBase is what precedes Path in the URLs that are given out, such as
	// https://hooks.example.com. Its origin is the default PublicURL.
	URLBase string `json:"url_base,omitempty"`

	// HandlersRaw are where deliveries go, by name. Each endpoint names one. Required.
	HandlersRaw map[string]json.RawMessage `json:"handlers,omitempty" caddy:"namespace=http.handlers inline_key=handler"`

	// HandlerConcurrency is how many queued attempts one handler gets at once.
	// Its endpoints take turns. Default: 64.
	HandlerConcurrency int `json:"handler_concurrency,omitempty"`

	// SchemesRaw are the schemes, by name, that endpoints can use beside the presets.
	SchemesRaw map[string]json.RawMessage `json:"schemes,omitempty" caddy:"namespace=hookwall.schemes inline_key=name"`

	Options

	// Source is the Caddyfile line that the handler came from, for error messages.
	Source string `json:"source,omitempty"`

	// DefaultName says that the Caddyfile gave no name, so that another
	// directive ending up with the same one is a mistake.
	DefaultName bool `json:"default_name,omitempty"`

	app    *App
	server *caddyhttp.Server
	series *metrics.Series
	// serial tells the endpoints that this instance built from those of others.
	serial    uint64
	directive routing.Directive
	// prefix is the escaped path before a key, and base the URL. Both end in a slash.
	prefix, base string
	defaults     pipeline.Config
	handlers     map[string]*managedHandler
	schemes      map[string]schemes.Scheme
}

// A managedHandler is one of a directive's named handlers.
type managedHandler struct {
	routes    *caddyhttp.Subroute
	directive *Managed
	target    queue.Target
}

var managedSerials atomic.Uint64

// CaddyModule implements caddy.Module.
func (*Managed) CaddyModule() caddy.ModuleInfo {
	return caddy.ModuleInfo{ID: "http.handlers." + managedName, New: func() caddy.Module { return new(Managed) }}
}

// Provision implements caddy.Provisioner.
func (m *Managed) Provision(ctx caddy.Context) error {
	return locate(m.provision(ctx), managedName, m.Name, m.Source)
}

func (m *Managed) provision(ctx caddy.Context) (err error) {
	if m.app, m.server, err = loadPlace(ctx); err != nil {
		return err
	}
	m.directive = routing.Directive{Handler: m, Name: m.Name, Observes: m.Observe, Reads: endsInKey, Take: m.take}
	if err := cmp.Or(m.app.noteName(m.Name, m.Source, m.DefaultName), m.check(), m.loadURLs()); err != nil {
		return err
	}
	if m.app.place.Valkey != nil && len(m.app.EncryptionKeys) == 0 {
		return errNoSharedKey
	}
	if m.defaults, err = m.load(ctx, m.app); err != nil {
		return err
	}
	m.defaults.Group, m.series = m.Name, m.app.holdSeries(m.Name, m.Queue != nil)
	m.app.groups = appendNew(m.app.groups, m.Name)
	// The URL is a secret, so whoever is refused there is no stranger.
	m.defaults.StrictGuard = cmp.Or(m.defaults.StrictGuard, new(true))
	if base, _ := url.Parse(m.base); m.defaults.PublicURL == "" && base.Host != "" {
		m.defaults.PublicURL = base.Scheme + "://" + base.Host
	}
	m.serial = managedSerials.Add(1)
	if err := m.loadSchemes(ctx); err != nil {
		return err
	}
	if err := m.loadHandlers(ctx); err != nil {
		return err
	}
	m.app.credentials.addDirective(m)
	m.app.routes.add(ctx, &m.directive, m.Source)
	return m.app.refuseLostKey(ctx)
}

// check reads nothing from outside, so the Caddyfile parser calls it too.
func (m *Managed) check() error {
	problems := mistakes{m.Options.check()}
	problems.noteIf(m.Queue != nil && m.Queue.DeliverRaw != nil, "the handlers get the queued deliveries here: remove deliver")
	problems.noteIf(m.HandlerConcurrency < 0 || m.HandlerConcurrency > maxConcurrency,
		fmt.Sprintf("handler_concurrency must be from 1 to %d", maxConcurrency))
	return problems.first
}

func (m *Managed) loadURLs() (err error) {
	if m.directive.Path, err = expandPath(strings.TrimSpace(m.Path)); err != nil {
		return err
	}
	prefix, err := url.Parse(strings.TrimRight(m.directive.Path, "/*"))
	if err != nil || prefix.RawQuery != "" || strings.ContainsAny(prefix.Path, "*[") {
		return errors.New("the path must be a plain prefix, such as /webhooks")
	}
	base, err := resolveBaseURL("url_base", m.URLBase)
	// People write the base both with and without the prefix.
	base = strings.TrimRight(base, "/")
	if parsed, _ := url.Parse(base); strings.HasSuffix(parsed.EscapedPath(), prefix.EscapedPath()) {
		base = strings.TrimSuffix(base, prefix.EscapedPath())
	}
	m.prefix = prefix.EscapedPath() + "/"
	m.base = base + m.prefix
	return err
}

func (m *Managed) loadSchemes(ctx caddy.Context) error {
	m.schemes = map[string]schemes.Scheme{}
	for name, raw := range m.SchemesRaw {
		_, scheme, err := loadScheme(ctx, raw)
		if err = cmp.Or(checkName("name", name), err); err != nil {
			return fmt.Errorf("scheme %q: %w", name, err)
		}
		if err := checkHeadersArrive(m.server, schemes.HabitsOf(scheme).Headers...); err != nil {
			return fmt.Errorf("scheme %q: %w", name, err)
		}
		m.schemes[name] = scheme
	}
	return nil
}

func (m *Managed) loadHandlers(ctx caddy.Context) error {
	if len(m.HandlersRaw) == 0 {
		return errNoHandler
	}
	policy := m.app.orDefaultPolicy(m.defaults.Queue)
	m.handlers = map[string]*managedHandler{}
	for _, name := range slices.Sorted(maps.Keys(m.HandlersRaw)) {
		handler, err := loadHandler(ctx, m.HandlersRaw[name])
		if err = cmp.Or(checkName("name", name), err); err != nil {
			return fmt.Errorf("handler %q: %w", name, err)
		}
		m.handlers[name] = &managedHandler{handler, m, queue.Target{
			Policy: policy, Send: m.app.sendManaged, Group: m.Name,
			Share: queue.Share{Name: name, Limit: cmp.Or(m.HandlerConcurrency, defaultHandlerConcurrency)},
		}}
		m.directive.Routes = append(m.directive.Routes, handler)
		// One directive has an instance for each listener of its site.
		first := cmp.Or(m.app.handlers[name], m.handlers[name])
		if other := first.directive; other.Name != m.Name {
			return fmt.Errorf("%s %q has a handler named %s too: rename one, or give both directives one `name` "+
				"if they serve the same endpoints", managedName, other.Name, name)
		}
		m.app.handlers[name] = first
	}
	return nil
}

var errNoHandler = errors.New("a handler is required: add `handler <name> { reverse_proxy <address> }`, " +
	"with the directive on a line of its own")

var (
	_ caddy.Provisioner           = (*Managed)(nil)
	_ caddyhttp.MiddlewareHandler = (*Managed)(nil)
)
