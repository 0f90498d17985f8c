package pipeline

import (
	"context"
	"fmt"
	"math"
	"time"

	"github.com/caddyhookwall/caddy-hookwall/dedupe"
)

// A sharedStore keeps the budgets too, for all the instances that use it.
type sharedStore interface {
	// ClaimWithin is Claim, and in the same step spends the endpoint's budget on a
	// new delivery. If none is left it stores nothing, and returns only the wait.
	ClaimWithin(ctx context.Context, d dedupe.Delivery, endpoint string, perMinute int) (dedupe.Result, time.Duration, error)
	Refund(ctx context.Context, endpoint string) error
}

// A spentBudget is a shared store's word that a limit is reached, and until when.
type spentBudget struct {
	limit int
	until time.Time
}

// checkBudget refuses a request before its signature is checked, if the budget is spent.
func (x *exchange) checkBudget() *stop {
	if x.config.RateLimit < 0 {
		return nil
	}
	if s := x.spentBudget(); s != nil && !x.cannotWait() {
		return s
	}
	return nil
}

// cannotWait reports whether a request is a question among notifications, such as whether
// to authorize a card. No retry could stand in for it, so the default budget does not stop it.
func (x *exchange) cannotWait() bool {
	return x.hasDefaultBudget && x.habits.IgnoresReply != nil && x.readsReply()
}

func (x *exchange) spentBudget() *stop {
	limit, now := x.config.RateLimit, x.request.Now
	if known, is := x.State.spent.Load(x.config.Name); is {
		if spent := known.(spentBudget); limit <= spent.limit && now.Before(spent.until) {
			return x.overBudget(spent.until.Sub(now))
		}
		x.State.spent.CompareAndDelete(x.config.Name, known)
	}
	return x.overBudget(x.State.budgets.Wait(x.config.Name, limit, now))
}

func (x *exchange) spendBudget() *stop {
	if x.config.RateLimit < 0 {
		return nil
	}
	if !x.budgetSpent {
		if wait := x.State.budgets.Spend(x.config.Name, x.budget(), x.request.Now); wait > 0 {
			return x.overBudget(wait)
		}
	}
	// Where nothing is signed, whoever captured a request can send any body.
	if !x.plan.replayProof && x.verdict.Nonce == "" && x.verdict.Signed != 0 {
		x.noteRepeatable()
	}
	return nil
}

// noteRepeatable is for a body whose copies will count as new deliveries.
func (x *exchange) noteRepeatable() {
	if x.config.RateLimit > 0 {
		x.State.repeatable.Count(x.config.Name, x.bodySource(), 1, x.config.Now())
	}
}

// refundBudget is for a delivery that a check stops after its claim, as a sanitizer can.
func (x *exchange) refundBudget() {
	if x.budgetSpent {
		// A failure costs one delivery of this minute's budget.
		_ = x.State.shared.Refund(context.WithoutCancel(x.request.Context), x.config.Name)
	}
}

func (x *exchange) sharesBudget() bool { return x.State.shared != nil && x.config.RateLimit > 0 }

// claimWithinBudget spares a shared budget a round trip of its own.
func (x *exchange) claimWithinBudget(ctx context.Context) (found dedupe.Result, wait time.Duration, err error) {
	if !x.sharesBudget() {
		found, err = x.State.store.Claim(ctx, x.plan.marks)
		return found, 0, err
	}
	limit := x.budget()
	found, wait, err = x.State.shared.ClaimWithin(ctx, x.plan.marks, x.config.Name, limit)
	x.budgetSpent = found.Claim != nil
	if wait > 0 {
		x.State.spent.Store(x.config.Name, spentBudget{limit, x.config.Now().Add(wait)})
	}
	return found, wait, err
}

// budget is how much of the rate limit this delivery may use. Whoever captured
// a repeatable one could spend the budget on it, so its copies leave a quarter.
func (x *exchange) budget() int {
	limit := x.config.RateLimit
	if x.cannotWait() {
		return math.MaxInt32
	}
	if x.State.repeatable.Wait(x.config.Name, x.bodySource(), 1, x.request.Now) > 0 {
		limit -= limit / 4
	}
	return limit
}

func (x *exchange) overBudget(wait time.Duration) *stop {
	if wait == 0 {
		return nil
	}
	spent := "the budget of %d deliveries a minute is spent"
	if x.budget() < x.config.RateLimit {
		spent = "this body repeats, and so may use only three quarters of the budget of %d deliveries a minute"
	}
	return &stop{code: rateLimited, wait: wait, cause: fmt.Sprintf(spent, x.config.RateLimit) + ": raise rate_limit if the application can take more"}
}
