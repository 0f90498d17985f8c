package valkey

import (
	"slices"
	"testing"
	"time"

	"github.com/caddyhookwall/caddy-hookwall/dedupe"
	"github.com/caddyhookwall/caddy-hookwall/internal/store"
	"github.com/caddyhookwall/caddy-hookwall/internal/store/valkey/valkeytest"
)

func (f *fixture) update(id store.JobID, change func(*store.Job)) {
	f.t.Helper()
	_, err := f.Update(f.t.Context(), []store.JobID{id}, func(job *store.Job) bool {
		change(job)
		return true
	})
	must(f.t, err)
}

func toBilling(job *store.Job) { job.Endpoint = "billing" }

func (f *fixture) expectEndpoints(want ...string) {
	f.t.Helper()
	var got []string
	for _, job := range f.jobs() {
		got = append(got, job.Endpoint)
	}
	if !slices.Equal(slices.Sorted(slices.Values(got)), want) {
		f.t.Fatalf("the jobs are of %q, want %q", got, want)
	}
}

func TestMoveBetweenShards(t *testing.T) {
	t.Parallel()
	nodes := valkeytest.StartCluster(t)
	start := func(t *testing.T) (*fixture, store.JobID) {
		f := newFixture(t, Config{URL: nodes[0].URL()})
		id, err := f.add(f.expect("1", dedupe.New), 0)
		must(t, err)
		return f, id
	}
	// copyOnly takes a move's first two steps, and returns the third.
	copyOnly := func(f *fixture, id store.JobID, from, to string) *edit {
		rows, _, err := f.read(t.Context(), shardOf(from), []store.JobID{id}, 0)
		must(f.t, err)
		job, err := rows[0].decode()
		must(f.t, err)
		job.Endpoint = to
		must(f.t, f.copyJob(t.Context(), "", &edit{row: rows[0], job: job}, markArgs(new(delivery("1")))))
		return &edit{row: rows[0], job: &store.Job{State: moved}}
	}

	t.Run("a kill leaves both, and a second run ends it", func(t *testing.T) {
		f, id := start(t)
		copyOnly(f, id, "orders", "billing")
		f.expectEndpoints("billing", "orders")
		f.update(id, toBilling)
		f.expectEndpoints("billing")
		f.expect("1", dedupe.Duplicate)
		f.update(id, func(job *store.Job) { job.State = store.Dropped })
		f.expect("1", dedupe.New)
	})
	t.Run("opposite moves leave the job", func(t *testing.T) {
		f, id := start(t)
		there := copyOnly(f, id, "orders", "billing")
		back := copyOnly(f, id, "billing", "orders")
		must(t, f.replace(t.Context(), "", false, back))
		must(t, f.replace(t.Context(), "", false, there))
		f.expectEndpoints("orders")
	})
	t.Run("a receipt that is held too late is let go", func(t *testing.T) {
		f, id := start(t)
		f.update(id, func(job *store.Job) { job.Endpoint, job.State, job.Due = "billing", store.Dead, f.Now().Add(time.Hour) })
		late := receipt{job: id, shard: shardOf("orders"), marks: markArgs(new(delivery("1")))}
		must(t, f.follow(t.Context(), late, shardOf("billing"), store.Pending))
		f.expect("1", dedupe.New)
	})
	t.Run("another instance's attempt finds the job gone", func(t *testing.T) {
		f, id := start(t)
		other := f.another()
		other.expectLease(limits{}, "leased")
		f.update(id, toBilling)
		if other.settle(id, store.Dead) {
			t.Error("its result counted")
		}
		leased, err := f.Lease(t.Context(), store.LeaseRequest{Queue: store.Queue{Endpoint: "billing"}, Limit: 1})
		if err != nil || len(leased.Jobs) != 1 {
			t.Errorf("got %+v, error %v", leased, err)
		}
	})
}
