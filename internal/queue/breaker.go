package queue

import (
	"net/http"
	"slices"
	"time"

	"github.com/caddyhookwall/caddy-hookwall/internal/store"
)

const (
	// These are the times from a failure to a probe, unless RetryMin is longer.
	probeWhenDown     = time.Minute
	probeWhenRefusing = 5 * time.Minute
	// maxDrainFailures is how many failures in a row end a drain.
	maxDrainFailures = 16
	// drainCooldown is the time from a failure in a drain to the next drain.
	drainCooldown = 5 * time.Minute
)

// A reason is why an attempt is made. All but first are retries.
type reason int

const (
	first reason = iota // the job is new
	due                 // its due time has come
	probe               // it is early, to see whether the destination has recovered
	drain               // it is early, because the destination has
)

// A breaker is one queue's circuit breaker. It decides which waiting jobs are
// tried before their due time, and never holds back one that is new or due.
//
// A failure opens it, and while it is open single jobs are tried as probes. A
// success closes it and starts a drain, which tries every waiting job. A drain
// that meets failures delays the next, so that jobs which always fail are not hammered.
//
// It has no clock and no lock: the dispatcher calls it, with the time.
type breaker struct {
	probeAt time.Time   // zero while it is closed
	probed  store.JobID // probes go round, so that one bad job cannot hide a recovery

	drainWanted, draining bool
	drained               store.JobID // how far the running drain has come
	failures              int         // of the running drain, in a row
	// A drain begins after the newest job that any has reached, and then wraps
	// round, so that old jobs which always fail cannot hide a new backlog.
	newestDrained, beganAfter store.JobID
	wraps                     bool

	// No drain starts before cooldownEnd. A retry's success ends the cooldown,
	// but not again before nextShortcut, since a flaky destination has many such.
	cooldownEnd, nextShortcut time.Time
}

// open opens the breaker, or postpones its probe.
func (b *breaker) open(probeAt time.Time) { b.probeAt = probeAt }

// reset asks for a probe at once, whose success starts a drain at once.
func (b *breaker) reset(now time.Time) {
	b.probeAt, b.cooldownEnd, b.nextShortcut = now, time.Time{}, time.Time{}
}

// succeeded notes a success.
func (b *breaker) succeeded(why reason, now time.Time) {
	if why == drain {
		b.failures = 0
		return
	}
	if b.draining || b.probeAt.IsZero() && !b.drainWanted {
		return
	}
	b.probeAt, b.drainWanted = time.Time{}, true
	if why != first && now.Before(b.cooldownEnd) && !now.Before(b.nextShortcut) {
		b.cooldownEnd, b.nextShortcut = now, now.Add(drainCooldown)
	}
}

// failed notes a failure as its attempt ends. The dispatcher calls open later, once the job can be leased again.
func (b *breaker) failed(why reason, job store.JobID, isDown bool, now time.Time) {
	if why != drain {
		return
	}
	b.cooldownEnd = now.Add(drainCooldown)
	// A job's first refusal in a drain may be its own fault, and says nothing of the jobs behind it.
	if isDown || job.Compare(b.beganAfter) <= 0 {
		b.failures++
	}
	if b.draining && b.failures >= maxDrainFailures {
		b.draining, b.probeAt = false, now.Add(probeWhenDown)
	}
}

// next returns the reason for an early attempt, if it is time for one, and after which job to lease.
func (b *breaker) next(now time.Time) (why reason, after store.JobID, ok bool) {
	if b.drainWanted && !now.Before(b.cooldownEnd) {
		b.drainWanted, b.draining, b.failures = false, true, 0
		b.drained, b.beganAfter, b.wraps = b.newestDrained, b.newestDrained, b.newestDrained != store.JobID{}
	}
	if b.draining {
		return drain, b.drained, true
	}
	return probe, b.probed, hasCome(b.probeAt, now)
}

// nextAt returns when next will have an attempt, given that it has none, or zero for never.
func (b *breaker) nextAt() time.Time {
	if b.drainWanted {
		return earliest(b.probeAt, b.cooldownEnd)
	}
	return b.probeAt
}

// leased notes the last job that a lease for next has found. If that is a probe, the following one is at nextProbe.
func (b *breaker) leased(last store.JobID, nextProbe time.Time) {
	if !b.draining {
		b.probed, b.probeAt = last, nextProbe
		return
	}
	b.drained = last
	if last.Compare(b.newestDrained) > 0 {
		b.newestDrained = last
	}
}

// reachedEnd notes that a lease for next has found no job.
func (b *breaker) reachedEnd() {
	switch {
	case b.draining:
		b.draining, b.drained, b.wraps = b.wraps, store.JobID{}, false
	case b.probed != store.JobID{}:
		b.probed = store.JobID{}
	default:
		b.probeAt = time.Time{}
	}
}

// probeDelay returns the time from the last failure in a job's history to a
// probe. The first refusal after an outage may be the job's own fault, so it takes two to slow the probes down.
func (o Options) probeDelay(history []store.Attempt) time.Duration {
	if slices.ContainsFunc(history[max(0, len(history)-2):], looksDown) {
		return max(probeWhenDown, o.RetryMin.Time())
	}
	return max(probeWhenRefusing, o.RetryMin.Time())
}

// looksDown reports whether an attempt got no answer, or a proxy's in place of one.
func looksDown(a store.Attempt) bool {
	return a.Status == 0 || http.StatusBadGateway <= a.Status && a.Status <= http.StatusGatewayTimeout
}
