package hookwall

import (
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp"
	"github.com/caddyserver/caddy/v2/modules/caddytls"
	"go.uber.org/zap"

	"github.com/caddyhookwall/caddy-hookwall/internal/routing"
)

const routesLoadedName = moduleName + "_routes"

// siteRoutes collects a configuration's directives, and guards their routes once Caddy has loaded them all.
type siteRoutes struct {
	servers    map[string]*caddyhttp.Server
	directives []*routing.Directive
	// sources are the directives' lines in the Caddyfile.
	sources map[*routing.Directive]string
	// loading counts the servers whose routes are not all loaded.
	loading int
}

// add is called as a directive is provisioned.
func (s *siteRoutes) add(ctx caddy.Context, d *routing.Directive, source string) {
	if s.sources == nil {
		s.sources = map[*routing.Directive]string{}
		s.awaitServers(ctx)
	}
	s.directives, s.sources[d] = append(s.directives, d), source
}

// awaitServers has routesLoaded provisioned at the end of each server that is still to be loaded.
//
// Caddy tells no module that the routes are complete, and `caddy validate` starts
// nothing. The last modules that a server loads are its TLS connection matchers, so one of those does it.
func (s *siteRoutes) awaitServers(ctx caddy.Context) {
	for _, module := range ctx.Modules() {
		if app, is := module.(*caddyhttp.App); is {
			s.servers = app.Servers
		}
	}
	for _, server := range s.servers {
		// A server gets its name as its loading begins.
		if server.Name() == "" || server == serverOf(ctx) {
			s.loading++
			server.TLSConnPolicies = append(slices.Clip(server.TLSConnPolicies),
				&caddytls.ConnectionPolicy{MatchersRaw: caddy.ModuleMap{routesLoadedName: json.RawMessage("{}")}})
		}
	}
}

// loadPlace returns the app and the server that a directive belongs to.
func loadPlace(ctx caddy.Context) (*App, *caddyhttp.Server, error) {
	if serverOf(ctx) == nil {
		return nil, nil, errors.New("it must stand in the routes of Caddy's HTTP app")
	}
	app, err := loadApp(ctx)
	return app, serverOf(ctx), err
}

func serverOf(ctx caddy.Context) *caddyhttp.Server {
	server, _ := ctx.Value(caddyhttp.ServerCtxKey).(*caddyhttp.Server)
	return server
}

func (s *siteRoutes) guard(logger *zap.Logger) error {
	report, err := routing.Guard(s.servers, s.directives)
	if err != nil {
		return err
	}
	if len(report.Idle) > 0 {
		idle := report.Idle[0]
		// On a line of its own, since Caddy puts before it that TLS was being set up.
		return fmt.Errorf("checking the routes:\n%w", locate(errors.New(idle.Reason), "endpoint", idle.Directive.Name, s.sources[idle.Directive]))
	}
	for _, derived := range report.Derived {
		logger.Info("deliveries leave for the application with this path, so it is guarded too",
			zap.String("endpoint", derived.Name), zap.String("path", derived.Path))
	}
	for _, shared := range report.Shared {
		logger.Warn("another site leads to this endpoint's application, and is not guarded: unless it is another tenant's, "+
			"give it the directive too, with the same name", zap.String("endpoint", shared.Name), zap.Strings("sites", shared.Sites))
	}
	return nil
}

// routesLoaded marks the end of a server's loading. It is no matcher to configure: see awaitServers.
type routesLoaded struct{}

// CaddyModule implements caddy.Module.
func (*routesLoaded) CaddyModule() caddy.ModuleInfo {
	return caddy.ModuleInfo{ID: "tls.handshake_match." + routesLoadedName, New: func() caddy.Module { return new(routesLoaded) }}
}

// Provision implements caddy.Provisioner. It takes its policy out again, which would otherwise turn TLS on.
func (*routesLoaded) Provision(ctx caddy.Context) error {
	app, err := loadApp(ctx)
	if err != nil {
		return err
	} else if app.routes.loading == 0 {
		return errors.New("this module is for Hookwall's own use: remove it")
	}
	server := serverOf(ctx)
	if server.TLSConnPolicies = server.TLSConnPolicies[:len(server.TLSConnPolicies)-1]; len(server.TLSConnPolicies) == 0 {
		server.TLSConnPolicies = nil
	}
	if app.routes.loading--; app.routes.loading > 0 {
		return nil
	}
	return app.routes.guard(app.logger)
}

// Match implements caddytls.ConnectionMatcher.
func (*routesLoaded) Match(*tls.ClientHelloInfo) bool { return false }

var (
	_ caddy.Provisioner          = (*routesLoaded)(nil)
	_ caddytls.ConnectionMatcher = (*routesLoaded)(nil)
)
