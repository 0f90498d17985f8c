package queue_test

import (
	"context"
	"errors"
	"net/http"
	"sync/atomic"
	"testing"
	"time"

	"github.com/caddyhookwall/caddy-hookwall/internal/forward"
	"github.com/caddyhookwall/caddy-hookwall/internal/queue"
	"github.com/caddyhookwall/caddy-hookwall/internal/store"
)

var errWrongKey = errors.New("wrong key")

// troubles have the couriers, or the lookup of a destination, fail while on is set.
var troubles = map[string]func(w *world, on *atomic.Bool, tries *atomic.Int64) queue.Destinations{
	"the courier": func(w *world, on *atomic.Bool, tries *atomic.Int64) queue.Destinations {
		app := w.app
		w.serve(func(ctx context.Context, name string, reply *forward.Recorder) error {
			if on.Load() {
				tries.Add(1)
				return queue.NotNow{Cause: errWrongKey}
			}
			return app(ctx, name, reply)
		})
		return w.destinations(orders)
	},
	"the lookup": func(w *world, on *atomic.Bool, tries *atomic.Int64) queue.Destinations {
		return func(ctx context.Context, q store.Queue) (*queue.Destination, error) {
			if on.Load() {
				tries.Add(1)
				return nil, errWrongKey
			}
			return w.destinations(orders)(ctx, q)
		}
	},
}

func TestNotNowIsPacedReportedAndNotCounted(t *testing.T) {
	for name, trouble := range troubles {
		t.Run(name, func(t *testing.T) {
			inWorld(t, queue.Options{RetryMax: second, RetryFor: minute}, func(t *testing.T, w *world) {
				var on atomic.Bool
				var tries atomic.Int64
				w.serve(down)
				w.Use(trouble(w, &on, &tries))
				pass(0)
				w.add("a")
				on.Store(true)
				pass(10 * time.Minute)
				job := w.get("a")
				expect(t, "state, attempts and history", []any{job.State, job.Attempts, len(job.History)}, "[pending 1 1]")
				// After 1s, 1.25s, 1.75s, 2.75s, 4.75s and 8.75s, and then each 5s.
				expect(t, "tries", tries.Load(), 124)
				w.locked(func() {
					expect(t, "reports", []any{len(w.postponed), w.postponed[0], len(w.reported), w.stranded}, "[124 orders: wrong key 1 []]")
				})
				on.Store(false)
				pass(time.Minute)
				expect(t, "state within retry_for", w.get("a").State, store.Pending)
				pass(5 * time.Second)
				expect(t, "state after it", w.get("a").State, store.Dead)
			})
		})
	}
}

func TestWakeAndUseEndTheWaitAfterNotNow(t *testing.T) {
	for name, trouble := range troubles {
		for how, end := range map[string]func(*world){
			"Wake": func(w *world) { w.Wake(store.Queue{Endpoint: orders}) },
			"Use":  func(w *world) { w.Use(w.destinations(orders)) },
		} {
			t.Run(name+" "+how, func(t *testing.T) {
				inWorld(t, queue.Options{}, func(t *testing.T, w *world) {
					var on atomic.Bool
					on.Store(true)
					w.serve(answering(http.StatusOK))
					w.Use(trouble(w, &on, new(atomic.Int64)))
					w.add(series("a", 20)...)
					pass(time.Minute)
					on.Store(false)
					end(w)
					pass(0)
					expect(t, "pending, attempts and workers", []any{w.pending(), w.get("a000").Attempts, workers()}, "[0 1 0]")
				})
			})
		}
	}
}

func TestCloseEndsTheWaitAfterNotNow(t *testing.T) {
	inWorld(t, queue.Options{}, func(t *testing.T, w *world) {
		w.Use(func(context.Context, store.Queue) (*queue.Destination, error) { return nil, errWrongKey })
		w.add("a")
		w.Close()
		expect(t, "the time to close, and workers", []any{time.Since(w.start), workers()}, "[0s 0]")
	})
}
