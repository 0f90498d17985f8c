package hookwall

import (
	"context"
	"errors"
	"net/http"

	"github.com/caddyserver/caddy/v2"
	"github.com/prometheus/client_golang/prometheus"

	"github.com/caddyhookwall/caddy-hookwall/internal/admin"
	"github.com/caddyhookwall/caddy-hookwall/internal/gateway"
	"github.com/caddyhookwall/caddy-hookwall/internal/observe"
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
	api := admin.NewHandler(activeServer, admin.Grant{})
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

func activeServer() (*admin.Server, error) {
	app, err := activeApp()
	if err != nil {
		return nil, err
	}
	return app.adminServer()
}

// adminServer is an admin.Source.
func (a *App) adminServer() (*admin.Server, error) {
	running, err := a.gateway.Hold()
	return &admin.Server{Gateway: running}, err
}

// registerMetrics may be called again for one configuration. The collector shows
// whichever is running, because after a failed reload the admin endpoint serves
// the registry of the one that failed.
func registerMetrics(ctx caddy.Context) error {
	err := ctx.GetMetricsRegistry().Register(gateway.Metrics.Collector(func() *observe.Survey {
		app, err := activeApp()
		if err != nil {
			return nil
		}
		return app.gateway.Survey(context.Background())
	}))
	if _, again := errors.AsType[prometheus.AlreadyRegisteredError](err); again {
		return nil
	}
	return err
}

var (
	_ caddy.AdminRouter = adminAPI{}
	_ caddy.Provisioner = adminAPI{}
)
