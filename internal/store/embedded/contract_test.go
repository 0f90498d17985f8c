package embedded

import (
	"crypto/sha256"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/caddyhookwall/caddy-hookwall/dedupe"
	"github.com/caddyhookwall/caddy-hookwall/internal/store"
	"github.com/caddyhookwall/caddy-hookwall/internal/store/storetest"
)

var epoch = time.Unix(1_800_000_000, 0)

// fixture is a store with its own directory and clock.
type fixture struct {
	*Store
	t       testing.TB
	dir     string
	elapsed atomic.Int64
	disturb func(f *fixture, idle bool)

	reportsMu sync.Mutex
	health    []error
	losses    []string
	progress  []progress
}

// progress is one report of an upgrade.
type progress struct {
	jobs int64
	done bool
}

func newFixture(t testing.TB) *fixture {
	f := &fixture{t: t, dir: t.TempDir()}
	f.open()
	t.Cleanup(func() {
		f.close()
		if losses := f.takeLosses(); len(losses) > 0 {
			t.Errorf("the test has not expected the losses %q", losses)
		}
	})
	return f
}

// takeLosses returns those that were reported since the last call.
func (f *fixture) takeLosses() (causes []string) {
	f.reportsMu.Lock()
	defer f.reportsMu.Unlock()
	causes, f.losses = f.losses, nil
	return causes
}

// expectLoss checks that one loss was reported, which has each of the texts.
func (f *fixture) expectLoss(texts ...string) {
	f.t.Helper()
	losses := f.takeLosses()
	if len(losses) != 1 || slices.ContainsFunc(texts, func(text string) bool { return !strings.Contains(losses[0], text) }) {
		f.t.Fatalf("the losses are %q, want one with %q", losses, texts)
	}
}

func (f *fixture) now() time.Time           { return epoch.Add(time.Duration(f.elapsed.Load())) }
func (f *fixture) Advance(by time.Duration) { f.elapsed.Add(int64(by)) }
func (f *fixture) Disturb(idle bool)        { f.disturb(f, idle) }

func (f *fixture) open() {
	f.t.Helper()
	var err error
	f.Store, err = Open(f.dir, f.options())
	must(f.t, err)
	must(f.t, f.awaitLoad(f.t.Context()))
}

func (f *fixture) options() Options {
	return Options{Now: f.now, Reports: store.Reports{
		Health: func(failure error) {
			f.reportsMu.Lock()
			defer f.reportsMu.Unlock()
			f.health = append(f.health, failure)
		},
		Lost: func(loss store.Loss) {
			f.reportsMu.Lock()
			defer f.reportsMu.Unlock()
			f.losses = append(f.losses, loss.Cause)
		},
		Upgrade: func(jobs int64, done bool) {
			f.reportsMu.Lock()
			defer f.reportsMu.Unlock()
			f.progress = append(f.progress, progress{jobs, done})
		},
	}}
}

func (f *fixture) close() {
	if s := f.Store; s != nil {
		f.Store = nil
		must(f.t, s.Close())
	}
}

func (f *fixture) reopen() {
	f.close()
	f.open()
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// delivery is the nth of an endless series, each with an id and a body guard.
func delivery(n int, ttl time.Duration) dedupe.Delivery {
	name := strconv.Itoa(n)
	return dedupe.Delivery{
		ID:    dedupe.Mark{Key: dedupe.NewKey(dedupe.IDKind, "orders", name), TTL: ttl},
		Guard: dedupe.Mark{Key: dedupe.NewKey(dedupe.GuardKind, "orders", name), TTL: ttl},
		Body:  sha256.Sum256([]byte(name)),
	}
}

func (f *fixture) expect(d dedupe.Delivery, want dedupe.State) dedupe.Claim {
	result, err := f.Claim(f.t.Context(), d)
	if err != nil || result.State != want {
		f.t.Helper()
		f.t.Fatalf("got state %d and error %v, want state %d", result.State, err, want)
	}
	return result.Claim
}

func (f *fixture) keep(d dedupe.Delivery) {
	if err := f.expect(d, dedupe.New).Keep(f.t.Context(), nil); err != nil {
		f.t.Fatal(err)
	}
}

func (f *fixture) fill(from, to int, ttl time.Duration) {
	for n := from; n < to; n++ {
		f.keep(delivery(n, ttl))
	}
	must(f.t, f.Flush())
}

// disturbances are what may happen to a store between the steps of a script.
var disturbances = map[string]func(f *fixture, idle bool){
	"undisturbed": func(*fixture, bool) {},
	"flushed":     func(f *fixture, _ bool) { f.report(f.Flush()) },
	"swept": func(f *fixture, _ bool) {
		f.report(f.Flush())
		f.report(f.sweep())
	},
	"reopened": func(f *fixture, idle bool) {
		f.report(f.sweep())
		if idle {
			f.reopen()
		}
	},
}

func (f *fixture) report(err error) {
	if err != nil {
		f.t.Error(err)
	}
}

func disturbedFixture(t *testing.T, disturbance string) *fixture {
	f := newFixture(t)
	f.disturb = disturbances[disturbance]
	return f
}

func TestContract(t *testing.T) {
	for name := range disturbances {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			storetest.Run(t, func(t *testing.T) storetest.Subject { return disturbedFixture(t, name) })
		})
	}
}

func TestEndpointsContract(t *testing.T) {
	storetest.RunEndpoints(t, func(t *testing.T) storetest.Subject {
		f := newFixture(t)
		f.disturb = func(f *fixture, _ bool) { f.reopen() }
		return f
	})
}

func TestMemosContract(t *testing.T) {
	storetest.RunMemos(t, func(t *testing.T) storetest.Subject {
		f := newFixture(t)
		f.disturb = func(f *fixture, _ bool) { f.reopen() }
		return f
	})
}
