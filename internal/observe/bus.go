package observe

import (
	"maps"
	"sync/atomic"
	"time"
)

// EventBuffer is how many events may wait for the listener.
const EventBuffer = 4096

// A Listener is one configuration's subscriptions to events.
type Listener struct {
	// Wants is asked while a request waits, so it must not block.
	Wants  func(name string) bool
	Handle func(name string, data map[string]any)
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
	// listener is nil until the first one comes.
	listener atomic.Pointer[Listener]
}

// NewBus returns a bus that must be closed. The metrics count each event that finds the buffer full.
func NewBus(metrics *Metrics) *Bus {
	return &Bus{
		metrics: metrics, waiting: make(chan event, EventBuffer), closed: make(chan struct{}),
		windows: rateWindows{ends: map[string]time.Time{}},
	}
}

// Close stops the bus. It drops the events that wait, and does not wait for the listener.
func (b *Bus) Close() { close(b.closed) }

// Use sends events to a listener, in place of the one before. The zero Listener wants none.
func (b *Bus) Use(l Listener) {
	if b.listener.Swap(&l) == nil {
		go b.run()
	}
}

func (b *Bus) wants(name string) bool {
	l := b.listener.Load()
	return l == nil || l.wants(name)
}

func (l *Listener) wants(name string) bool { return l.Wants != nil && l.Wants(name) }

// post queues an event, and leaves out of its data what is not known.
func (b *Bus) post(name string, data map[string]any) {
	maps.DeleteFunc(data, func(_ string, value any) bool { return value == "" || value == 0 || value == false })
	select {
	case b.waiting <- event{name, data}:
	default:
		b.metrics.droppedEvents.Inc()
	}
}

func (b *Bus) run() {
	for {
		select {
		case e := <-b.waiting:
			if l := b.listener.Load(); l.wants(e.name) {
				l.Handle(e.name, e.data)
			}
		case <-b.closed:
			return
		}
	}
}
