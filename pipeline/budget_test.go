package pipeline_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/caddyhookwall/caddy-hookwall/dedupe"
)

// A countingStore counts budgets, as a store does that instances share. Its minute never ends.
type countingStore struct {
	dedupe.Store
	spent, claims int
}

func (s *countingStore) Claim(ctx context.Context, d dedupe.Delivery) (dedupe.Result, error) {
	s.claims++
	found, err := s.Store.Claim(ctx, d)
	if found.Claim == nil || d.Budget.PerMinute == 0 {
		return found, err
	}
	if s.spent >= d.Budget.PerMinute {
		return dedupe.Result{Wait: 20 * time.Second}, found.Claim.Release(ctx)
	}
	s.spent++
	found.Claim = countedClaim{found.Claim, s}
	return found, nil
}

type countedClaim struct {
	dedupe.Claim
	store *countingStore
}

func (c countedClaim) Refund(context.Context) error {
	c.store.spent--
	return nil
}

func openShared(t *testing.T, c config) (*gate, *countingStore) {
	g := open(t, c)
	shared := &countingStore{Store: g.store.Store}
	g.store.Store = shared
	return g, shared
}

const overBudget = "429 rate_limited"

func TestABudgetThatOtherInstancesHaveSpent(t *testing.T) {
	for name, remembers := range map[string]time.Duration{"with receipts": day, "dedupe off": 0} {
		t.Run(name, func(t *testing.T) {
			g, shared := openShared(t, with(options{RateLimit: new(8), Dedupe: lasting(remembers)}))
			shared.spent = 8
			g.run(
				step{want: overBudget, id: "a", reply: pairs{"Retry-After": "20"}, cause: "the budget of 8 deliveries"},
				step{want: overBudget, forged: true, after: 19 * time.Second, reply: pairs{"Retry-After": "1"}},
			)
			if shared.claims != 1 {
				t.Errorf("the store was asked %d times, want once", shared.claims)
			}
			shared.spent = 0
			g.run(step{want: "401 invalid_signature", forged: true, after: time.Second}, step{want: delivered, id: "a"})
		})
	}
}

func TestRepeatsLeaveAQuarterOfASharedBudget(t *testing.T) {
	g, shared := openShared(t, with(options{RateLimit: new(8)}))
	shared.spent = 5
	g.run(
		step{want: "500 app", id: "captured", app: crashes},
		step{want: overBudget, id: "captured", cause: "three quarters"},
		step{want: delivered, id: "real", body: "{}"},
	)
}

func TestOnlyADeliveryThatPassesSpendsASharedBudget(t *testing.T) {
	limited := with(options{RateLimit: new(1)})
	g, shared := openShared(t, sanitizing(func([]byte) ([]byte, error) { return nil, errors.New("broken") }, limited))
	g.run(step{want: "500 sanitizer_failed", id: "a", times: 3}, step{want: "500 app", id: "a", app: crashes, reload: &limited})
	if shared.spent != 1 {
		t.Errorf("%d were spent, want 1", shared.spent)
	}
}

func TestABudgetAloneNeedsNoWorkingStore(t *testing.T) {
	g := open(t, with(options{RateLimit: new(2), Dedupe: lasting(0)}))
	g.store.failClaim = true
	g.run(step{want: delivered, id: "#", body: `{"n":#}`, times: 2}, step{want: overBudget, id: "more"})
}
