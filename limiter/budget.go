package limiter

import (
	"maps"
	"sync"
	"time"
)

// Budgets are the delivery budgets of all endpoints. The zero value is ready.
// They take memory only for the endpoints that have spent some in the last few minutes.
type Budgets struct {
	mu      sync.Mutex
	budgets map[string]*budget
	swept   time.Time
}

type budget struct {
	window window
	// spentLimit and any lower limit are used up elsewhere until spentUntil.
	spentLimit int
	spentUntil time.Time
}

// Wait returns how long an endpoint's budget stays used up, here or elsewhere, or zero.
func (b *Budgets) Wait(endpoint string, perMinute int, now time.Time) time.Duration {
	b.mu.Lock()
	defer b.mu.Unlock()
	switch found := b.budgets[endpoint]; {
	case found == nil:
		return 0
	case perMinute <= found.spentLimit && now.Before(found.spentUntil):
		return found.spentUntil.Sub(now)
	default:
		return found.window.wait(perMinute, now)
	}
}

// Spend takes one delivery from the budget. If none is left here it returns the wait.
func (b *Budgets) Spend(endpoint string, perMinute int, now time.Time) time.Duration {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.track(endpoint, now).window.take(perMinute, now)
}

// MarkSpent notes that a budget which is also counted elsewhere has reached a limit there, and for how long.
func (b *Budgets) MarkSpent(endpoint string, perMinute int, now time.Time, wait time.Duration) {
	b.mu.Lock()
	defer b.mu.Unlock()
	found := b.track(endpoint, now)
	found.spentLimit, found.spentUntil = perMinute, now.Add(wait)
}

// track returns an endpoint's budget, which it adds if need be. Once a minute it drops those that hold no count.
func (b *Budgets) track(endpoint string, now time.Time) *budget {
	if b.budgets == nil {
		b.budgets = map[string]*budget{}
	}
	if now.Sub(b.swept).Abs() >= period {
		b.swept = now
		maps.DeleteFunc(b.budgets, func(_ string, old *budget) bool {
			return now.Sub(old.window.start) >= period && !now.Before(old.spentUntil)
		})
	}
	if b.budgets[endpoint] == nil {
		b.budgets[endpoint] = &budget{}
	}
	return b.budgets[endpoint]
}
