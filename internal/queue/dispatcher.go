package queue

import (
	"errors"
	"time"
)

const (
	// relapse is how many attempts in a row must look like an outage to end a hurry.
	relapse = 16
	// maxUnsettled is how many ended attempts may wait for the store. It bounds
	// the deliveries that a crash repeats, beyond those under way.
	maxUnsettled = 128
	// lapAfterRefusal is how long an application that refuses deliveries goes untried at most.
	lapAfterRefusal = 5 * time.Minute
	// rateSlack lets a rate make up for timers that fire late.
	rateSlack = 10 * time.Millisecond
)

// A dispatcher starts one endpoint's attempts. Its fields belong to its
// goroutine, but for reconsider and ready, which Queue.mu guards.
type dispatcher struct {
	*Queue
	endpoint   string
	woken      chan struct{}
	reconsider bool
	ended      chan outcome
	settled    chan *Delivery
	// ready says that a Shared store has a delivery to lease.
	ready  bool
	target *Target

	// Of the running attempts, repeating are not a delivery's first.
	running, repeating, leased int
	rateAt                     time.Time // no attempt starts before it
	turns                      turns

	// What the lanes may hold, which spares asking the store.
	hasFresh bool
	dueAt    time.Time // zero for never

	// Failing deliveries must hold back no new one. From a failure until a
	// repeat succeeds, repeats get half of the concurrency. After a failed
	// repeat, new deliveries go first: once, and for as long as it took.
	failing, freshFirst bool
	freshUntil          time.Time

	// Any success starts a pass through the waiting deliveries, and a suspect's
	// one through the suspects.
	waiting, suspects pass
	outages           int

	// Probes go round the Waiting lane, so that one bad delivery cannot hide a
	// recovery, and begin another lap if this one has met an outage.
	probeAt    time.Time // zero for never
	probed     ID
	anotherLap bool
	// A refusal may be the delivery's own fault, so the lap after one waits until lapAt.
	lapAt time.Time // zero for never
}

// A pass hurries the deliveries of a lane, oldest first.
type pass struct {
	// wanted says that the lane may have gained one since the last pass began.
	wanted, running bool
	reached         ID
}

func (p *pass) begin() {
	if p.wanted && !p.running {
		*p = pass{running: true}
	}
}

type outcome struct {
	*Attempt // nil if none was made
	why      reason
	suspect  bool
}

// wake tells an endpoint of new deliveries, or with reconsider that anything may have changed.
func (q *Queue) wake(endpoint string, reconsider bool) {
	q.tell(endpoint, func(d *dispatcher) { d.reconsider = d.reconsider || reconsider })
}

func (q *Queue) tell(endpoint string, news func(*dispatcher)) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.closing.Err() != nil {
		return
	}
	d := q.dispatchers[endpoint]
	if d == nil {
		d = &dispatcher{
			Queue: q, endpoint: endpoint, reconsider: true,
			woken: make(chan struct{}, 1), ended: make(chan outcome), settled: make(chan *Delivery),
			turns: turns{granted: make(chan places)},
		}
		q.dispatchers[endpoint] = d
		q.workers.Go(d.run)
	}
	news(d)
	d.signal()
}

// nudge has every dispatcher see whether it still has a target, and work.
func (q *Queue) nudge() {
	q.mu.Lock()
	defer q.mu.Unlock()
	for _, d := range q.dispatchers {
		d.signal()
	}
}

func (d *dispatcher) signal() {
	select {
	case d.woken <- struct{}{}:
	default:
	}
}

func (d *dispatcher) run() {
	timer := time.NewTimer(0)
	timer.Stop()
	for closing := d.closing.Done(); ; {
		select {
		case <-d.woken:
			d.noteWake()
		case o := <-d.ended:
			d.noteOutcome(o)
		case delivery := <-d.settled:
			d.noteSettled(delivery)
		case d.turns.unused = <-d.turns.granted:
			d.turns.inLine = false
		case <-timer.C:
		case <-closing:
			closing = nil
		}
		d.catchUp()
		if next := d.startAttempts(); !next.IsZero() {
			timer.Reset(time.Until(next))
		} else if timer.Stop(); d.leased == 0 && !d.turns.inLine && d.retire() {
			return
		}
	}
}

func (d *dispatcher) retire() bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	if len(d.woken) > 0 {
		return false
	}
	delete(d.dispatchers, d.endpoint)
	return true
}

func (d *dispatcher) noteWake() {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.hasFresh = true; d.reconsider {
		now := time.Now()
		d.reconsider, d.waiting.wanted, d.suspects.wanted = false, true, true
		d.dueAt, d.probeAt, d.anotherLap = now, now, true
	}
	if d.ready {
		d.ready, d.dueAt = false, time.Now()
	}
	d.doubtDue()
}

// doubtDue has an idle dispatcher ask again when it is needed, since the
// delivery that it waits for may be gone.
func (d *dispatcher) doubtDue() {
	if d.leased == 0 && !d.dueAt.IsZero() {
		d.dueAt = time.Now()
	}
}

func (d *dispatcher) noteOutcome(o outcome) {
	d.turns.endAttempt()
	if d.running--; o.why != first {
		d.repeating--
	}
	if o.Attempt == nil {
		return
	}
	if d.freshFirst = o.why != first && !o.Succeeded(); d.freshFirst {
		d.freshUntil = time.Now().Add(o.Took)
	}
	d.failing = !o.Succeeded() || d.failing && o.why == first
	if d.turns.answered = !o.looksLikeOutage(); d.turns.answered {
		d.outages = 0
	} else if d.outages++; d.outages >= relapse {
		for _, p := range [...]*pass{&d.waiting, &d.suspects} {
			p.wanted, p.running = p.wanted || p.running, false
		}
	}
	if o.Succeeded() {
		d.probeAt, d.lapAt = time.Time{}, time.Time{}
		if d.waiting.begin(); o.suspect {
			d.suspects.begin()
		}
	}
}

// noteSettled gets nil if the delivery is gone.
func (d *dispatcher) noteSettled(delivery *Delivery) {
	d.leased--
	switch {
	case delivery == nil || delivery.State != Pending:
	case delivery.Endpoint != d.endpoint:
		d.wake(delivery.Endpoint, true)
	case delivery.Due.IsZero():
		d.hasFresh = true
	default:
		d.noteWaiting(delivery)
	}
	d.doubtDue()
}

func (d *dispatcher) noteWaiting(delivery *Delivery) {
	d.dueAt = earliest(d.dueAt, delivery.Due)
	r := delivery.Retries
	if !r.Firm {
		d.waiting.wanted, d.suspects.wanted = d.waiting.wanted || !r.Suspect, d.suspects.wanted || r.Suspect
	}
	target, history := d.Target(d.endpoint), delivery.History
	switch {
	case target == nil || len(history) == 0:
	case history[len(history)-1].looksLikeOutage():
		d.probeAt, d.anotherLap = time.Now().Add(target.probeEvery()), true
	case !r.Firm && !r.Suspect:
		d.lapAt = time.Now().Add(max(lapAfterRefusal, target.RetryMin))
	}
}

// startAttempts starts as many as it may. It returns when to call it again, or
// zero if only an event can change anything.
func (d *dispatcher) startAttempts() time.Time {
	defer d.turns.freeUnused()
	target := d.Target(d.endpoint)
	if target == nil {
		return time.Time{}
	}
	d.target = target
	for d.closing.Err() == nil && d.running < target.Concurrency && d.leased < target.Concurrency+maxUnsettled {
		now := time.Now()
		if target.Rate > 0 && now.Before(d.rateAt) {
			return d.rateAt
		}
		if !d.takeTurn(target.Share) {
			break
		}
		mayRepeat := !d.failing || d.repeating < (target.Concurrency+1)/2
		found, why, err := d.next(now, mayRepeat)
		switch wait, busy := errors.AsType[Busy](err); {
		case busy:
			return now.Add(time.Duration(wait))
		case err != nil:
			d.reports.StoreFailed(err)
			return now.Add(storeRetry)
		case found == nil && (!mayRepeat || d.dueAt.IsZero()):
			return time.Time{}
		case found == nil:
			return earliest(d.dueAt, earliest(d.probeAt, d.lapAt))
		}
		if target.Rate > 0 {
			if now.Sub(d.rateAt) > rateSlack {
				d.rateAt = now
			}
			d.rateAt = d.rateAt.Add(time.Minute / time.Duration(target.Rate))
		}
		if why == probe {
			d.probeAt = now.Add(target.probeEvery())
		}
		for _, delivery := range found {
			if why != first {
				d.repeating++
			}
			d.turns.use()
			d.running++
			d.leased++
			go d.attempt(target, delivery.ID, delivery.Size, why)
		}
	}
	return time.Time{}
}

// next leases the deliveries whose turn it is, or returns nil.
func (d *dispatcher) next(now time.Time, mayRepeat bool) ([]*Delivery, reason, error) {
	order := []reason{hurry, retry, first, probe}
	if !mayRepeat {
		order = []reason{first}
	} else if d.freshFirst || now.Before(d.freshUntil) {
		order = []reason{first, hurry, retry, probe}
	}
	for _, why := range order {
		if found, err := d.lease(why, now); found != nil || err != nil {
			return found, why, err
		}
	}
	return nil, first, nil
}

func (d *dispatcher) lease(why reason, now time.Time) (found []*Delivery, err error) {
	switch {
	case why == first && d.hasFresh:
		found, _, err = d.leaseFrom(Fresh, ID{}, why)
		d.hasFresh = found != nil || err != nil
	case why == retry && hasCome(d.dueAt, now):
		var next time.Time
		if found, next, err = d.leaseFrom(Due, ID{}, why); found == nil && err == nil {
			d.dueAt = next
		}
	case why == hurry:
		if found, err = d.leaseHurried(Waiting, &d.waiting); found == nil && err == nil {
			found, err = d.leaseHurried(Suspects, &d.suspects)
		}
	case why == probe && hasCome(earliest(d.probeAt, d.lapAt), now):
		if hasCome(d.lapAt, now) {
			d.probeAt, d.lapAt, d.anotherLap = now, time.Time{}, true
		}
		if found, err = d.leaseAfter(Waiting, &d.probed, why); found == nil && err == nil && d.anotherLap {
			d.probed, d.anotherLap = ID{}, false
			found, err = d.leaseAfter(Waiting, &d.probed, why)
		}
		if err == nil {
			d.probeAt = time.Time{}
		}
	}
	return found, err
}

func (d *dispatcher) leaseHurried(lane Lane, p *pass) (found []*Delivery, err error) {
	if p.running {
		found, err = d.leaseAfter(lane, &p.reached, hurry)
		p.running = found != nil || err != nil
	}
	return found, err
}

func (d *dispatcher) leaseAfter(lane Lane, cursor *ID, why reason) ([]*Delivery, error) {
	found, _, err := d.leaseFrom(lane, *cursor, why)
	if found != nil {
		*cursor = found[len(found)-1].ID
	}
	return found, err
}

func hasCome(at, now time.Time) bool { return !at.IsZero() && !at.After(now) }

// earliest takes zero for never.
func earliest(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}
