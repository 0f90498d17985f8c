package pipeline

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"slices"
	"time"
)

const (
	bodyTimeLimit = 30 * time.Second
	// freeBytes of each body are not charged, so that stalled uploads cannot
	// starve ordinary deliveries.
	freeBytes = 64 << 10
	firstRead = 16 << 10
)

var errBodyMemory = errors.New("body_memory is used up")

func (x *exchange) readBody() *stop {
	limit := x.config.MaxBody
	if x.r.ContentLength > limit {
		return tooLarge(fmt.Sprintf("the body is %d bytes, and the limit is %d: raise max_body", x.r.ContentLength, limit))
	}
	if x.r.Body == nil {
		x.bodyRead = true
		return nil
	}
	// Observing must not cut off a slow upload that the application would take.
	if !x.config.Observe {
		x.setReadDeadline(x.request.Now.Add(bodyTimeLimit))
	}
	body, err := x.collect(limit + 1)
	_, overServerLimit := errors.AsType[*http.MaxBytesError](err)
	switch {
	case err == nil && int64(len(body)) <= limit:
		x.setReadDeadline(time.Time{})
		x.request.Body, x.bodyRead = body, true
		// The clock is read again, or a slow upload would outlast the body guard.
		x.request.Now = x.config.Now()
		return nil
	case x.config.Observe:
		x.lent = &bodyReader{rest: body}
	}
	switch {
	case err == nil:
		return tooLarge(fmt.Sprintf("the body is over the limit of %d bytes: raise max_body", limit))
	case overServerLimit:
		return tooLarge("the body is over Caddy's own limit: raise max_size in request_body")
	case errors.Is(err, errBodyMemory):
		return &stop{code: unavailable, cause: "the bodies in memory would pass body_memory, or this address's " +
			"quarter of it: raise it if these are real deliveries"}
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

// collect reads up to limit bytes, and after an error returns what it got.
// Memory is taken only as bytes arrive, whatever length was declared.
func (x *exchange) collect(limit int64) (body []byte, err error) {
	expected, first := limit, int64(firstRead)
	if declared := x.r.ContentLength; declared >= 0 {
		if expected = declared; declared <= freeBytes {
			first = declared
		}
	}
	x.buffer = newBuffer(first)
	for total := int64(0); err == nil && total < limit; {
		if total == int64(cap(x.buffer.bytes)) {
			if expected < total { // an earlier handler has replaced the body
				expected = limit
			}
			x.buffer = x.buffer.grow(min(2*(total-1), expected))
		}
		held := x.buffer.bytes
		var n int
		n, err = x.r.Body.Read(held[total:min(int64(cap(held)), limit)])
		total += int64(n)
		if x.buffer.bytes = held[:total]; !x.charge(total) {
			err = errBodyMemory
		}
	}
	if errors.Is(err, io.EOF) {
		err = nil
	}
	// Clipped, so that nobody finds an earlier body past its end.
	return slices.Clip(x.buffer.bytes), err
}

// charge brings the body's account up to total bytes.
func (x *exchange) charge(total int64) bool {
	due := total - freeBytes - x.charged
	if due <= 0 {
		return true
	}
	if !x.State.memory.Take(x.source, due, x.config.BodyMemory) {
		return false
	}
	x.charged += due
	return true
}

// lendBody gives the body to the application.
func (x *exchange) lendBody() { x.lent = setBody(x.r, x.request.Body) }
