// Package storetest holds the suites that every store must pass: for receipts, queues and managed endpoints.
package storetest

import (
	"crypto/sha256"
	"testing"
	"time"

	"github.com/caddyhookwall/caddy-hookwall/dedupe"
	"github.com/caddyhookwall/caddy-hookwall/internal/store"
)

// A Subject is an empty store under test.
type Subject interface {
	store.Store
	// Now reads the clock that due times go by.
	Now() time.Time
	// Advance moves that clock, and ages what is stored. The suite never looks within a second of an expiry.
	Advance(time.Duration)
	// Expire returns once the delivered and dead jobs that are due have gone.
	Expire()
	// Disturb does what must not change any answer, such as writing or sweeping.
	// If idle, no claim or lease is held and no call is running, so it may restart the
	// store. Otherwise it must be safe for concurrent use.
	Disturb(idle bool)
	// SameShard reports whether a job that goes from one endpoint to the other keeps its receipt. Outside a Cluster all do.
	SameShard(endpoint, other string) bool
}

// Run runs the suite for dedupe.Store. It calls open once for each case.
func Run(t *testing.T, open func(*testing.T) Subject) {
	t.Run("scripts", func(t *testing.T) { runScripts(t, open, "testdata/*.txt") })
	t.Run("model", func(t *testing.T) { runModel(t, open) })
	t.Run("concurrent", func(t *testing.T) { runConcurrent(t, open(t)) })
	t.Run("concurrent once", func(t *testing.T) { runConcurrentOnce(t, open(t)) })
}

var stateNames = map[dedupe.State]string{
	dedupe.New: "new", dedupe.InProgress: "in_progress", dedupe.Changed: "changed",
	dedupe.Duplicate: "duplicate", dedupe.Noted: "noted", dedupe.Replayed: "replayed",
}

var byNames = map[dedupe.By]string{
	dedupe.ByID: "id", dedupe.BySoughtID: "sought_id", dedupe.ByGuard: "guard", dedupe.ByOnce: "once",
}

func key(kind dedupe.Kind, value string) dedupe.Key { return dedupe.NewKey(kind, "orders", value) }

func mark(kind dedupe.Kind, value string, ttl time.Duration) dedupe.Mark {
	return dedupe.Mark{Key: key(kind, value), TTL: ttl}
}

func digest(body string) [sha256.Size]byte { return sha256.Sum256([]byte(body)) }

// claim claims a delivery, and checks the shape of the result. It may be called from any goroutine.
func claim(t *testing.T, receipts dedupe.Store, d dedupe.Delivery) dedupe.Result {
	t.Helper()
	result, err := receipts.Claim(t.Context(), d)
	if err != nil {
		t.Errorf("Claim: %v", err)
	} else if (result.State == dedupe.New) != (result.Claim != nil) {
		t.Errorf("Claim gave %s with the claim %v", stateNames[result.State], result.Claim)
	}
	return result
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Error(err)
	}
}
