package queue_test

import (
	"context"
	"testing"
	"time"

	"github.com/caddyhookwall/caddy-hookwall/internal/queue"
	"github.com/caddyhookwall/caddy-hookwall/internal/spool"
	"github.com/caddyhookwall/caddy-hookwall/internal/store"
)

// countAsLarge has each attempt take all the memory that there is.
func (w *world) countAsLarge() *spool.Spool {
	bodies := spool.New("", nil)
	w.admit = func(ctx context.Context, _ int64) (*spool.Body, error) { return bodies.Admit(ctx, 1<<20, 1<<20) }
	w.close()
	w.open()
	return bodies
}

func TestAttemptsWaitForMemory(t *testing.T) {
	inWorld(t, queue.Options{}, func(t *testing.T, w *world) {
		w.countAsLarge()
		w.serve(after(time.Second, answering(200)))
		w.add(series("a", 5)...)
		pass(time.Minute)
		expect(t, "pending", w.pending(), 0)
		w.locked(func() { expect(t, "attempts at once", w.peak, 1) })
	})
}

func TestAStopWhileWaitingForMemoryIsNoAttempt(t *testing.T) {
	inWorld(t, queue.Options{}, func(t *testing.T, w *world) {
		all, err := w.countAsLarge().Admit(t.Context(), 1<<20, 1<<20)
		must(t, err)
		defer all.Close()
		w.add("a")
		pass(time.Hour)
		w.close()
		expect(t, "calls", len(w.takeCalls()), 0)
		expect(t, "store failures", w.storeFailures, 0)
		w.admit = nil
		w.open()
		expect(t, "state", w.get("a").State, store.Delivered)
		expect(t, "attempts", w.get("a").Attempts, 1)
	})
}
