package pipeline

import (
	"context"
	"errors"
	"sync"

	"github.com/caddyhookwall/caddy-hookwall/dedupe"
)

// A hangUp watches for the sender of a repeatable body to leave before its
// answer. Only then is a retry to be expected, which nothing else would tell
// from a real repeat. A nil hangUp watches nothing.
//
// The retry's marks are claimed as the sender leaves, so that a retry which
// comes while the application is at work is told to wait.
type hangUp struct {
	sender context.Context
	stop   func() bool
	// claim claims the retry's marks at its first call.
	claim          func() (dedupe.Result, error)
	answered, left bool
}

func watchHangUp(sender context.Context, store dedupe.Store, retry dedupe.Delivery) *hangUp {
	h := &hangUp{sender: sender}
	h.claim = sync.OnceValues(func() (dedupe.Result, error) {
		// A deadline is the server's doing, and the sender is still there to be answered.
		if !errors.Is(sender.Err(), context.Canceled) {
			return dedupe.Result{}, nil
		}
		return store.Claim(context.WithoutCancel(sender), retry)
	})
	h.stop = context.AfterFunc(sender, func() { _, _ = h.claim() }) // settle gets the result
	return h
}

// noteAnswer ends the watch before the answer is written. A sender that has its answer may close at once.
func (h *hangUp) noteAnswer() {
	if h != nil && !h.answered {
		h.stop()
		h.answered, h.left = true, h.sender.Err() != nil
	}
}

// keep leaves a receipt for the retry, if the sender left.
func (h *hangUp) keep(reply *dedupe.Reply) error {
	return h.settle(func(ctx context.Context, claim dedupe.Claim) error { return claim.Keep(ctx, reply) })
}

// release lets the retry through. It does nothing after keep.
func (h *hangUp) release() error {
	return h.settle(func(ctx context.Context, claim dedupe.Claim) error { return claim.Release(ctx) })
}

func (h *hangUp) settle(end func(context.Context, dedupe.Claim) error) error {
	h.noteAnswer()
	if h == nil || !h.left {
		return nil
	}
	h.left = false
	found, err := h.claim()
	if found.Claim == nil {
		return err
	}
	return end(context.WithoutCancel(h.sender), found.Claim)
}
