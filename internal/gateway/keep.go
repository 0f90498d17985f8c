package gateway

import (
	"context"
	"errors"
	"time"

	"go.uber.org/zap"

	"github.com/caddyhookwall/caddy-hookwall/dedupe"
	"github.com/caddyhookwall/caddy-hookwall/internal/endpoints"
	"github.com/caddyhookwall/caddy-hookwall/internal/keep"
	"github.com/caddyhookwall/caddy-hookwall/internal/message"
	"github.com/caddyhookwall/caddy-hookwall/internal/queue"
	"github.com/caddyhookwall/caddy-hookwall/internal/store"
)

// keptFlushLimit is how long a stop waits for the last kept requests.
const keptFlushLimit = 5 * time.Second

func newKeeper(r *runtime) *keep.Keeper {
	return keep.New(keep.Config{
		Store: r.Store,
		Purged: func(endpoint string) bool {
			if current := r.current.Load(); current == nil || !current.Catalog.IsManaged(endpoint) {
				return false
			}
			_, err := r.registry.ByID(context.Background(), endpoint)
			return errors.Is(err, endpoints.ErrNotFound)
		},
		Missed: func(endpoint string, cause error) {
			storeLogger().Warn("some requests are not being kept", zap.String("endpoint", endpoint), zap.Error(cause))
		},
	})
}

// flushKept stores the last kept requests, before a stop.
func (r *runtime) flushKept() {
	ctx, cancel := context.WithTimeout(context.Background(), keptFlushLimit)
	defer cancel()
	r.Keeper.Flush(ctx)
}

// attemptOptions returns the options of a route's attempts. What is delivered stays as long as `keep bodies` says, unless retention does.
func (r *route) attemptOptions() queue.Options {
	options := r.options
	if r.Checks.Keep.Bodies > 0 && (r.Queue == nil || r.Queue.Retention == nil) {
		options.Retention = &r.Checks.Keep.Bodies
	}
	return options
}

// A requestKeeper is the pipeline.Keeper of one request.
type requestKeeper struct {
	running *Running
	route   *route
	outcome *message.Outcome
}

// Body implements pipeline.Keeper.
func (k requestKeeper) Body(m *message.Message) func(string, dedupe.Delivery) string {
	m.Route = k.route.ID()
	o, began := k.outcome, time.Now()
	body := k.running.Keeper.Body(m, o.Arrived, keep.BodyLimits{
		For: k.route.Checks.Keep.Bodies.Time(), MaxSize: k.route.options.MaxSize, Memory: k.route.Checks.BodyMemory,
	})
	if body == nil {
		return nil
	}
	return func(reply string, marks dedupe.Delivery) string {
		if o.Result == message.Refused { // by the site
			body.Discard()
			return ""
		}
		return body.Keep(store.Attempt{At: began, Took: o.AppTook, Status: o.AppStatus, Reply: reply, Error: o.Cause}, marks)
	}
}

// Refused implements pipeline.Keeper.
func (k requestKeeper) Refused(m *message.Message, at time.Time) string {
	m.Route = k.route.ID()
	return k.running.Keeper.Refused(m, k.outcome.Client, at, k.route.Checks.Keep.Refused.Time())
}

// TokenKeys implements pipeline.Keeper. Each hash also has a random key of its own, which is stored beside it, and sealed with
// it under encryption_key. Without that option the embedded store adds the generated key, which lies outside the store.
func (k requestKeeper) TokenKeys() ([][]byte, error) {
	vault := k.running.gateway.config.Vault
	needed := !vault.HasConfiguredKey() && !k.running.Place.Shared()
	generated, err := vault.HashKeys(context.Background(), needed)
	if needed {
		return append(generated, nil), err
	}
	return append([][]byte{nil}, generated...), nil
}
