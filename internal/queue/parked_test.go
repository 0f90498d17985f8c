package queue_test

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/caddyhookwall/caddy-hookwall/internal/queue"
	"github.com/caddyhookwall/caddy-hookwall/internal/seal"
	"github.com/caddyhookwall/caddy-hookwall/internal/store"
)

// useKeys changes the keys as a reload does.
func (w *world) useKeys(secrets ...string) {
	w.useKeysElsewhere(secrets...)
	w.Unpark()
	pass(0)
}

// useKeysElsewhere leaves the parked jobs alone, as when another instance has their key.
func (w *world) useKeysElsewhere(secrets ...string) {
	var err error
	w.keys, err = seal.NewKeys(secrets...)
	must(w.t, err)
	w.sealed.UseKeys(w.keys)
}

// addWithLostKey leaves jobs in the queue that need the key "old", which is not in force.
func (w *world) addWithLostKey(names ...string) {
	w.useKeys("old")
	w.pause(true)
	w.add(names...)
	w.useKeys("new")
	w.pause(false)
}

func TestJobsWithoutTheirKeyWaitAndHoldUpNoOther(t *testing.T) {
	inWorld(t, queue.Options{RetryFor: minute, Rate: 60}, func(t *testing.T, w *world) {
		w.addWithLostKey(series("old", 20)...)
		w.add("new")
		pass(3 * time.Second)
		expect(t, "calls", w.takeCalls(), "[new]")
		pass(6 * time.Hour)
		w.locked(func() {
			// The wait doubles 12 times, and is then an hour.
			expectWithin(t, "reports", len(w.postponed), 12, 24)
			expect(t, w.postponed[0], strings.HasSuffix(w.postponed[0], "not in encryption_key: add that key after the first"), true)
		})
		expect(t, "pending and calls", []any{w.pending(), w.takeCalls()}, "[20 []]")

		w.close()
		w.open()
		w.useKeys("new", "old")
		pass(21 * time.Second)
		expect(t, "calls", w.takeCalls(), series("old", 20))
		expect(t, "attempts and workers", []any{w.get("old000").Attempts, workers()}, "[1 0]")
	})
}

func TestAParkedJobComesDueByItself(t *testing.T) {
	inWorld(t, queue.Options{}, func(t *testing.T, w *world) {
		w.addWithLostKey("a")
		pass(24 * time.Hour)
		w.useKeysElsewhere("old")
		pass(time.Hour)
		expect(t, "state", w.get("a").State, store.Delivered)
	})
}

func TestAParkedJobKeepsItsRetryFor(t *testing.T) {
	inWorld(t, queue.Options{RetryMax: second, RetryFor: minute}, func(t *testing.T, w *world) {
		w.useKeys("old")
		w.serve(answering(http.StatusInternalServerError))
		w.add("a")
		pass(20 * time.Second)
		w.useKeys()
		w.takeCalls()
		pass(100 * time.Minute)
		expect(t, "calls", w.takeCalls(), "[]")
		w.useKeys("old")
		pass(37 * time.Second)
		expect(t, "state within retry_for", w.get("a").State, store.Pending)
		pass(5 * time.Second)
		expect(t, "state after it", w.get("a").State, store.Dead)
	})
}

func TestAMessageWithABrokenSealIsADeadLetter(t *testing.T) {
	inWorld(t, queue.Options{}, func(t *testing.T, w *world) {
		w.useKeys("key")
		w.add("a")
		// Another job's message has a good checksum and the right key.
		job, stolen, err := w.faulty.Get(t.Context(), w.ids["a"])
		must(t, err)
		job = store.Job{ID: store.JobID{Message: [16]byte{15: 1}}, Endpoint: orders, State: store.Pending, Size: job.Size, SealedWith: job.SealedWith}
		must(t, w.faulty.Add(t.Context(), store.Addition{Message: stolen, Jobs: []store.NewJob{{Job: job, MaxSize: 1 << 20}}}))
		w.add("b")
		job, _, err = w.Get(t.Context(), job.ID)
		expect(t, "state, calls and the mark", []any{job.State, w.takeCalls(), job.History[0].Damaged}, "[dead [a b] true]")
		expect(t, "the cause in the history", job.History[0].Error, err)
	})
}
