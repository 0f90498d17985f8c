package hookwall

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"sync"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/modules/caddyevents"
	"go.uber.org/zap"

	"github.com/caddyhookwall/caddy-hookwall/internal/admin"
	"github.com/caddyhookwall/caddy-hookwall/internal/endpoints"
	"github.com/caddyhookwall/caddy-hookwall/internal/metrics"
	"github.com/caddyhookwall/caddy-hookwall/internal/notify"
	"github.com/caddyhookwall/caddy-hookwall/pipeline"
)

// App holds what all endpoints share. It needs no configuration.
type App struct {
	// Store is where receipts and queued deliveries are kept. Default: embedded, under Caddy's data directory.
	Store *Store `json:"store,omitempty"`

	// BodyMemory is how many bytes of memory the bodies of requests and queued
	// attempts may take, with their copies. A body that does not fit waits for its
	// turn, in an encrypted temporary file in the store's directory. Default: 256 MiB.
	BodyMemory int64 `json:"body_memory,omitempty"`

	// EncryptionKeys protect managed endpoints' secrets at rest. The first
	// encrypts, and any decrypts. Default: one that is generated and kept in Caddy's storage.
	EncryptionKeys []string `json:"encryption_keys,omitempty"`

	// Notify is where to post a message about each incident. Default: nowhere.
	Notify *Notify `json:"notify,omitempty"`

	receiver *notify.Receiver // nil without Notify
	place    storePlace
	vault    *endpoints.Vault
	surveys  admin.SurveyCache
	logger   *zap.Logger
	requests *zap.Logger // sampled
	running  *runtime    // nil unless Start took a hold on it

	credentials *logCredentials

	withdraw    func() // nil unless the queue delivers by this configuration
	stopReports func() // set with withdraw

	seriesReleased sync.Once

	// Filled as handlers are provisioned, for what spans several.
	routes       siteRoutes
	endpoints    []*pipeline.Endpoint
	named        map[string]*namedEndpoint
	handlers     map[string]*managedHandler
	groups       []string // the names of the managed directives
	series       map[string]*metrics.Series
	secretUsers  map[[sha256.Size]byte]string
	defaultNames map[string]string
}

// CaddyModule implements caddy.Module.
func (*App) CaddyModule() caddy.ModuleInfo {
	return caddy.ModuleInfo{ID: moduleName, New: func() caddy.Module { return new(App) }}
}

// Provision implements caddy.Provisioner. It opens the store only on a reload,
// since `caddy validate` runs it beside a live server.
func (a *App) Provision(ctx caddy.Context) error {
	if err := a.maskLogs(ctx); err != nil {
		return err
	}
	a.logger = ctx.Logger()
	a.requests = sampled(a.logger)
	a.secretUsers, a.defaultNames = map[[sha256.Size]byte]string{}, map[string]string{}
	a.named, a.handlers = map[string]*namedEndpoint{}, map[string]*managedHandler{}
	a.series = map[string]*metrics.Series{}
	if a.BodyMemory < 0 {
		return errors.New("body_memory cannot be negative")
	}
	if err := a.loadVault(ctx); err != nil {
		return err
	}
	events, err := ctx.App("events")
	if err == nil {
		err = events.(*caddyevents.App).On("started", startedHandler{a, ctx, events.(*caddyevents.App)})
	}
	if err = errors.Join(err, registerMetrics(ctx)); err != nil {
		return err
	}
	if a.receiver, err = a.Notify.receiver(); err != nil {
		return fmt.Errorf("notify: %w", err)
	}
	a.place, err = a.Store.resolve()
	if err == nil && caddy.ActiveContext().Context != nil {
		// By Start the new listeners may be taking deliveries, which would get 503 if it failed.
		err = a.Start()
	}
	return err
}

func loadApp(ctx caddy.Context) (*App, error) {
	app, err := ctx.App(moduleName)
	if err != nil {
		return nil, err
	}
	return app.(*App), nil
}

// Start implements caddy.App.
func (a *App) Start() (err error) {
	if a.running == nil {
		a.running, err = holdRuntime(&a.place)
	}
	return err
}

// startedHandler starts the queue's workers once every app has started, since
// they need the HTTP app's routes. It exports and embeds nothing, since Caddy's
// debug log prints it as JSON, and the app may hold secrets.
type startedHandler struct {
	app    *App
	ctx    caddy.Context
	events *caddyevents.App
}

// Handle implements caddyevents.Handler.
func (h startedHandler) Handle(_ context.Context, event caddy.Event) error {
	a := h.app
	// Only Caddy's own event has no origin.
	if event.Origin() == nil && a.running != nil && a.withdraw == nil {
		a.running.current.Store(a)
		atExit.follow(h.ctx)
		a.stopReports = a.startReports(a.listener(h.ctx, h.events))
		a.withdraw = a.running.queue.Use(a.targets(a.running.endpoints))
		if len(a.handlers) > 0 {
			a.warnOfLostKey()
		}
	}
	return nil
}

// Stop implements caddy.App. Requests may still be draining, so the store is
// let go only in Cleanup.
func (a *App) Stop() error {
	if a.withdraw != nil {
		a.withdraw()
		a.stopReports()
	}
	return nil
}

// Cleanup implements caddy.CleanerUpper. It also runs after a failed load,
// which must not release the running configuration's hold.
func (a *App) Cleanup() error {
	a.seriesReleased.Do(a.releaseSeries)
	if a.running == nil {
		return nil
	}
	err := a.Stop()
	a.running.release()
	a.running = nil
	return err
}

var (
	_ caddy.App          = (*App)(nil)
	_ caddy.Provisioner  = (*App)(nil)
	_ caddy.CleanerUpper = (*App)(nil)
)
