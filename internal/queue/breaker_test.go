package queue

import (
	"strings"
	"testing"
	"time"

	"github.com/caddyhookwall/caddy-hookwall/internal/store"
)

// A breakerRun drives a breaker over waiting jobs, whose names are letters in order of age.
type breakerRun struct {
	breaker
	now     time.Time
	waiting string
}

// try makes the early attempts that it is time for, and returns their jobs. Those in failing fail.
func (r *breakerRun) try(failing string) (tried string) {
	for {
		why, after, found := r.next(r.now)
		if !found {
			return tried
		}
		i := strings.IndexFunc(r.waiting, func(name rune) bool { return name > rune(after.Message[0]) })
		if i < 0 {
			r.reachedEnd()
			continue
		}
		name := r.waiting[i : i+1]
		tried += name
		r.leased(store.JobID{Message: [16]byte{name[0]}}, r.now.Add(time.Minute))
		if strings.Contains(failing, name) {
			r.failed(why, store.JobID{Message: [16]byte{name[0]}}, true, r.now)
			r.open(r.now.Add(time.Minute))
		} else {
			r.waiting = strings.Replace(r.waiting, name, "", 1)
			r.succeeded(why, r.now)
		}
	}
}

func TestBreaker(t *testing.T) {
	const all = "abcdefghijklmnopqrst"
	wait := func(d time.Duration) func(*breakerRun) { return func(r *breakerRun) { r.now = r.now.Add(d) } }
	succeed := func(why reason) func(*breakerRun) { return func(r *breakerRun) { r.succeeded(why, r.now) } }
	reset := func(r *breakerRun) { r.reset(r.now) }
	type step struct {
		event          func(*breakerRun)
		failing, tried string
	}
	for name, c := range map[string]struct {
		waiting string
		steps   []step
	}{
		"probes go round, and a success drains": {"abc", []step{
			{wait(59 * time.Second), all, ""}, {wait(time.Second), all, "a"}, {wait(time.Minute), all, "b"}, {reset, all, "c"},
			{wait(time.Minute), all, "a"}, {wait(time.Minute), "", "bac"}, {wait(time.Hour), "", ""},
		}},
		"failures in a row end a drain, and the next begins with the rest": {all, []step{
			{succeed(first), all, "abcdefghijklmnop"}, {succeed(due), "", "qrstabcdefghijklmnop"},
		}},
		"failures that are not in a row do not": {all, []step{{succeed(first), strings.Replace(all, "j", "", 1), all}}},
		"a new job's success waits for the cooldown": {"ab", []step{
			{succeed(first), all, "ab"}, {succeed(first), all, ""}, {wait(drainCooldown - 1), all, ""}, {wait(1), all, "ab"},
		}},
		"a retry's success ends it, but only once": {"ab", []step{
			{succeed(first), all, "ab"}, {succeed(due), all, "ab"}, {succeed(due), all, ""},
			{wait(drainCooldown), all, "ab"}, {succeed(due), all, "ab"}, {reset, "b", "ab"},
		}},
	} {
		t.Run(name, func(t *testing.T) {
			r := &breakerRun{now: time.Unix(0, 0), waiting: c.waiting}
			r.open(r.now.Add(time.Minute))
			for i, step := range c.steps {
				step.event(r)
				if tried := r.try(step.failing); tried != step.tried {
					t.Fatalf("step %d tried %q, want %q", i+1, tried, step.tried)
				}
			}
		})
	}
}
