package observe

import (
	"maps"
	"sync"
	"time"

	"github.com/caddyhookwall/caddy-hookwall/internal/message"
	"github.com/caddyhookwall/caddy-hookwall/internal/store"
)

const (
	eventReceived  = "hookwall.received"
	eventRejected  = "hookwall.rejected"
	eventDelivered = "hookwall.delivered"
	eventDead      = "hookwall.dead"
)

// EventNames are the names of Hookwall's events in Caddy.
var EventNames = []string{eventReceived, eventRejected, eventDelivered, eventDead}

type event struct {
	name    string
	outcome *message.Outcome
	// attempt is the number of an attempt at a job, and zero for a request.
	attempt int
}

// data returns what a listener is told: no body, header, URL or cause. It leaves out what is not known.
func (e event) data() map[string]any {
	o := e.outcome
	data := map[string]any{
		"endpoint": o.Endpoint, "owner": o.Owner, "handler": o.Handler, "scheme": o.Scheme, "id": o.SenderID, "event": o.Event,
		"delivery": o.Delivery, "code": o.Code, "status": o.Status, "attempt": e.attempt, "observed": o.Observed,
	}
	maps.DeleteFunc(data, func(_ string, value any) bool { return value == "" || value == 0 || value == false })
	if o.Client.IsValid() {
		data["client_ip"] = o.Client.String()
	}
	return data
}

// eventsOf returns the names of a request's events, in order.
func eventsOf(o *message.Outcome) []string {
	switch o.Result {
	case message.Delivered:
		return []string{eventReceived, eventDelivered}
	case message.Queued, message.Failed:
		return []string{eventReceived}
	case message.Refused:
		// Anyone can ask for an unknown key without limit, and a copy in progress is a duplicate.
		if !o.Quiet && o.Code != "not_found" && o.Code != "in_progress" {
			return []string{eventRejected}
		}
	}
	return nil
}

func (b *Bus) emitRequest(o *message.Outcome) {
	for _, name := range eventsOf(o) {
		if b.wants(name) && (o.Code != "rate_limited" || b.windows.isFirstRefusal(o)) {
			b.post(event{name: name, outcome: new(detach(o))})
		}
	}
}

func (b *Bus) emitAttempt(job *store.Job, attempt *store.Attempt) {
	var name string
	switch job.State {
	case store.Delivered:
		name = eventDelivered
	case store.Dead:
		name = eventDead
	default:
		return
	}
	if b.wants(name) {
		facts := message.Facts{Endpoint: job.Endpoint, SenderID: job.SenderID, Event: job.Event, Delivery: job.ID.Message.String()}
		b.post(event{name, &message.Outcome{Facts: facts, Status: attempt.Status}, attempt.Number})
	}
}

const (
	// sameWindow is how far apart two estimates of one window's end can be. The next window ends a minute or more later.
	sameWindow = 30 * time.Second
	// sweepEvery is how often windows that have ended are forgotten.
	sweepEvery = time.Minute
)

// rateWindows remembers the windows of rate_limit that have had their one event. Its zero value is ready.
type rateWindows struct {
	mu    sync.Mutex
	ends  map[string]time.Time // by endpoint
	swept time.Time
}

// isFirstRefusal records a refusal by an endpoint's rate_limit, and reports whether it is the first of its window.
func (w *rateWindows) isFirstRefusal(o *message.Outcome) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.ends == nil {
		w.ends = map[string]time.Time{}
	}
	if o.Arrived.Sub(w.swept).Abs() >= sweepEvery {
		maps.DeleteFunc(w.ends, func(_ string, end time.Time) bool { return o.Arrived.Sub(end) > sweepEvery })
		w.swept = o.Arrived
	}
	end := o.Arrived.Add(o.RetryAfter)
	if last, known := w.ends[o.Endpoint]; known && end.Sub(last).Abs() <= sameWindow {
		return false
	}
	w.ends[o.Endpoint] = end
	return true
}
