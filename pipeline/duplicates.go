package pipeline

import (
	"context"
	"fmt"
	"net/http"

	"github.com/caddyhookwall/caddy-hookwall/dedupe"
	"github.com/caddyhookwall/caddy-hookwall/schemes"
)

// duplicateCheck is a request's state in the duplicate check.
type duplicateCheck struct {
	delivery dedupe.Delivery
	claim    dedupe.Claim // nil unless one is held

	budgetSpent bool
	// replayProof means that its receipt will stop every copy, whatever is changed in one.
	replayProof bool
}

// noteToken has a signed token tied to its first body: by the claim, or else by bindToken.
func (x *exchange) noteToken() *stop {
	if x.verdict.Token != "" {
		x.hashBody()
		x.delivery.Token = x.mark(dedupe.TokenKind, x.verdict.Token, x.replayWindow())
	}
	return nil
}

var tokenReplayed = &stop{code: replayed, cause: "the signature has come with another body before, so this is a replay"}

// bindToken is for a request that stops without a claim, as a duplicate or an
// ignored event does. Its token could otherwise be put on any body.
func (x *exchange) bindToken() *stop {
	if x.delivery.Token.TTL == 0 {
		return nil
	}
	ctx := context.WithoutCancel(x.request.Context)
	found, err := x.State.store.Claim(ctx, dedupe.Delivery{Token: x.delivery.Token, Body: x.delivery.Body})
	if err == nil && found.State == dedupe.New {
		err = found.Claim.Release(ctx)
	}
	if err != nil {
		return storeFailed(err)
	}
	return when(found.State == dedupe.Replayed, tokenReplayed)
}

func (x *exchange) claimDelivery() *stop {
	d := &x.delivery
	d.Nonce = x.mark(dedupe.NonceKind, x.verdict.Nonce, x.replayWindow())
	// These belong to the signature, so no failure of the store lets a delivery pass without them.
	verifying := d.Nonce.TTL > 0 || d.Token.TTL > 0
	if d.ID.TTL == 0 && !verifying && !x.sharesBudget() {
		return nil
	}
	x.hashBody()
	// A sender that has hung up by now may never retry, so its delivery still goes on.
	ctx := context.WithoutCancel(x.request.Context)
	found, wait, err := x.claimWithinBudget(ctx)
	if wait > 0 {
		return x.overBudget(wait)
	} else if err != nil || found.State == dedupe.New {
		d.Token = dedupe.Mark{} // it is bound, or a second try would only delay the 503
	}
	if err == nil && found.State == dedupe.New && x.config.VerifyOnly {
		err, found.Claim = found.Claim.Keep(ctx, nil), nil
	}
	if err != nil && x.config.OnStoreFailure == asNew && !x.toQueue && !verifying {
		x.Outcome.StoreError = fmt.Errorf("delivering without the duplicate check: %w", err)
		return nil
	} else if err != nil {
		return storeFailed(err)
	}
	switch found.State {
	case dedupe.New:
		x.claim = found.Claim
		return nil
	case dedupe.InProgress:
		return &stop{
			code: inProgress, status: when(x.habits.GivesUpOn4xx, http.StatusServiceUnavailable),
			cause: "the application is still handling an earlier copy: if this is common, it is slower than the sender's timeout",
		}
	case dedupe.Replayed:
		return &stop{code: replayed, cause: "the signature's nonce has been used before: " +
			"the sender must sign each attempt afresh, or this is a replay"}
	case dedupe.Changed:
		if x.config.OnChangedBody == refuseAsConflict {
			return &stop{code: keyReused, cause: "this id was handled with another body: set on_changed_body " +
				"duplicate if the sender's retries differ, or deliver if it reuses ids"}
		}
	}
	return x.stopDuplicate(found.Reply)
}

func storeFailed(err error) *stop {
	return &stop{code: unavailable, cause: "the store failed, so check its disk or its server: " + err.Error()}
}

func (x *exchange) stopDuplicate(first *dedupe.Reply) *stop {
	s := &stop{result: Duplicate, code: duplicate, cause: "this delivery has already been handled or queued"}
	switch {
	case x.config.OnDuplicate == refuseAsConflict:
	case x.config.OnDuplicate == replayFirst && first != nil:
		s.reply = &schemes.Reply{Status: first.Status, Header: http.Header{}, Body: string(first.Body)}
		if first.ContentType != "" {
			s.reply.Header.Set("Content-Type", first.ContentType)
		}
		if first.ContentEncoding != "" {
			s.reply.Header.Set("Content-Encoding", first.ContentEncoding)
		}
	default:
		s.reply = x.acknowledgement(duplicateReply)
	}
	return s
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
		o.StoreError = x.claim.Keep(ctx, reply.kept())
		x.claim = nil
	}
}

func (x *exchange) release() {
	if x.claim != nil {
		x.Outcome.StoreError = x.claim.Release(context.WithoutCancel(x.request.Context))
		x.claim = nil
	}
}
