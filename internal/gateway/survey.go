package gateway

import (
	"context"
	"slices"
	"time"

	"github.com/caddyhookwall/caddy-hookwall/internal/observe"
	"github.com/caddyhookwall/caddy-hookwall/internal/store"
)

// surveyTimeout is below Prometheus's default for a scrape.
const surveyTimeout = 5 * time.Second

// Metrics outlive configurations, each of which has a new registry.
var Metrics = observe.NewMetrics()

// Survey looks up the store, the queues and the keys, for the metrics and for notify.
func (g *Gateway) Survey(ctx context.Context) *observe.Survey {
	s := new(observe.Survey)
	r, err := g.Hold()
	s.Slots = g.slotsByLabel(r)
	if err == nil {
		defer r.Release()
		ctx, cancel := context.WithTimeout(ctx, surveyTimeout)
		defer cancel()
		s.Queues = r.queuesByLabel(ctx)
		s.StoreUp = s.Queues != nil && r.Store.Health(ctx) == nil
		s.Volatile = r.Volatile()
		if losses, err := r.Store.Losses(ctx); err == nil {
			s.Losses = append([]store.Loss{}, losses...)
		}
	}
	s.Now = time.Now()
	return s
}

// Volatile returns why the store earns queued deliveries no 202. It is empty if it does, or if no endpoint queues.
func (r *Running) Volatile() string {
	if !slices.ContainsFunc(r.Catalog.All, func(d *Directive) bool { return d.Queue != nil }) {
		return ""
	}
	return r.Store.Volatile()
}

// queuesByLabel returns the queues that have something to show, or nil if the store cannot be read.
func (r *Running) queuesByLabel(ctx context.Context) map[string][]store.Counts {
	all, err := r.Store.Counts(ctx)
	if err != nil {
		return nil
	}
	queues := map[string][]store.Counts{}
	for _, c := range all {
		if c.Undelivered() > 0 || c.Paused {
			label := r.Catalog.Label(ctx, c.Queue.Endpoint)
			queues[label] = append(queues[label], c)
		}
	}
	return queues
}
