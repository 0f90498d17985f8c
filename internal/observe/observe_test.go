package observe

import (
	"errors"
	"maps"
	"testing"

	"github.com/oklog/ulid/v2"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"github.com/caddyhookwall/caddy-hookwall/internal/message"
	"github.com/caddyhookwall/caddy-hookwall/internal/store"
)

func newObserver(t *testing.T) (Observer, *observer.ObservedLogs, chan heardEvent) {
	core, logs := observer.New(zap.DebugLevel)
	o := Observer{Log: zap.New(core), Metrics: holding("webhooks", false), Activity: new(Activity), Events: newBus(t)}
	heard := listen(o.Events, EventNames...)
	return o, logs, heard
}

func wantEvent(t *testing.T, got heardEvent, name string, data map[string]any) {
	t.Helper()
	if got.name != name || !maps.Equal(got.data, data) {
		t.Errorf("got %v, want %s with %v", got, name, data)
	}
}

func wantLine(t *testing.T, logs *observer.ObservedLogs, text string, fields map[string]any) {
	t.Helper()
	if got := logs.FilterMessageSnippet(text).All(); len(got) != 1 || !maps.Equal(got[0].ContextMap(), fields) {
		t.Errorf("want %q with %v, and the log has %v", text, fields, logs.All())
	}
}

func TestARequestReachesEveryReader(t *testing.T) {
	o, logs, heard := newObserver(t)
	o.Request(&message.Outcome{
		Facts:     message.Facts{Endpoint: "ep_1", Scheme: "stripe", Owner: "acme", Handler: "billing", SenderID: "evt_1", Event: "paid"},
		Directive: "webhooks", Client: client, Result: message.Refused, Status: 422, Code: "idempotency_key_reused", Cause: "private",
		Observed: true, OfferedSecret: "secret",
	})
	wantLine(t, logs, "would have refused: idempotency_key_reused", map[string]any{
		"endpoint": "ep_1", "status": int64(422), "client_ip": "192.0.2.1", "code": "idempotency_key_reused", "cause": "private",
		"scheme": "stripe", "id": "evt_1", "event": "paid",
	})
	wantEvent(t, <-heard, eventRejected, map[string]any{
		"endpoint": "ep_1", "status": 422, "client_ip": "192.0.2.1", "code": "idempotency_key_reused",
		"scheme": "stripe", "id": "evt_1", "event": "paid", "owner": "acme", "handler": "billing", "observed": true,
	})
	wantNonZero(t, gather(t, o.Metrics, new(Survey)), map[string]float64{"requests_total/idempotency_key_reused/webhooks/observed": 1})
	if got := o.Activity.Recent(0, 10, everything); len(got) != 1 {
		t.Errorf("the activity has %v", got)
	}
}

func TestAnAttemptReachesEveryReader(t *testing.T) {
	o, logs, heard := newObserver(t)
	id := ulid.Make()
	job := &store.Job{ID: store.JobID{Message: id}, Endpoint: "ep_1", SenderID: "evt_1", State: store.Pending, Due: start}
	job.History = []store.Attempt{{Number: 1, Error: "no answer"}}
	o.Attempt("webhooks", job)
	job.State, job.History = store.Dead, append(job.History, store.Attempt{Number: 2, Status: 500, Reply: "the body"})
	o.Attempt("webhooks", job)

	wantLine(t, logs, "will be repeated", map[string]any{
		"endpoint": "ep_1", "delivery": id.String(), "id": "evt_1", "attempt": int64(1), "status": int64(0), "cause": "no answer", "next_attempt": start,
	})
	wantLine(t, logs, "gave up", map[string]any{"endpoint": "ep_1", "delivery": id.String(), "id": "evt_1", "attempt": int64(2), "status": int64(500)})
	wantEvent(t, <-heard, eventDead, map[string]any{"endpoint": "ep_1", "delivery": id.String(), "id": "evt_1", "attempt": 2, "status": 500})
	wantNonZero(t, gather(t, o.Metrics, new(Survey)), map[string]float64{"queue_attempts_total/webhooks/failed": 2, "queue_dead_letters_total/webhooks": 1})
}

func TestRequestsAreLoggedWhileTheStoreIsNotOpen(t *testing.T) {
	o, logs, _ := newObserver(t)
	o.Activity, o.Events = nil, nil
	o.Request(&message.Outcome{Result: message.Refused, Code: "rate_limited", Quiet: true})
	o.Request(&message.Outcome{Result: message.Delivered, StoreError: errors.New("full")})
	if logs.Len() != 2 || logs.FilterMessageSnippet("the receipt is not on disk").Len() != 1 {
		t.Errorf("the log has %v", logs.All())
	}
}
