package hookwall

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp"

	"github.com/caddyhookwall/caddy-hookwall/internal/queue"
)

const (
	maxConcurrency = 10_000
	// maxQueueTime keeps sums of times far from overflowing.
	maxQueueTime = 10 * 365 * 24 * time.Hour
)

// Queue makes an endpoint answer the sender as soon as a delivery is on disk,
// and offer it to the application until that answers 2xx. Its limits are per endpoint.
type Queue struct {
	// Wait is how long the sender is kept waiting for the application's 2xx,
	// which it then gets in place of 202. Default: 0.
	Wait caddy.Duration `json:"wait,omitempty"`

	// Concurrency is how many attempts may run at once. Default: 8.
	Concurrency int `json:"concurrency,omitempty"`

	// Rate is how many attempts may start in a minute, evenly spaced. Default: no limit.
	Rate int `json:"rate,omitempty"`

	// RetryMin is the delay after the first failure. It doubles with each one. Default: 1s.
	RetryMin caddy.Duration `json:"retry_min,omitempty"`

	// RetryMax is the longest delay, unless the application's Retry-After asks for more. Default: 1h.
	RetryMax caddy.Duration `json:"retry_max,omitempty"`

	// RetryFor is how long after its first failure a delivery becomes a dead letter. Default: 72h.
	RetryFor caddy.Duration `json:"retry_for,omitempty"`

	// Retention is how long a delivered request is kept, to be looked at or
	// replayed. 0 keeps none. Dead letters stay at least 30 days. Default: 7d, or 1h in Valkey.
	Retention *caddy.Duration `json:"retention,omitempty"`

	// MaxSize is how many bytes of requests are kept. Delivered ones make way;
	// if pending and dead ones fill it, senders get 503. Default: 10 GiB.
	MaxSize int64 `json:"max_size,omitempty"`

	// DeliverRaw is the handler that gets the deliveries, and then nothing else
	// of the site applies. Default: the site's own routes.
	DeliverRaw json.RawMessage `json:"deliver,omitempty" caddy:"namespace=http.handlers inline_key=handler"`
}

// policy returns nil if there is no Queue.
func (q *Queue) policy(problems *mistakes) *queue.Policy {
	if q == nil {
		return nil
	}
	p := queue.Policy{
		Wait: time.Duration(q.Wait), Concurrency: q.Concurrency, Rate: q.Rate, MaxSize: q.MaxSize,
		RetryMin: time.Duration(q.RetryMin), RetryMax: time.Duration(q.RetryMax), RetryFor: time.Duration(q.RetryFor),
		Retention: time.Duration(switchable(problems, "retention", q.Retention)),
	}.WithDefaults()
	problems.noteIf(min(p.Wait, p.RetryMin, p.RetryMax, p.RetryFor) < 0 || min(p.Concurrency, p.Rate) < 0 || p.MaxSize < 0,
		"the queue's options cannot be negative")
	problems.noteIf(max(p.Wait, p.RetryMax, p.RetryFor, p.Retention) > maxQueueTime, "the queue's times cannot pass ten years")
	problems.noteIf(p.RetryMin > p.RetryMax, "retry_min cannot be longer than retry_max")
	problems.noteIf(p.Concurrency > maxConcurrency, fmt.Sprintf("concurrency cannot pass %d", maxConcurrency))
	return &p
}

// orDefaultPolicy lets an endpoint work off its deliveries from before `queue` was removed.
func (a *App) orDefaultPolicy(p *queue.Policy) queue.Policy {
	return *cmp.Or(p, new(a.defaultPolicy()))
}

func (a *App) defaultPolicy() queue.Policy {
	if a.place.Valkey != nil {
		return queue.Policy{Retention: valkeyRetention}.WithDefaults()
	}
	return queue.Policy{}.WithDefaults()
}

// deliverHandler returns nil if deliveries take the site's own routes.
func (q *Queue) deliverHandler(ctx caddy.Context) (*caddyhttp.Subroute, error) {
	if q == nil || q.DeliverRaw == nil {
		return nil, nil
	}
	handler, err := loadHandler(ctx, q.DeliverRaw)
	if err != nil {
		return nil, fmt.Errorf("deliver: %w", err)
	}
	return handler, nil
}

// loadHandler puts the handler into a subroute, where a gate can stand before it.
func loadHandler(ctx caddy.Context, raw json.RawMessage) (*caddyhttp.Subroute, error) {
	module, err := ctx.LoadModule(&struct {
		Raw json.RawMessage `caddy:"namespace=http.handlers inline_key=handler"`
	}{raw}, "Raw")
	if err != nil {
		return nil, err
	}
	handler, ok := module.(caddyhttp.MiddlewareHandler)
	if !ok {
		return nil, errors.New("the module is not an HTTP handler")
	}
	routes := &caddyhttp.Subroute{Routes: caddyhttp.RouteList{{Handlers: []caddyhttp.MiddlewareHandler{handler}}}}
	return routes, routes.Provision(ctx)
}
