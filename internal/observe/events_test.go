package observe

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/caddyhookwall/caddy-hookwall/internal/message"
)

var delivered = message.Outcome{Facts: message.Facts{Endpoint: "a", ID: "evt_1", Event: "paid"}, Result: message.Delivered}

func newBus(t *testing.T) *Bus {
	b := NewBus(NewMetrics())
	t.Cleanup(b.Close)
	return b
}

type heardEvent struct {
	name string
	data map[string]any
}

func listen(b *Bus, wanted ...string) chan heardEvent {
	heard := make(chan heardEvent, EventBuffer)
	b.Use(Listener{
		Wants:  func(name string) bool { return slices.Contains(wanted, name) },
		Handle: func(name string, data map[string]any) { heard <- heardEvent{name, data} },
	})
	return heard
}

func rateLimited(endpoint string, at, wait int) *message.Outcome {
	return &message.Outcome{
		Facts: message.Facts{Endpoint: endpoint}, Result: message.Refused, Code: "rate_limited",
		Arrived: start.Add(time.Duration(at) * time.Second), RetryAfter: time.Duration(wait) * time.Second,
	}
}

func TestAnEventThatNobodyWantsCostsNothing(t *testing.T) {
	for _, wanted := range [][]string{nil, {eventDead, eventRejected}} {
		b := newBus(t)
		listen(b, wanted...)
		if n := testing.AllocsPerRun(100, func() { b.emitRequest(&delivered) }); n != 0 || len(b.waiting) > 0 {
			t.Errorf("%v allocations, and %d events wait", n, len(b.waiting))
		}
	}
}

func TestEventsFromBeforeTheFirstListenerReachIt(t *testing.T) {
	b := newBus(t)
	b.emitRequest(&delivered)
	if heard := listen(b, eventDelivered); (<-heard).name != eventDelivered {
		t.Error("the listener got an event that it did not want")
	}
}

func TestEventsPastTheBufferAreDroppedAndCounted(t *testing.T) {
	b := newBus(t)
	for range EventBuffer + 3 {
		b.emitRequest(&message.Outcome{Result: message.Queued})
	}
	wantNonZero(t, gather(t, b.metrics, new(Survey)), map[string]float64{"events_dropped_total": 3})
}

func TestARateLimitEmitsOncePerWindowAndEndpoint(t *testing.T) {
	b := newBus(t)
	for _, step := range []struct {
		endpoint       string
		at, wait, want int
	}{{"a", 1, 59, 1}, {"a", 30, 30, 1}, {"b", 30, 30, 2}, {"a", 59, 1, 2}, {"a", 61, 59, 3}, {"a", 119, 1, 3}} {
		b.emitRequest(rateLimited(step.endpoint, step.at, step.wait))
		if len(b.waiting) != step.want {
			t.Fatalf("after %+v there are %d events", step, len(b.waiting))
		}
	}
}

func TestRateWindowsAreForgottenOnceTheyHaveEnded(t *testing.T) {
	b := newBus(t)
	const seconds = 3000
	for at := range seconds {
		b.emitRequest(rateLimited(fmt.Sprint("ep_", at), at, 60-at%60))
		b.emitRequest(rateLimited("steady", at, 60-at%60))
		if n := len(b.windows.ends); n > 3*60+1 {
			t.Fatalf("after %d s, %d windows are remembered", at, n)
		}
	}
	if want := seconds + seconds/60; len(b.waiting) != want {
		t.Errorf("there are %d events, want %d", len(b.waiting), want)
	}
}
