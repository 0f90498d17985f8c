package queue

import (
	"context"
	"crypto/rand"
	"slices"
	"sync"
	"time"

	"github.com/oklog/ulid/v2"

	"github.com/caddyhookwall/caddy-hookwall/dedupe"
	"github.com/caddyhookwall/caddy-hookwall/internal/spool"
)

const (
	// storeRetry paces calls to a store that has failed.
	storeRetry = time.Second
	// drainFor is how long Close lets running attempts finish.
	drainFor = 5 * time.Second
)

// A Target is where one endpoint's deliveries go.
type Target struct {
	Policy
	Share Share
	// Group is the name of a managed endpoint's directive, under which its metrics are summed.
	Group string
	// Send offers a delivery to the application, and has its reply written to
	// the answer. An error or a panic is a failure, whatever the answer holds.
	Send func(context.Context, *Delivery, *Request, *Answer) error
}

// Targets finds an endpoint's target, or returns nil.
type Targets func(endpoint string) *Target

// Reports tell the operator what the workers do. They must not block.
type Reports struct {
	// Attempted gets a delivery as its latest attempt left it.
	Attempted func(Delivery, Attempt)
	// Stranded gets each endpoint that has undelivered deliveries and no target,
	// when the targets change.
	Stranded    func(Summary)
	StoreFailed func(error)
}

// A Queue accepts deliveries and works them off. It outlives configurations.
//
// Invariants:
//   - A delivery is in the store before Add returns, and leaves the pending
//     state only when an attempt is settled, or by the operator's hand. So
//     stopping anywhere can repeat a delivery but not lose one.
//   - An endpoint has one dispatcher while there is work for it, and none otherwise.
type Queue struct {
	// Admit, if set before Use, waits until an attempt may read a request of this size into memory.
	Admit func(ctx context.Context, size int64) (*spool.Body, error)

	store   Store
	reports Reports
	// closing stops new attempts, and aborted the running ones.
	closing, aborted context.Context
	close, abort     context.CancelFunc
	workers          sync.WaitGroup
	// entropy orders the IDs of one millisecond. A shared one starts afresh for each user with another clock.
	entropy ulid.LockedMonotonicReader

	mu          sync.Mutex
	targets     []*Targets // the last is in force
	dispatchers map[string]*dispatcher
	waiting     map[ID]chan *Answer
	shares      map[Share]places
}

// New returns a queue without targets, which must be closed before its store.
func New(store Store, reports Reports) *Queue {
	q := &Queue{
		store: store, reports: reports,
		dispatchers: map[string]*dispatcher{}, waiting: map[ID]chan *Answer{}, shares: map[Share]places{},
	}
	q.entropy.MonotonicReader = ulid.Monotonic(rand.Reader, 0)
	q.aborted, q.abort = context.WithCancel(context.Background())
	q.closing, q.close = context.WithCancel(q.aborted)
	if shared, is := store.(Shared); is {
		shared.Watch(q.noteReady)
	}
	return q
}

// Close stops the workers. An attempt that it cuts short is made again after the next start.
func (q *Queue) Close() {
	q.mu.Lock()
	closed := q.closing.Err() != nil
	q.close()
	q.mu.Unlock()
	if closed {
		return
	}
	done := make(chan struct{})
	go func() {
		q.workers.Wait()
		close(done)
	}()
	// Some handlers, such as FastCGI, take no notice of being cancelled.
	select {
	case <-done:
	case <-time.After(drainFor):
	}
	q.abort()
}

// Use puts targets in force until a later call, and again if that one is
// withdrawn first, as a configuration that fails late in its start is.
func (q *Queue) Use(targets Targets) (withdraw func()) {
	q.changeTargets(func() { q.targets = append(q.targets, &targets) })
	return sync.OnceFunc(func() {
		q.changeTargets(func() {
			q.targets = slices.DeleteFunc(q.targets, func(other *Targets) bool { return other == &targets })
		})
	})
}

func (q *Queue) changeTargets(change func()) {
	defer q.nudge()
	q.mu.Lock()
	defer q.mu.Unlock()
	before := q.inForce()
	change()
	if now := q.inForce(); now != nil && now != before && q.closing.Err() == nil {
		q.workers.Go(q.resume)
	}
}

func (q *Queue) inForce() *Targets {
	if len(q.targets) == 0 {
		return nil
	}
	return q.targets[len(q.targets)-1]
}

// Target returns where an endpoint's deliveries go now, or nil.
func (q *Queue) Target(endpoint string) *Target {
	q.mu.Lock()
	targets := q.inForce()
	q.mu.Unlock()
	if targets == nil {
		return nil
	}
	return (*targets)(endpoint)
}

// Wake has an endpoint's deliveries looked at again, after its target has changed.
func (q *Queue) Wake(endpoint string) { q.wake(endpoint, true) }

// resume takes up the deliveries that are in the store already.
func (q *Queue) resume() {
	var summaries []Summary
	q.persist(q.closing, func() (err error) {
		summaries, err = q.store.Summaries(q.closing)
		return err
	})
	for _, s := range summaries {
		if s.Pending+s.Dead > 0 && q.Target(s.Endpoint) == nil {
			q.reports.Stranded(s)
		} else if s.Pending > 0 {
			q.wake(s.Endpoint, true)
		}
	}
}

// persist repeats a call to the store until it works or ctx ends.
func (q *Queue) persist(ctx context.Context, call func() error) (worked bool) {
	for {
		err := call()
		if err == nil || ctx.Err() != nil {
			return err == nil
		}
		q.awaitStore(ctx, err)
	}
}

func (q *Queue) awaitStore(ctx context.Context, failure error) {
	q.reports.StoreFailed(failure)
	select {
	case <-time.After(storeRetry):
	case <-ctx.Done():
	}
}

// Add stores a delivery, and settles the claim unless it fails. The answer is
// the application's 2xx if that came within the policy's Wait, and otherwise nil.
func (q *Queue) Add(ctx context.Context, claim dedupe.Claim, d Delivery, r *Request, p *Policy) (ID, *Answer, error) {
	request, err := encodeRequest(r)
	if err != nil {
		return ID{}, nil, err
	}
	d.ID, d.State, d.Size, d.Awaited = ulid.MustNew(ulid.Now(), &q.entropy), Pending, int64(len(request)), p.Wait
	var answered chan *Answer
	if p.Wait > 0 {
		answered = make(chan *Answer, 1)
		q.mu.Lock()
		q.waiting[d.ID] = answered
		q.mu.Unlock()
		defer q.takeWaiter(d.ID)
	}
	// A sender that has hung up by now may never retry.
	if err := q.store.Add(context.WithoutCancel(ctx), claim, d, request, p.MaxSize); err != nil {
		return ID{}, nil, err
	}
	if r.Stored != nil {
		r.Stored()
	}
	q.wake(d.Endpoint, false)
	if answered == nil {
		return d.ID, nil, nil
	}
	select {
	case answer := <-answered:
		return d.ID, answer, nil
	case <-time.After(p.Wait - time.Since(d.Accepted())):
	case <-ctx.Done():
	}
	return d.ID, nil, nil
}

func (q *Queue) takeWaiter(id ID) chan *Answer {
	q.mu.Lock()
	defer q.mu.Unlock()
	answered := q.waiting[id]
	delete(q.waiting, id)
	return answered
}
