// Package observe tells the operator how requests and attempts ended. An Observer takes each
// message.Outcome to the log, the metrics, Caddy's events and the recent activity. It knows nothing of Caddy.
package observe

import (
	"time"

	"go.uber.org/zap"

	"github.com/caddyhookwall/caddy-hookwall/internal/message"
	"github.com/caddyhookwall/caddy-hookwall/internal/store"
)

// An Observer is where one configuration reports. Its methods wait for no listener and no store.
type Observer struct {
	Log     *zap.Logger
	Metrics *Metrics
	// Activity and Events are nil while the store is not open.
	Activity *Activity
	Events   *Bus
}

// Request reports how a request ended. The metrics count it under its Directive.
func (o Observer) Request(outcome *message.Outcome) {
	logRequest(o.Log, outcome)
	o.Metrics.countRequest(outcome)
	if o.Activity != nil {
		o.Activity.add(time.Now(), outcome)
	}
	if o.Events != nil {
		o.Events.emitRequest(outcome)
	}
}

// Attempt reports the last attempt of a job's history. The metrics count it under label, if that is held.
func (o Observer) Attempt(label string, job *store.Job) {
	attempt := &job.History[len(job.History)-1]
	logAttempt(o.Log, job, attempt)
	o.Metrics.countAttempt(label, job.State)
	if o.Events != nil {
		o.Events.emitAttempt(job, attempt)
	}
}
