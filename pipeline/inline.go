package pipeline

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"time"

	"github.com/caddyhookwall/caddy-hookwall/internal/forward"
	"github.com/caddyhookwall/caddy-hookwall/internal/message"
	"github.com/caddyhookwall/caddy-hookwall/schemes"
)

// maxKeptReply is the longest reply that a receipt keeps.
const maxKeptReply = 16 << 10

// inlineDelivery hands a request to the application while its sender waits.
type inlineDelivery struct {
	*request
	verified   *verified
	body       *body
	budget     *budget
	duplicates *duplicateCheck
	claim      *claim
}

// resign renews the sender's signature on a sanitized body, and adds the one of
// the option resign. A queued message gets both at each attempt instead.
func (d *inlineDelivery) resign() *answer {
	signer := d.endpoint.Signer()
	if signer.Resign != nil && !d.verified.signsBody() {
		return &answer{code: code(schemes.InvalidSignature), cause: "this signature does not cover the body, so resign cannot vouch for it"}
	}
	if d.verified.toQueue {
		return nil
	}
	if d.config.Keep != (Keep{}) && (d.body.sanitized || signer.Resign != nil) {
		d.asSent = d.asSent.Clone()
	}
	if d.body.sanitized {
		signer.AsSender(d.r, &d.view, d.verified.Slot)
	}
	if signer.Resign == nil {
		return nil
	}
	if err := signer.ForApplication(d.r, &d.view, d.duplicates.idForApplication(), d.outcome.Event); err != nil {
		return &answer{code: unavailable, cause: err.Error()}
	}
	return nil
}

// deliver relays the application's reply, which settles the claim, or answers in its place.
func (d *inlineDelivery) deliver() {
	keep := 0
	if d.claim.held != nil && d.duplicates.onDuplicate() == "replay" {
		keep = maxKeptReply
	}
	reply := forward.NewRecorder(d.w, keep)
	defer d.startKeeping(reply)()
	dropConnectionHeaders(d.r.Header)
	d.body.lend()
	forward.SetHeaders(d.r.Header, &d.outcome.Facts)

	// The application finishes even if the sender hangs up, or a retry would run it twice.
	ctx, cancel := context.WithTimeout(d.detached, d.endpoint.BackendTimeout())
	defer cancel()
	// The request is changed in place because Caddy's placeholders point at it.
	*d.r = *d.r.WithContext(ctx)

	reply.Bare, reply.BeforeAnswer = d.habits.BareAnswers, d.claim.hangUp.noteAnswer
	var kept *message.Reply
	d.outcome.Result = message.Failed // until the reply says otherwise
	// It is deferred because a proxy panics when a reply breaks off after its status.
	defer func(began time.Time) { d.settle(reply, kept, began) }(time.Now())

	err := d.call.Next(reply, d.r)
	switch got := reply.Reply; {
	case got.Status == 0:
		// This is written here and not returned, because the server's error routes could turn it into a 200.
		own := d.noAnswer(ctx, err)
		d.record(own)
		d.respond(own)
	case keep > 0 && err == nil && !reply.Cut && len(got.Body) <= keep: // a part of a reply would mislead
		kept = keptReply(got.Status, got.Header.Get("Content-Type"), strings.Join(got.Header["Content-Encoding"], ", "), got.Body)
	}
}

// settle records the application's status, and keeps a receipt if that is a 2xx.
func (d *inlineDelivery) settle(reply *forward.Recorder, kept *message.Reply, began time.Time) {
	if d.outcome.Result != message.Refused { // by the site, before the application
		d.outcome.AppStatus, d.outcome.AppTook = reply.Reply.Status, max(1, time.Since(began))
	}
	if status := reply.Reply.Status; status != 0 {
		d.outcome.Status = status
	}
	if !reply.Succeeded() {
		d.budget.noteRepeatable()
		return
	}
	d.outcome.Result = message.Delivered
	d.claim.keep(kept)
}

// noAnswer answers for handlers that ended with err, which may be nil, before they gave a status.
func (d *inlineDelivery) noAnswer(ctx context.Context, err error) *answer {
	// The application has not failed a request that the site kept from it.
	if refusal := siteRefusal(err); refusal != nil {
		return refusal
	}
	cause, timedOut := forward.NoAnswer(ctx, err, d.endpoint.BackendTimeout())
	if timedOut {
		return &answer{result: message.Failed, code: backendTimeout, cause: cause}
	}
	return &answer{result: message.Failed, code: backendFailed, cause: cause}
}

// passObserved hands on a request as it came, marked with what would have stopped it.
func (d *inlineDelivery) passObserved() error {
	d.outcome.Observed = true
	dropConnectionHeaders(d.r.Header)
	d.r.Header.Set("Hookwall-Refusal", d.outcome.Code)
	d.body.lend()
	err := d.call.Next(d.w, d.r)
	// Observing changes no answer, so the server deals with its own refusal.
	if refusal, refused := errors.AsType[*forward.Refusal](err); refused && refusal.Err != nil {
		return refusal.Err
	}
	return err
}

// siteRefusal returns the answer to a *forward.Refusal, and nil for any other error.
func siteRefusal(err error) *answer {
	switch refusal, refused := errors.AsType[*forward.Refusal](err); {
	case !refused:
		return nil
	case refusal.Status == 0:
		return &answer{code: notFound, cause: refusal.Cause}
	default:
		return &answer{code: handlerRefused, status: refusal.Status, cause: refusal.Cause}
	}
}

// dropConnectionHeaders keeps a client from having the proxy drop our headers,
// or turn the delivery into a tunnel.
func dropConnectionHeaders(header http.Header) {
	delete(header, "Connection")
	delete(header, "Upgrade")
}
