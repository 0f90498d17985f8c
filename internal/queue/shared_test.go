package queue_test

import (
	"context"
	"net/http"
	"sync/atomic"
	"testing"
	"time"

	"github.com/caddyhookwall/caddy-hookwall/internal/queue"
	"github.com/caddyhookwall/caddy-hookwall/internal/store"
)

// roundTrip outlasts an attempt, so that leasing is what limits the drain.
const roundTrip = 100 * time.Millisecond

// A distantStore is like one that processes share: its leases take a round trip, and others may have used up the limits.
type distantStore struct {
	store.Queues
	trips     atomic.Int64
	busyUntil time.Time
}

func (s *distantStore) Lease(ctx context.Context, request store.LeaseRequest) (store.Leased, error) {
	s.trips.Add(1)
	time.Sleep(roundTrip)
	if busy := time.Until(s.busyUntil); busy > 0 {
		return store.Leased{Busy: busy}, nil
	}
	return s.Queues.Lease(ctx, request)
}

func TestSharedBacklogIsLeasedInBatches(t *testing.T) {
	const backlog, concurrency = 160, 16
	inWorld(t, queue.Options{Concurrency: concurrency}, func(t *testing.T, w *world) {
		w.Use(nil)
		w.add(series("a", backlog)...)
		w.serve(after(roundTrip/10, answering(http.StatusOK)))
		distant := &distantStore{Queues: w.faulty}
		shared := queue.New(queue.Config{Store: distant, Reports: w.reports()})
		defer shared.Close()
		shared.Use(w.destinations(orders))
		pass(time.Minute)
		w.locked(func() { expect(t, "attempts at once", w.peak, concurrency) })
		expect(t, "attempts", len(w.takeCalls()), backlog)
		expect(t, "pending", w.pending(), 0)
		expectWithin(t, "round trips", distant.trips.Load(), backlog/concurrency, backlog/4)
	})
}

func TestBusyStoreIsAskedAgainWhenItSays(t *testing.T) {
	inWorld(t, queue.Options{}, func(t *testing.T, w *world) {
		w.Use(nil)
		w.add("a")
		distant := &distantStore{Queues: w.faulty, busyUntil: w.start.Add(time.Minute)}
		shared := queue.New(queue.Config{Store: distant, Reports: w.reports()})
		defer shared.Close()
		shared.Use(w.destinations(orders))
		pass(time.Minute - time.Second)
		expect(t, "round trips", distant.trips.Load(), 1)
		pass(2 * time.Second)
		expect(t, "calls", w.takeCalls(), "[a]")
	})
}

func TestReadyFindsTheJobsOfOthersAndBringsNoneForward(t *testing.T) {
	inWorld(t, queue.Options{}, func(t *testing.T, w *world) {
		w.backOff(down, "a", "b")
		_, err := w.faulty.Update(t.Context(), []store.JobID{w.ids["b"]}, func(job *store.Job) bool {
			job.Due = time.Now()
			return true
		})
		must(t, err)
		for range 10 {
			w.Ready(store.Queue{Endpoint: orders})
			pass(time.Second)
		}
		expect(t, "calls", w.takeCalls(), "[b]")
	})
}
