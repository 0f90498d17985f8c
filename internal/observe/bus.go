package observe

import (
	"slices"
	"sync"
	"sync/atomic"
)

// EventBuffer is how many events may wait for the listener.
const EventBuffer = 4096

// A Listener is one configuration's subscriptions to events.
type Listener struct {
	// Wants is asked once for each of EventNames.
	Wants  func(name string) bool
	Handle func(name string, data map[string]any)
}

// A subscription is a listener with its answers to Wants.
type subscription struct {
	wanted map[string]bool
	handle func(name string, data map[string]any)
}

// A Bus hands events to a listener from a goroutine of its own, so that a slow one delays nothing.
//
// It outlives configurations, so events that wait during a reload go to the new one. Until its
// first listener comes it keeps every event, since requests arrive before the subscriptions are known.
type Bus struct {
	metrics *Metrics
	waiting chan event
	closed  chan struct{}
	windows rateWindows

	current       atomic.Pointer[subscription] // nil until the first listener comes
	mu            sync.Mutex
	subscriptions []*subscription // the last is current
}

// NewBus returns a bus that must be closed. The metrics count each event that finds the buffer full.
func NewBus(metrics *Metrics) *Bus {
	return &Bus{metrics: metrics, waiting: make(chan event, EventBuffer), closed: make(chan struct{})}
}

// Close stops the bus. It drops the events that wait, and does not wait for the listener.
func (b *Bus) Close() { close(b.closed) }

// Use sends events to a listener, in place of the one before. That one gets them again if this one is withdrawn first.
func (b *Bus) Use(l *Listener) (withdraw func()) {
	s := &subscription{wanted: map[string]bool{}, handle: l.Handle}
	for _, name := range EventNames {
		s.wanted[name] = l.Wants(name)
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.subscriptions = append(b.subscriptions, s)
	if previous := b.current.Swap(s); previous == nil {
		go b.run()
	}
	return func() { b.withdraw(s) }
}

func (b *Bus) withdraw(s *subscription) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.subscriptions = slices.DeleteFunc(b.subscriptions, func(other *subscription) bool { return other == s })
	next := new(subscription) // wants nothing
	if len(b.subscriptions) > 0 {
		next = b.subscriptions[len(b.subscriptions)-1]
	}
	b.current.Store(next)
}

func (b *Bus) wants(name string) bool {
	s := b.current.Load()
	return s == nil || s.wanted[name]
}

func (b *Bus) post(e event) {
	select {
	case b.waiting <- e:
	default:
		b.metrics.droppedEvents.Inc()
	}
}

func (b *Bus) run() {
	for {
		select {
		case e := <-b.waiting:
			if s := b.current.Load(); s.wanted[e.name] {
				s.handle(e.name, e.data())
			}
		case <-b.closed:
			return
		}
	}
}
