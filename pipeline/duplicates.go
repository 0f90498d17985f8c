package pipeline

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"github.com/caddyhookwall/caddy-hookwall/dedupe"
	"github.com/caddyhookwall/caddy-hookwall/schemes"
)

// notedCopiesPerMinute bounds the ids that are noted for one body, since whoever captured it can make up any number.
const notedCopiesPerMinute = 10

// duplicateCheck is a request's state in the duplicate check.
type duplicateCheck struct {
	arrival arrival
	plan    plan
	claim   dedupe.Claim // nil unless one is held
	// hangUp and retryID are nil but for a repeatable body without an id, whose sender retries.
	hangUp  *hangUp
	retryID *retryID

	budgetSpent bool
	// onDuplicate is the policy for this request.
	onDuplicate Policy
}

// noteToken has a signed token tied to its first body: by the claim, or else by bindToken.
func (x *exchange) noteToken() *stop {
	if x.verdict.Token != "" {
		x.hashBody()
		x.plan.marks.Token = x.mark(dedupe.TokenKind, x.verdict.Token, x.replayWindow(&x.verdict))
	}
	return nil
}

var tokenReplayed = &stop{code: replayed, cause: "the signature has come with another body before, so this is a replay"}

// bindToken is for a request that stops without a claim, as a duplicate or an
// ignored event does. Its token could otherwise be put on any body.
func (x *exchange) bindToken() *stop {
	if x.plan.marks.Token.TTL == 0 {
		return nil
	}
	ctx := context.WithoutCancel(x.request.Context)
	found, err := x.State.store.Claim(ctx, dedupe.Delivery{Token: x.plan.marks.Token, Body: x.plan.marks.Body})
	if err == nil && found.State == dedupe.New {
		err = found.Claim.Release(ctx)
	}
	if err != nil {
		return storeFailed(err)
	}
	return when(found.State == dedupe.Replayed, tokenReplayed)
}

func (x *exchange) claimDelivery() *stop {
	d := &x.plan.marks
	d.Nonce = x.mark(dedupe.NonceKind, x.verdict.Nonce, x.replayWindow(&x.verdict))
	// These belong to the signature, so no failure of the store lets a delivery pass without them.
	verifying := d.Nonce.TTL > 0 || d.Token.TTL > 0
	if d.ID.TTL == 0 && d.Seek == (dedupe.Seek{}) && !verifying && !x.sharesBudget() {
		return nil
	}
	x.hashBody()
	// A sender that has hung up by now may never retry, so its delivery still goes on.
	ctx := context.WithoutCancel(x.request.Context)
	found, wait, err := x.claimWithinBudget(ctx)
	if found.State == dedupe.Noted {
		// The body first arrived as the other kind, and that settles it.
		x.follow(x.arrival.bodyPlan(!x.plan.dated))
		found, wait, err = x.claimWithinBudget(ctx)
	}
	if wait > 0 {
		return x.overBudget(wait)
	} else if err != nil || found.State == dedupe.New {
		d.Token = dedupe.Mark{} // it is bound, or a second try would only delay the 503
	}
	if err == nil && found.State == dedupe.New && x.config.VerifyOnly {
		err, found.Claim = found.Claim.Keep(ctx, nil), nil
	}
	if err != nil && !verifying && !x.toQueue && x.passesUnchecked() {
		x.Outcome.StoreError = fmt.Errorf("delivering without the duplicate check: %w", err)
		return nil
	} else if err != nil {
		return storeFailed(err)
	}
	switch found.State {
	case dedupe.New:
		x.claim = found.Claim
		if d.Seek.Once != (dedupe.Key{}) {
			x.hangUp = watchHangUp(x.request.Context, x.State.store, x.arrival.hangUpMarks(&x.plan))
		}
		return nil
	case dedupe.InProgress:
		return &stop{
			code: inProgress, status: when(x.habits.GivesUpOn4xx, http.StatusServiceUnavailable),
			cause: "the application is still handling an earlier copy: if this is common, it is slower than the sender's timeout",
		}
	case dedupe.Replayed:
		return &stop{code: replayed, cause: "the signature's nonce has been used before: " +
			"the sender must sign each attempt afresh, or this is a replay"}
	}
	return x.stopCopy(stoppedCopy{&x.arrival, &x.plan, found})
}

// passesUnchecked reports whether a failure of the store lets the delivery through.
// A body that may repeat, and has no id, is too seldom a copy to be refused for that.
func (x *exchange) passesUnchecked() bool {
	return x.config.OnStoreFailure == asNew || x.arrival.who.id == "" && !x.plan.dated && !x.arrival.mayHaveAged()
}

// noteRow remembers how a body first arrived, for one that leaves no receipt.
// A copy could otherwise settle that, under a type that is not signed.
func (x *exchange) noteRow(p *plan) error {
	if !x.isTypeSwappable() || p.row.TTL <= 0 {
		return nil
	}
	return x.storeNote(dedupe.Delivery{Note: p.row, Seek: dedupe.Seek{Note: p.marks.Seek.Note}})
}

func (x *exchange) isTypeSwappable() bool {
	return x.habits.Dated != nil && !x.habits.SharesBodies && !x.verdict.Signed.Has(schemes.Event)
}

// noteIgnored is noteRow for an event that is not wanted.
func (x *exchange) noteIgnored() {
	if x.isTypeSwappable() && x.config.Dedupe > 0 {
		x.noteArrival()
		x.Outcome.StoreError = x.noteRow(new(x.arrival.plan()))
	}
}

// storeNote stores the note of a delivery that has no other mark.
func (x *exchange) storeNote(d dedupe.Delivery) error {
	ctx := context.WithoutCancel(x.request.Context)
	found, err := x.State.store.Claim(ctx, d)
	if found.Claim != nil {
		return found.Claim.Release(ctx)
	}
	return err
}

func storeFailed(err error) *stop {
	return &stop{code: unavailable, cause: "the store failed, so check its disk or its server: " + err.Error()}
}

func (x *exchange) stopCopy(c stoppedCopy) *stop {
	s := &stop{result: Duplicate, code: duplicate, cause: c.cause()}
	if first := c.firstID(); x.arrival.who.id == "" && first != "" {
		x.Outcome.Key = first
	} else if first != x.plan.id {
		x.noteCopy(c.stoppedBy())
	}
	switch {
	case c.cameElsewhere():
		return &stop{code: duplicate, cause: s.cause + ", but at another path: this is a replay, or a second route " +
			"that needs an endpoint of its own or `duplicates_by path`"}
	case c.found.State == dedupe.Changed && x.config.OnChangedBody == refuseAsConflict:
		return &stop{code: keyReused, cause: "this id was handled with another body: set on_changed_body " +
			"duplicate if the sender's retries differ, or deliver if it reuses ids; it was " + s.cause}
	case x.onDuplicate == refuseAsConflict:
		return s
	case x.onDuplicate == replayFirst:
		s.reply = replayOf(c.found.Match, x.r.Header)
	}
	if s.reply == nil {
		s.reply = x.acknowledgement(duplicateReply)
	}
	return s
}

// noteCopy ties the id of a stopped copy to the key that stopped it, so that forget takes that id too.
func (x *exchange) noteCopy(stoppedBy dedupe.Key) {
	if x.State.repeatable.Count("\x00copies of "+x.config.Name, x.bodySource(), notedCopiesPerMinute, x.request.Now) > 0 {
		return
	}
	note := dedupe.Note{Mark: x.mark(dedupe.IDKind, x.plan.id, x.config.Dedupe), For: stoppedBy}
	// After a failure, forget still takes the first delivery's id.
	_ = x.storeNote(dedupe.Delivery{Note: note})
}

// newRecorder returns the writer for the application's answer to an inline delivery.
func (x *exchange) newRecorder() *recorder {
	return &recorder{
		ResponseWriter: x.w, keepReply: x.claim != nil && x.onDuplicate == replayFirst, bare: x.habits.BareAnswers, hangUp: x.hangUp,
	}
}

func (x *exchange) settle(ctx context.Context, reply *recorder) {
	o := &x.Outcome
	if reply.status != 0 {
		o.Status = reply.status
	}
	if !reply.succeeded() {
		o.Result = Failed
		x.noteRepeatable()
		return
	}
	o.Result = Delivered
	if x.claim != nil {
		// The hang-up's receipt comes first, so that a retry which both would stop uses it up.
		kept := reply.kept()
		o.StoreError = errors.Join(x.hangUp.keep(kept), x.claim.Keep(ctx, kept))
		x.claim = nil
	}
}

func (x *exchange) release() {
	if x.claim != nil {
		ctx := context.WithoutCancel(x.request.Context)
		x.Outcome.StoreError = errors.Join(x.noteRow(&x.plan), x.retryID.handOn(ctx), x.hangUp.release(), x.claim.Release(ctx))
		x.claim = nil
	}
}
