package embedded

import (
	"math"

	"github.com/caddyhookwall/caddy-hookwall/dedupe"
	"github.com/caddyhookwall/caddy-hookwall/internal/store"
)

// resendPrefix starts the index keys of the dead jobs that have a row's queue, id and body. It is nil for a job without a receipt.
func resendPrefix(r *row) (prefix []byte, facts dedupe.Facts) {
	var following receipt
	if following.decode(r.Receipt, true) != nil {
		return nil, facts
	}
	joined := joinBody(following.marks[idMark].key, following.body)
	return append(indexPrefix(resendIndex, r.Job.Queue()), joined[:]...), following.facts
}

// resendKey returns the key by which the sender's resend finds a job, or nil unless that is dead and has a receipt.
func resendKey(r *row) []byte {
	if r.Job.State != store.Dead {
		return nil
	}
	prefix, _ := resendPrefix(r)
	if prefix == nil {
		return nil
	}
	return append(prefix, r.Job.ID.Key()...)
}

// settleResent marks as delivered the dead jobs that a job which has just been delivered is a resend of.
func (t *tables) settleResent(resend *row) error {
	if counts, err := t.counts(resend.Job.Queue()); err != nil || counts.Dead == 0 {
		return err
	}
	prefix, facts := resendPrefix(resend)
	if prefix == nil {
		return nil
	}
	delivered := dedupe.Delivery{Facts: facts, ByPath: resend.ByPath}
	for _, key := range t.jobIndex.keys(prefix, nil, math.MaxInt) {
		letter, err := t.listedRow(key)
		if err != nil {
			return err
		}
		if letter == nil {
			continue
		}
		if _, facts := resendPrefix(letter); !delivered.Concerns(facts) {
			continue
		}
		before := *letter
		letter.Job.State, letter.Job.Due, letter.Job.ResentAs = store.Delivered, resend.Job.Due, resend.Job.ID.Message
		if err := t.replace(&before, letter); err != nil {
			return err
		}
	}
	return nil
}
