package pipeline

import (
	"net/http"
	"runtime"
	"strings"
	"sync"
	"time"

	"github.com/caddyhookwall/caddy-hookwall/internal/sender"
	"github.com/caddyhookwall/caddy-hookwall/internal/spool"
	"github.com/caddyhookwall/caddy-hookwall/limiter"
	"github.com/caddyhookwall/caddy-hookwall/schemes"
)

// exchange is one request on its way through the checks. It is used again after
// finish, so nothing that the application is given may point into it.
type exchange struct {
	*Endpoint
	*Call
	w      http.ResponseWriter
	r      *http.Request
	source limiter.Source

	request  schemes.Request
	bodyRead bool
	buffer   *spool.Body // nil until the body is read
	verdict  schemes.Verdict
	duplicateCheck

	toQueue, sanitized bool
}

var exchanges = sync.Pool{New: func() any { return new(exchange) }}

// A stop is the reason why a request does not go to the application. The cause
// is private: nothing that writes to the client reads it.
type stop struct {
	code  code
	cause string
	// status replaces the code's usual one.
	status int
	wait   time.Duration
	// reply is an answer that is no refusal.
	reply  *schemes.Reply
	result Result
}

// Serve answers a request, itself or through call.Next. It returns an error
// only in observe mode, from Next, for a request that it would have refused.
func (e *Endpoint) Serve(w http.ResponseWriter, r *http.Request, call *Call) error {
	x := exchanges.Get().(*exchange)
	x.Endpoint, x.Call, x.w, x.r, x.source = e, call, w, r, limiter.Address(call.Client)
	x.request = schemes.Request{
		Context: r.Context(), Method: r.Method, Header: r.Header, Now: e.config.Now(),
		URL: sender.URL(r, e.config.PublicURL, call.Target),
	}
	o := &call.Outcome
	o.Endpoint, o.Scheme, o.Group, o.Owner, o.Handler = e.config.Name, e.config.SchemeName, e.config.Group, e.config.Owner, e.config.Handler
	o.Arrived = x.request.Now
	defer x.finish()
	StripHeaders(r)
	if call.State != nil {
		call.State.noteTimeout(e.config.BackendTimeout)
	}

	// Every request waits here, or those that reach deliver would give way to forgeries.
	awaitTurn()
	s := x.runChecks()
	if s == nil && x.toQueue {
		s = x.enqueue()
	} else if s == nil {
		// Not inside deliver, where a wait would use up the application's time or delay its receipt.
		awaitTurn()
		x.deliver()
		awaitTurn()
	}
	if s == nil {
		return nil
	}
	x.release()
	x.record(s)
	if e.config.Observe && s.result != Handshake {
		return x.passObserved()
	}
	// First, since a client that reads no answer must hold no turn.
	x.dropBody()
	x.answer(s)
	return nil
}

// awaitTurn separates two stages. A busy server then takes its requests through each
// stage in batches, which costs less CPU for each. An idle one carries on at once.
func awaitTurn() { runtime.Gosched() }

func (x *exchange) record(s *stop) {
	o := &x.Outcome
	o.Result, o.Status, o.Code, o.Cause = Refused, s.httpStatus(), string(s.code), s.cause
	o.RetryAfter = s.wait
	if s.result != "" {
		o.Result = s.result
	}
	if x.Credential != "" {
		o.Cause = strings.ReplaceAll(o.Cause, x.Credential, "<key>")
	}
}

// passObserved hands on a request as it came, marked with what would have stopped it.
func (x *exchange) passObserved() error {
	x.Outcome.Observed = true
	x.dropConnectionHeaders()
	x.r.Header.Set(refusalHeader, x.Outcome.Code)
	x.lendBody()
	return x.Next(x.w, x.r)
}

// finish also runs after a panic, so that nothing stays claimed or held.
func (x *exchange) finish() {
	x.release()
	x.buffer.Close()
	*x = exchange{}
	exchanges.Put(x)
}
