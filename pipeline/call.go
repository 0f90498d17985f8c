package pipeline

import (
	"net/http"
	"net/netip"

	"github.com/caddyhookwall/caddy-hookwall/internal/queue"
)

// A Call is one request's place in the server.
type Call struct {
	// State is nil if the store could not be opened.
	State  *State
	Client netip.Addr
	// Target is the request target as it arrived, before any rewrite.
	Target string
	// Path is the escaped path at the point where it was the guarded one. Default: the request's.
	Path string
	// Below is the part of the path below the guarded one, in a normal spelling
	// such as "eu/orders". It is empty for the guarded path itself, and without one.
	Below string
	// Disguised marks a spelling of a guarded path that an application might
	// route elsewhere than the server does. It is refused.
	Disguised bool
	// Credential is a part of the URL that is a secret, and is neither stored nor reported.
	Credential string
	// Queue takes the deliveries of an endpoint that has Config.Queue.
	Queue *queue.Queue
	// Next is the application.
	Next func(http.ResponseWriter, *http.Request) error
	// Rehearse, if set, runs a request through the handlers that come before the
	// application, and returns the error with which they would refuse it.
	Rehearse func(http.ResponseWriter, *http.Request) error
	// Explain, if set, tells the errors of Next and Rehearse that are refusals. It returns nil for any other.
	Explain func(error) *Refusal
	// Outcome is filled in as the request goes, so that Next can read its facts
	// and a deferred function can report it even after a panic.
	Outcome Outcome
}

// A Refusal is the server's own, after the endpoint has let a request pass.
type Refusal struct {
	// Status is a handler's 4xx. Without one the path is at fault, and the answer is not_found.
	Status int
	Cause  string
}

// refusalIn returns nil unless err is a Refusal.
func (c *Call) refusalIn(err error) *stop {
	if err == nil || c.Explain == nil {
		return nil
	}
	switch refusal := c.Explain(err); {
	case refusal == nil:
		return nil
	case refusal.Status == 0:
		return &stop{code: notFound, cause: refusal.Cause}
	default:
		return &stop{code: handlerRefused, status: refusal.Status, cause: refusal.Cause}
	}
}
