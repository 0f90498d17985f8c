package pipeline

import (
	"cmp"
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/caddyhookwall/caddy-hookwall/dedupe"
	"github.com/caddyhookwall/caddy-hookwall/internal/spool"
	"github.com/caddyhookwall/caddy-hookwall/limiter"
)

// State is what endpoints remember between requests. It goes by their names,
// so endpoints can be replaced without resetting a claim, a budget or a guard.
type State struct {
	// Bodies uses memory alone, unless it is replaced before the first request.
	Bodies *spool.Spool

	store   dedupe.Store
	budgets limiter.Budgets
	// With a shared store, budgets count only while that fails, and spent holds a spentBudget by endpoint.
	shared sharedStore
	spent  sync.Map
	// diagnoses bounds the work spent on explaining bad signatures.
	diagnoses limiter.Budgets
	// refusals counts by client address; repeatable notes the bodies that the
	// application did not take, or whose copies no receipt would stop.
	refusals, repeatable *limiter.Guard
	// longestTimeout is the largest BackendTimeout among the requests so far.
	longestTimeout atomic.Int64
}

// NewState returns a State, which must be closed. The store stays the caller's.
func NewState(store dedupe.Store) (*State, error) {
	refusals, err := limiter.NewGuard()
	if err != nil {
		return nil, err
	}
	repeatable, err := limiter.NewGuard()
	if err != nil {
		refusals.Close()
		return nil, err
	}
	shared, _ := store.(sharedStore)
	return &State{Bodies: spool.New("", nil), store: store, shared: shared, refusals: refusals, repeatable: repeatable}, nil
}

// AdmitAttempt waits until a queued request of this size fits in bodyMemory, which is zero for the default.
func (s *State) AdmitAttempt(ctx context.Context, size, bodyMemory int64) (*spool.Body, error) {
	return s.Bodies.Admit(ctx, size, cmp.Or(bodyMemory, defaultBodyMemory))
}

// LongestTimeout returns the most time that any request has had for its application.
func (s *State) LongestTimeout() time.Duration { return time.Duration(s.longestTimeout.Load()) }

func (s *State) noteTimeout(timeout time.Duration) {
	for longest := s.LongestTimeout(); timeout > longest; longest = s.LongestTimeout() {
		s.longestTimeout.CompareAndSwap(int64(longest), int64(timeout))
	}
}

// Close frees the state once no request is using it.
func (s *State) Close() {
	s.refusals.Close()
	s.repeatable.Close()
}
