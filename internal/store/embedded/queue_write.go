package embedded

import (
	"context"
	"errors"
	"math"
	"slices"
	"time"

	"github.com/caddyhookwall/caddy-hookwall/dedupe"
	"github.com/caddyhookwall/caddy-hookwall/internal/queue"
)

// held is the expiry of a mark whose delivery is pending.
const held = math.MaxUint32

// Add implements queue.Store.
func (s *Store) Add(ctx context.Context, taken dedupe.Claim, d queue.Delivery, request []byte, maxSize int64) error {
	var fits bool
	err := s.write(ctx, func(c *change) (err error) {
		// A commit that failed only in its last sync has stored it already.
		if _, err := c.update([]queue.ID{d.ID}, drop); err != nil {
			return err
		}
		if fits, err = c.makeRoom(&d, maxSize); err != nil || !fits {
			return err
		}
		r := &row{Delivery: d}
		if taken != nil {
			if err := c.keepQueued(taken.(*claim), r); err != nil {
				return err
			}
		}
		for number, piece := range slices.Collect(slices.Chunk(request, pieceSize)) {
			if err := c.requests.Put(pieceKey(d.ID, number), piece); err != nil {
				return err
			}
		}
		return c.save(r)
	})
	if err == nil && !fits {
		return queue.ErrFull
	}
	return err
}

func drop(d *queue.Delivery) bool {
	d.State = queue.Dropped
	return true
}

func (c *change) makeRoom(d *queue.Delivery, maxSize int64) (fits bool, err error) {
	s, err := c.summary(d.Endpoint)
	if err != nil || s.Bytes+d.Size > maxSize {
		return false, err
	}
	// A lowered max_size is reached step by step, so that no sender waits for it.
	for goal := max(maxSize-d.Size-s.Bytes, s.DeliveredBytes-16*d.Size); s.DeliveredBytes > goal; {
		oldest := firstKey(c.lanes, lanePrefix(deliveredLane, d.Endpoint))
		if oldest == nil {
			return false, errDamaged
		}
		if err := c.expire(oldest); err != nil {
			return false, err
		}
	}
	return true, nil
}

// keepQueued turns a claim into the receipt of a pending delivery.
func (c *change) keepQueued(taken *claim, r *row) (err error) {
	c.committed = append(c.committed, taken.releaseLocked)
	whole := taken.receipt(c.store.options.Now())
	following := receipt{body: whole.body, perBody: whole.perBody, facts: whole.facts}
	if r.KeepFor = taken.ID.TTL; r.KeepFor > 0 {
		for i, mark := range [...]dedupe.Mark{idMark: taken.ID, guardMark: taken.Guard} {
			// A guard that was to end before the id still does.
			if mark.TTL >= r.KeepFor {
				whole.marks[i].expires = held
				following.marks[i] = whole.marks[i]
			}
		}
		if r.Receipt = following.encode(); taken.Guard.TTL > r.KeepFor {
			r.GuardFor = taken.Guard.TTL
		}
	}
	if !whole.empty() {
		r.Sequence, err = c.addReceipt(whole)
	}
	return err
}

// Update implements queue.Store.
func (s *Store) Update(ctx context.Context, ids []queue.ID, edit func(*queue.Delivery) bool) (changed []queue.Delivery, err error) {
	err = s.write(ctx, func(c *change) (err error) {
		changed, err = c.update(ids, edit)
		return err
	})
	if err != nil {
		return nil, err
	}
	return changed, nil
}

// Settle implements queue.Store.
func (s *Store) Settle(ctx context.Context, id queue.ID, edit func(*queue.Delivery)) (settled *queue.Delivery, err error) {
	err = s.write(ctx, func(c *change) error {
		changed, err := c.update([]queue.ID{id}, func(d *queue.Delivery) bool {
			edit(d)
			return true
		})
		if settled = nil; len(changed) > 0 {
			settled = &changed[0]
		}
		c.ended = append(c.ended, id)
		return err
	})
	if err != nil {
		return nil, err
	}
	return settled, nil
}

func (c *change) update(ids []queue.ID, edit func(*queue.Delivery) bool) (changed []queue.Delivery, err error) {
	for _, id := range ids {
		r, err := c.row(id)
		if err != nil {
			return nil, err
		}
		if r == nil {
			continue
		}
		before := r.Delivery
		if !edit(&r.Delivery) {
			continue
		}
		if err := errors.Join(c.list(&before, -1), c.followWithReceipt(r, before.State), c.save(r)); err != nil {
			return nil, err
		}
		changed = append(changed, r.Delivery)
	}
	return changed, nil
}

// followWithReceipt holds or lets go a receipt as its delivery becomes or stops being pending.
func (c *change) followWithReceipt(r *row, before queue.State) (err error) {
	state := r.Delivery.State
	if r.Receipt == nil || (before == queue.Pending) == (state == queue.Pending) {
		return nil
	}
	var following receipt
	if err := following.decode(r.Receipt, true); err != nil {
		return err
	}
	if state == queue.Pending {
		r.Sequence, err = c.addReceipt(following)
		return err
	}
	_, err = c.editReceipt(r.Sequence, func(stored *receipt) bool {
		// The operator may have had it forgotten, and its number be another's by now.
		if stored.marks[idMark] != following.marks[idMark] {
			return false
		}
		for i, life := range [...]time.Duration{idMark: r.KeepFor, guardMark: max(r.KeepFor, r.GuardFor)} {
			switch mark := &stored.marks[i]; {
			case state != queue.Delivered:
				stored.end(i)
			case mark.expires == held:
				*mark = newStoredMark(dedupe.Mark{Key: mark.key, TTL: life}, c.store.options.Now())
			}
		}
		return true
	})
	return err
}

// SetPaused implements queue.Store.
func (s *Store) SetPaused(ctx context.Context, endpoint string, paused bool) error {
	return s.write(ctx, func(c *change) error {
		summary, err := c.summary(endpoint)
		if err == nil {
			summary.Paused = paused
		}
		return err
	})
}

var _ queue.Store = (*Store)(nil)
