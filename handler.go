package hookwall

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp"
	"go.uber.org/zap"

	"github.com/caddyhookwall/caddy-hookwall/internal/metrics"
	"github.com/caddyhookwall/caddy-hookwall/internal/routing"
	"github.com/caddyhookwall/caddy-hookwall/pipeline"
	"github.com/caddyhookwall/caddy-hookwall/schemes"
)

// Handler is one webhook endpoint. It passes a request on only if the sender
// signed it, it is within limits, and it is no duplicate.
//
// It sets the placeholders {http.hookwall.endpoint}, .scheme, .id, .event,
// .timestamp, .signed, .slot, .delivery, .attempt and .refusal.
type Handler struct {
	// Name keys the endpoint's history. Handlers with one name share it. Required.
	Name string `json:"name,omitempty"`

	// Path limits the handler to one path, everything below it, and the other
	// spellings that frameworks route to it, by whichever way the site leads there.
	// Default: every request of its route, and that route's path if it is a plain one.
	Path string `json:"path,omitempty"`

	// SchemeRaw is how the sender signs. Required.
	SchemeRaw json.RawMessage `json:"scheme,omitempty" caddy:"namespace=hookwall.schemes inline_key=name"`

	// Secrets are the shared secrets, any of which may match.
	Secrets []Key `json:"secrets,omitempty"`

	// PublicKeys are the sender's public keys, any of which may match.
	PublicKeys []Key `json:"public_keys,omitempty"`

	Options

	// Source is the Caddyfile line that the handler came from, for error messages.
	Source string `json:"source,omitempty"`

	// DefaultName says that the Caddyfile gave no name, so that another
	// directive ending up with the same one is a mistake.
	DefaultName bool `json:"default_name,omitempty"`

	app        *App
	directive  routing.Directive
	schemeName string
	endpoint   *pipeline.Endpoint
	series     *metrics.Series
	server     *caddyhttp.Server
	deliver    *caddyhttp.Subroute // nil for the site's own routes
}

// CaddyModule implements caddy.Module.
func (*Handler) CaddyModule() caddy.ModuleInfo {
	return caddy.ModuleInfo{ID: "http.handlers.hookwall", New: func() caddy.Module { return new(Handler) }}
}

// Provision implements caddy.Provisioner.
func (h *Handler) Provision(ctx caddy.Context) error {
	return locate(h.provision(ctx), "endpoint", h.Name, h.Source)
}

// locate says where in the configuration an error is, if there is one.
func locate(err error, kind, name, source string) error {
	switch {
	case err == nil:
		return nil
	case source == "":
		return fmt.Errorf("%s %q: %w", kind, name, err)
	}
	return fmt.Errorf("%s %q, at %s: %w", kind, name, source, err)
}

func (h *Handler) provision(ctx caddy.Context) (err error) {
	if h.app, h.server, err = loadPlace(ctx); err != nil {
		return err
	}
	if err := h.app.noteName(h.Name, h.Source, h.DefaultName); err != nil {
		return err
	}
	path, err := expandPath(h.Path)
	if err != nil {
		return err
	}
	config, err := h.load(ctx, h.app)
	if err != nil {
		return err
	}
	config.Name = h.Name
	if config.SchemeName, config.Scheme, err = loadScheme(ctx, h.SchemeRaw); err != nil {
		return err
	}
	logger := h.app.logger.With(zap.String("endpoint", h.Name))
	secrets := slices.DeleteFunc(slices.Clone(h.Secrets), Key.isPending)
	config.Pending, config.Peers = len(secrets) < len(h.Secrets), h.app.allEndpoints
	if config.Keys, err = resolveKeys(secrets, h.PublicKeys, logger); err != nil {
		return err
	}
	if h.endpoint, err = pipeline.New(config); err != nil {
		return err
	}
	h.schemeName, h.series = config.SchemeName, h.app.holdSeries(h.Name, h.Queue != nil)
	if h.deliver, err = h.Queue.deliverHandler(ctx); err != nil {
		return err
	}
	if err := h.app.register(h, config.Queue); err != nil {
		return err
	}
	habits := schemes.HabitsOf(config.Scheme)
	if err := h.checkAgainst(habits); err != nil {
		return err
	}
	if h.Queue != nil && habits.ReadsReply && habits.IgnoresReply == nil {
		logger.Warn("this sender reads the application's reply, so its requests are delivered inline despite queue")
	}
	h.app.noteSecrets(h.Name, config.Keys)
	h.app.credentials.add(config.Scheme, config.Keys...)
	h.directive = routing.Directive{Handler: h, Name: h.Name, Path: path, Observes: h.Observe, Reads: h.endpoint.Reads, Take: h.take}
	if h.deliver != nil {
		h.directive.Routes = []*caddyhttp.Subroute{h.deliver}
	}
	h.app.routes.add(ctx, &h.directive, h.Source)
	return nil
}

// checkAgainst refuses settings with which this sender's deliveries would be dropped without a sign.
func (h *Handler) checkAgainst(habits schemes.Habits) error {
	for _, pattern := range h.Events {
		if habits.CheckEvent == nil {
			break
		} else if err := habits.CheckEvent(pattern); err != nil {
			return fmt.Errorf("events: %w", err)
		}
	}
	// An attempt is signed before it enters the server, which then drops such a header too.
	if h.Resign != nil && h.Queue != nil && h.deliver == nil {
		if err := checkHeadersArrive(h.server, h.Resign.headers...); err != nil {
			return fmt.Errorf("resign: %w", err)
		}
	}
	return checkHeadersArrive(h.server, habits.Headers...)
}

// ServeHTTP implements caddyhttp.MiddlewareHandler.
func (h *Handler) ServeHTTP(w http.ResponseWriter, r *http.Request, next caddyhttp.Handler) error {
	return h.directive.ServeHTTP(w, r, next)
}

// take implements routing.Directive.Take.
func (h *Handler) take(w http.ResponseWriter, r *http.Request, next caddyhttp.Handler, arrival routing.Arrival) error {
	application := next
	if h.deliver != nil {
		application = ownRoutes(h.deliver, r, arrival.URL)
	}
	a, t := attemptOf(r), trialOf(r)
	switch {
	// An endpoint that observes leaves Hookwall's own requests to the one that they are for.
	case h.Observe && (a != nil && a.call.Outcome.Endpoint != h.Name || t != nil && t.endpoint != h.Name):
		return next.ServeHTTP(w, r)
	case a != nil:
		a.serve(w, r, h.endpoint, application)
		return nil
	}
	running := h.app.hold()
	defer running.release()
	return h.app.serve(w, r, running, h.endpoint, h.series, newCall(r, arrival, application))
}

var (
	_ caddy.Provisioner           = (*Handler)(nil)
	_ caddyhttp.MiddlewareHandler = (*Handler)(nil)
)
