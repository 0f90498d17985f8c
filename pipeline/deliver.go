package pipeline

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strconv"
)

// deliver hands a verified request to the application, whose answer settles the claim.
func (x *exchange) deliver() {
	x.dropConnectionHeaders()
	x.lendBody()
	x.Outcome.setHeaders(x.r.Header)

	// The application finishes even if the sender hangs up, or a retry would run it twice.
	detached := context.WithoutCancel(x.r.Context())
	ctx, cancel := context.WithTimeout(detached, x.config.BackendTimeout)
	defer cancel()
	// The request is changed in place because Caddy's placeholders point at it.
	*x.r = *x.r.WithContext(ctx)

	reply := x.newRecorder()
	// Deferred, because a proxy panics when a reply breaks off after its status.
	var refusal *stop
	defer func() {
		x.settle(detached, reply)
		// The application has not failed a request that the site kept from it.
		if refusal != nil {
			x.Outcome.Result = Refused
		}
	}()
	err := x.Next(reply, x.r)
	reply.whole = err == nil
	if reply.status == 0 {
		refusal = x.refusalIn(err)
		s := cmp.Or(refusal, x.backendFailure(err, ctx.Err() != nil))
		x.record(s)
		x.answer(s)
	}
}

// backendFailure is written by us and not returned, because the server's error
// routes could turn it into a 200.
func (e *Endpoint) backendFailure(err error, timedOut bool) *stop {
	network, isNetwork := errors.AsType[net.Error](err)
	switch {
	case timedOut:
		return &stop{code: backendTimeout, cause: fmt.Sprintf("the application did not answer in %s: "+
			"check it, or raise backend_timeout", e.config.BackendTimeout)}
	case isNetwork && network.Timeout():
		return &stop{code: backendTimeout, cause: "the proxy timed out, so check the application: " + err.Error()}
	case err != nil:
		return &stop{code: backendFailed, cause: "the application gave no answer, so check that it is up: " + err.Error()}
	}
	return &stop{code: backendFailed, cause: "no handler answered: add a reverse_proxy or php_fastcgi that covers this path"}
}

// dropConnectionHeaders keeps a client from having the proxy drop our headers,
// or turn the delivery into a tunnel.
func (x *exchange) dropConnectionHeaders() {
	delete(x.r.Header, "Connection")
	delete(x.r.Header, "Upgrade")
}

// setBody makes a request carry these bytes, with their length.
func setBody(r *http.Request, body []byte) {
	// GetBody stays nil, or Go's transport might resend the delivery on its own.
	r.Body, r.GetBody = io.NopCloser(bytes.NewReader(body)), nil
	if len(body) == 0 {
		r.Body = http.NoBody
	}
	if r.ContentLength != int64(len(body)) {
		r.Header.Set("Content-Length", strconv.Itoa(len(body)))
	}
	r.ContentLength, r.TransferEncoding, r.Trailer = int64(len(body)), nil, nil
	delete(r.Header, "Trailer")
}
