package pipeline

import (
	"net/http"

	"github.com/caddyhookwall/caddy-hookwall/internal/queue"
)

// rehearse refuses a delivery for the queue if the site would refuse every attempt at it.
// Its sender can then still answer a challenge, which it could not after a 202.
func (x *exchange) rehearse() *stop {
	if !x.toQueue || x.Rehearse == nil {
		return nil
	}
	// The request is changed in place, and put back, because Caddy's placeholders point at it.
	defer func(real http.Request) { *x.r = real }(*x.r)
	*x.r = *x.r.Clone(x.r.Context())
	setBody(x.r, nil)
	x.Outcome.setHeaders(x.r.Header)
	answer := new(queue.Answer)
	s := x.refusalIn(x.Rehearse(answer, x.r))
	if s != nil {
		x.w.Header()["Www-Authenticate"] = answer.Header()["Www-Authenticate"]
	}
	return s
}
