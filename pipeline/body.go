package pipeline

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"time"

	"github.com/caddyhookwall/caddy-hookwall/internal/spool"
	"github.com/caddyhookwall/caddy-hookwall/schemes"
)

const bodyTimeLimit = 30 * time.Second

// readBody receives the body, and loads it once it has its turn.
func (x *exchange) readBody() *stop {
	limit := x.config.MaxBody
	if x.r.ContentLength > limit {
		return tooLarge(fmt.Sprintf("the body is %d bytes, and the limit is %d: raise max_body", x.r.ContentLength, limit))
	}
	if x.r.Body == nil {
		x.bodyRead = true
		return nil
	}
	upload := spool.Upload{Reader: x.r.Body, UpTo: limit + 1, Patience: bodyTimeLimit}
	// Observing must not cut off a slow upload that the application would take.
	if !x.config.Observe {
		x.setReadDeadline(x.request.Now.Add(bodyTimeLimit))
		upload.Sender = (*connection)(x)
	}
	var err error
	if x.buffer, err = x.State.Bodies.Receive(x.r.Context(), upload, x.config.BodyMemory); err != nil {
		return uploadFailed(err)
	}
	if x.buffer.Size() > limit {
		return tooLarge(fmt.Sprintf("the body is over the limit of %d bytes: raise max_body", limit))
	}
	x.setReadDeadline(time.Time{})
	if x.request.Body, err = x.buffer.Load(x.source); err != nil {
		return &stop{code: unavailable, cause: "check the disk of the store's directory: " + err.Error()}
	}
	// The clock is read again, or a slow upload would outlast the body guard.
	x.bodyRead, x.request.Now = true, x.config.Now()
	return nil
}

func uploadFailed(err error) *stop {
	_, overServerLimit := errors.AsType[*http.MaxBytesError](err)
	switch {
	case overServerLimit:
		return tooLarge("the body is over Caddy's own limit: raise max_size in request_body")
	case errors.Is(err, spool.ErrNoRoom):
		return &stop{code: unavailable, cause: "uploads have filled body_memory and their room on disk, and this unfinished " +
			"one gave way: if it was a real delivery, free the disk of the store's directory, or raise body_memory"}
	case errors.Is(err, os.ErrDeadlineExceeded):
		return &stop{code: bodyTimeout, cause: "the body did not arrive in time: check the network between the sender and Caddy"}
	}
	return &stop{code: bodyTimeout, cause: "the body broke off: check the network between the sender and Caddy"}
}

func tooLarge(cause string) *stop { return &stop{code: payloadTooLarge, cause: cause} }

// setReadDeadline ignores errors: a writer without deadlines is not on a network.
func (x *exchange) setReadDeadline(deadline time.Time) {
	_ = http.NewResponseController(x.w).SetReadDeadline(deadline)
}

// A connection is an exchange as the spool sees it.
type connection exchange

// Interrupt implements spool.Sender, with a deadline that has passed.
func (c *connection) Interrupt() { (*exchange)(c).setReadDeadline(time.Unix(1, 0)) }

// lendBody gives the application the body, or as much as was read and then the
// rest. Its memory goes back, so the request's bytes cannot be used afterwards.
func (x *exchange) lendBody() {
	if !x.bodyRead {
		if x.buffer != nil {
			x.r.Body = io.NopCloser(io.MultiReader(x.buffer.Lend(), x.r.Body))
		}
		return
	}
	setBody(x.r, x.request.Body)
	switch {
	case len(x.request.Body) == 0:
		x.buffer.Close()
	case x.sanitized && x.buffer != nil:
		x.r.Body = x.buffer.LendInstead(x.request.Body)
	case x.buffer != nil:
		x.r.Body = x.buffer.Lend()
	}
	x.replaceBody(nil)
	x.verdict.Content = nil
}

// dropBody gives back the memory of a body that nobody will read.
func (x *exchange) dropBody() {
	x.buffer.Close()
	x.replaceBody(nil)
	x.verdict.Content = nil
}

// replaceBody makes the request anew, since it keeps what it has parsed.
func (x *exchange) replaceBody(body []byte) {
	old := &x.request
	x.request = schemes.Request{Context: old.Context, Method: old.Method, URL: old.URL, Header: old.Header, Body: body, Now: old.Now}
}
