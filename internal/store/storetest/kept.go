package storetest

import (
	"errors"
	"testing"
	"time"

	"github.com/caddyhookwall/caddy-hookwall/dedupe"
	"github.com/caddyhookwall/caddy-hookwall/internal/store"
)

func expectListed(t *testing.T, subject Subject, filter store.Filter, want ...store.Job) {
	t.Helper()
	got, err := subject.List(t.Context(), filter, 10)
	check(t, err)
	if show(got...) != show(want...) {
		t.Errorf("%+v lists\n%swant\n%s", filter, show(got...), show(want...))
	}
}

// runRefused checks that kept refused requests are bounded by themselves, and are seen only by those who ask for them.
func runRefused(t *testing.T, subject Subject) {
	now := subject.Now().Round(0)
	const size, room = 100, 2 * (100 + store.RefusedOverhead)
	var kept []store.Job
	for n := range 3 {
		job := store.Job{
			ID: store.JobID{Message: nthID(now, n), Destination: store.Refused}, Endpoint: "orders", Size: size,
			State: store.Delivered, Due: now.Add(time.Hour), Source: "\x00\xff",
		}
		err := subject.Add(t.Context(), additionOf(store.NewJob{Job: job, MaxSize: room}))
		if _, full := errors.AsType[store.FullError](err); full != (n == 2) || !full && err != nil {
			t.Fatalf("adding refused request %d: %v", n, err)
		} else if !full {
			kept = append(kept, job)
		}
	}
	delivery := store.Job{ID: store.JobID{Message: nthID(now, 9)}, Endpoint: "orders", Size: size, State: store.Delivered, Due: now.Add(3 * time.Hour)}
	check(t, subject.Add(t.Context(), additionOf(store.NewJob{Job: delivery, MaxSize: size})))
	subject.Disturb(true)
	for _, endpoint := range []string{"", "orders"} {
		expectListed(t, subject, store.Filter{Endpoint: endpoint}, delivery)
		expectListed(t, subject, store.Filter{Endpoint: endpoint, State: store.Delivered}, delivery)
		expectListed(t, subject, store.Filter{Endpoint: endpoint, Scope: store.OnlyRefused}, kept...)
		expectListed(t, subject, store.Filter{Endpoint: endpoint, Scope: store.OnlyRefused, After: kept[0].ID}, kept[1])
		expectListed(t, subject, store.Filter{Endpoint: endpoint, Scope: store.Everything, State: store.Delivered}, kept[0], kept[1], delivery)
	}
	if counts := sortedCounts(t, subject); len(counts) != 1 || counts[0].Delivered != 1 || counts[0].DeliveredBytes != size {
		t.Errorf("the counts are %+v, want the delivery's alone", counts)
	}
	for _, pick := range []store.Pick{store.New, store.Due, store.Early} {
		if leased, err := subject.Lease(t.Context(), store.LeaseRequest{Queue: kept[0].Queue(), Pick: pick, Limit: 1}); len(leased.Jobs) > 0 || err != nil {
			t.Errorf("a refused request was leased, or the lease failed: %v", err)
		}
	}
	subject.Advance(2 * time.Hour)
	subject.Expire()
	expectListed(t, subject, store.Filter{Scope: store.Everything}, delivery)
}

// runFailed checks that failed jobs take no pending job's room, go after the delivered ones, and can be replaced.
func runFailed(t *testing.T, subject Subject) {
	now := subject.Now().Round(0)
	const size, room = 100, 300
	add := func(n int, state store.State, held dedupe.Claim) store.Job {
		job := store.Job{ID: store.JobID{Message: nthID(now, n)}, Endpoint: "orders", Size: size, State: state}
		if state != store.Pending {
			job.Due, job.Marks = now.Add(time.Hour), []byte{0, 1}
		}
		check(t, subject.Add(t.Context(), additionOf(store.NewJob{Job: job, MaxSize: room, Claim: held})))
		return job
	}
	first, second := add(1, store.Failed, nil), add(2, store.Failed, nil)
	add(3, store.Delivered, nil)
	pending := add(4, store.Pending, nil)
	subject.Disturb(true)
	expectListed(t, subject, store.Filter{}, first, second, pending)
	expectListed(t, subject, store.Filter{Endpoint: "orders", State: store.Failed}, first, second)
	if c := sortedCounts(t, subject)[0]; c.Failed != 2 || c.Dead+c.Delivered != 0 || c.Bytes != size || c.DeliveredBytes != 2*size {
		t.Errorf("the counts are %+v", c)
	}
	marks := dedupe.Delivery{ID: mark(dedupe.IDKind, "a", time.Hour), Body: digest("a")}
	second = add(2, store.Pending, claim(t, subject, marks).Claim)
	expectListed(t, subject, store.Filter{}, first, second, pending)
	if found := claim(t, subject, marks); found.State != dedupe.Duplicate {
		t.Errorf("the replaced job's marks are %s", stateNames[found.State])
	}
	last := add(5, store.Pending, nil)
	expectListed(t, subject, store.Filter{}, second, pending, last)
}
