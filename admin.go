package hookwall

import (
	"context"
	"errors"
	"net/http"
	"slices"

	"github.com/caddyserver/caddy/v2"

	"github.com/caddyhookwall/caddy-hookwall/internal/admin"
	"github.com/caddyhookwall/caddy-hookwall/internal/store"
)

// adminAPI serves Hookwall's routes on Caddy's admin endpoint.
type adminAPI struct{}

// CaddyModule implements caddy.Module.
func (adminAPI) CaddyModule() caddy.ModuleInfo {
	return caddy.ModuleInfo{ID: "admin.api." + moduleName, New: func() caddy.Module { return new(adminAPI) }}
}

// Provision implements caddy.Provisioner. It runs even for a configuration that
// then fails before the app is loaded, whose registry the admin endpoint keeps.
func (adminAPI) Provision(ctx caddy.Context) error { return registerMetrics(ctx) }

// Routes implements caddy.AdminRouter.
func (adminAPI) Routes() []caddy.AdminRoute {
	api := admin.NewHandler(activeServer)
	return []caddy.AdminRoute{{Pattern: admin.Prefix, Handler: caddy.AdminHandlerFunc(func(w http.ResponseWriter, r *http.Request) error {
		api.ServeHTTP(w, r)
		return nil
	})}}
}

// activeApp looks the app up each time, because after a failed reload an
// admin module belongs to the configuration that failed.
func activeApp() (*App, error) {
	app, err := caddy.ActiveContext().AppIfConfigured(moduleName)
	if err != nil {
		return nil, errors.New("the running configuration does not use Hookwall: add an endpoint, or the global option `hookwall`")
	}
	return app.(*App), nil
}

func activeServer() (*admin.Server, func(), error) {
	app, err := activeApp()
	if err != nil {
		return nil, nil, err
	}
	return app.adminServer()
}

// adminServer is an admin.Source.
func (a *App) adminServer() (*admin.Server, func(), error) {
	running, err := holdRuntime(&a.place)
	if err != nil {
		return nil, nil, err
	}
	return &admin.Server{
		Config: adminConfig{a}, Store: a.adminStore(running.store), Queue: running.queue, Activity: &running.activity,
		Managed: a.manager(running), Surveys: &a.surveys, Test: a.tester(running), Check: a.routes.check,
	}, running.release, nil
}

type adminStore struct {
	store.Store
	place store.Place
}

func (a *App) adminStore(s store.Store) admin.Store {
	plain := adminStore{s, a.place.Place}
	if snapshots, able := s.(admin.Snapshotter); able {
		return struct {
			adminStore
			admin.Snapshotter
		}{plain, snapshots}
	}
	return plain
}

// Status implements admin.Store.
func (s adminStore) Status(ctx context.Context) admin.StoreStatus {
	status := admin.StoreStatus{Type: s.place.Type(), Location: s.place.Location()}
	if err := s.Health(ctx); err != nil {
		status.Error = err.Error()
	}
	return status
}

type adminConfig struct{ app *App }

// Endpoints implements admin.Config.
func (c adminConfig) Endpoints() (all []admin.EndpointStatus) {
	for name, named := range c.app.named {
		e := admin.EndpointStatus{Name: name, Configured: true, Slots: named.slots()}
		for _, h := range named.routes {
			e.Queued = h.Queue != nil
			e.AwaitsSecret = e.AwaitsSecret || slices.ContainsFunc(h.Secrets, Key.isPending)
			e.Schemes = appendNew(e.Schemes, h.schemeName)
		}
		all = append(all, e)
	}
	return all
}

func appendNew[T comparable](list []T, item T) []T {
	if slices.Contains(list, item) {
		return list
	}
	return append(list, item)
}

// Handlers implements admin.Config.
func (c adminConfig) Handlers() map[string]admin.Handler {
	all := map[string]admin.Handler{}
	for name, h := range c.app.handlers {
		all[name] = admin.Handler{Directive: h.directive.Name, Queued: h.directive.Queue != nil}
	}
	return all
}

// Offers implements admin.Config.
func (c adminConfig) Offers(endpoint string) ([]admin.Offer, error) { return c.app.offers(endpoint) }

var (
	_ caddy.AdminRouter = adminAPI{}
	_ caddy.Provisioner = adminAPI{}
)
