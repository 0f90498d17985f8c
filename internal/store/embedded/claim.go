package embedded

import (
	"bytes"
	"context"
	"crypto/subtle"
	"fmt"
	"slices"
	"time"

	"github.com/caddyhookwall/caddy-hookwall/dedupe"
)

// claim is a delivery in the form that the store compares and keeps.
type claim struct {
	store *Store
	marks [markCount]dedupe.Mark
	body  digest
	// perBodyID is the id joined to the body. A PerBody delivery is claimed and
	// indexed under it, so that one id with many bodies makes no long chain.
	perBodyID dedupe.Key
	perBody   bool
}

// reading is what a claim has read from one file. Sequence numbers mean nothing
// in the file that replaces a damaged one.
type reading struct {
	file     *file
	receipts map[uint64]*receipt
}

// joinBody needs no hash of its own: both halves are digests, and the result is not stored.
func joinBody(id dedupe.Key, body digest) dedupe.Key {
	subtle.XORBytes(id[:], id[:], body[:])
	return id
}

// Claim implements dedupe.Store.
func (s *Store) Claim(ctx context.Context, d dedupe.Delivery) (dedupe.Result, error) {
	if err := s.awaitLoad(ctx); err != nil {
		return dedupe.Result{}, err
	}
	c := &claim{
		store: s, body: digest(d.Body[:]), perBody: d.PerBody,
		marks: [markCount]dedupe.Mark{idMark: d.ID, guardMark: d.Guard, nonceMark: d.Nonce, tokenMark: d.Token},
	}
	c.perBodyID = joinBody(d.ID.Key, c.body)
	now := s.options.Now()

	// The index only names candidates, and reading one must not hold up other
	// claims. So read outside the lock, and look again until none is unread.
	var read reading
	for {
		result, unread, err := c.attempt(&read, now)
		if len(unread) == 0 {
			return result, err
		}
		if read.receipts == nil {
			read.receipts = map[uint64]*receipt{}
		}
		for _, sequence := range unread {
			if read.receipts[sequence], err = read.file.get(sequence); err != nil {
				return dedupe.Result{}, fmt.Errorf("reading a receipt from %s: %w", s.path, err)
			}
		}
	}
}

// attempt decides the claim, unless it first needs receipts from the file.
func (c *claim) attempt(read *reading, now time.Time) (result dedupe.Result, unread []uint64, err error) {
	s := c.store
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.index == nil {
		return result, nil, s.failure
	}
	if read.file != s.file {
		read.file = s.file
		clear(read.receipts)
	}
	tokenBound := false
	for _, sequence := range c.candidates() {
		r := read.receipts[sequence]
		if sequence >= s.written && !s.unwritten[sequence-s.written].reserved {
			r = &s.unwritten[sequence-s.written]
		} else if r == nil {
			unread = append(unread, sequence)
			continue
		}
		// A receipt can outlast its guard by days. Without this, a body that is
		// sent again and again would have all its earlier receipts read each time.
		s.index.removeExpired(sequence, r, now)
		tokenBound = tokenBound || c.shares(tokenMark, r, now)
		if state := c.against(r, now); state > result.State {
			result.State, result.Reply = state, r.reply
		}
	}
	if result.State == dedupe.Replayed {
		result.Reply = nil
	}
	if len(unread) > 0 || result.State != dedupe.New {
		return result, unread, nil
	}
	for key := range c.heldKeys {
		if _, held := s.claims[key]; held {
			return dedupe.Result{State: dedupe.InProgress}, nil, nil
		}
	}
	if s.failure != nil {
		return result, nil, s.failure
	}
	for key := range c.heldKeys {
		s.claims[key] = struct{}{}
	}
	if !tokenBound {
		s.appendLocked(c.receipt(now, tokenMark), now)
	}
	return dedupe.Result{Claim: c}, nil, nil
}

// candidates lists the receipts that may share a mark with c.
func (c *claim) candidates() []uint64 {
	keys := append(make([]dedupe.Key, 0, markCount+1), c.perBodyID)
	for _, mark := range c.marks {
		if mark.TTL > 0 {
			keys = append(keys, mark.Key)
		}
	}
	found := c.store.index.find(keys...)
	slices.Sort(found)
	return slices.Compact(found)
}

func (c *claim) shares(mark int, r *receipt, now time.Time) bool {
	return c.marks[mark].TTL > 0 && r.marks[mark].key == c.marks[mark].Key && r.marks[mark].live(now)
}

// against says what one receipt means for c.
func (c *claim) against(r *receipt, now time.Time) dedupe.State {
	sameID, sameBody := c.shares(idMark, r, now), c.body == r.body
	switch {
	case c.shares(nonceMark, r, now), c.shares(tokenMark, r, now) && !sameBody:
		return dedupe.Replayed
	case sameID && sameBody, c.shares(guardMark, r, now):
		return dedupe.Duplicate
	case sameID && !c.perBody && !r.perBody:
		return dedupe.Changed
	}
	return dedupe.New
}

// heldKeys yields the keys that c keeps from others while it lasts.
func (c *claim) heldKeys(yield func(dedupe.Key) bool) {
	// Every delivery holds perBodyID, so that a copy is still stopped when a
	// reload changes PerBody.
	if c.marks[idMark].TTL > 0 && !yield(c.perBodyID) {
		return
	}
	for i, mark := range c.marks[:tokenMark] {
		if i == idMark && c.perBody {
			continue
		}
		if mark.TTL > 0 && !yield(mark.Key) {
			return
		}
	}
}

func (c *claim) receipt(now time.Time, marks ...int) receipt {
	r := receipt{body: c.body, perBody: c.perBody}
	for _, i := range marks {
		if c.marks[i].TTL > 0 {
			r.marks[i] = newStoredMark(c.marks[i], now)
		}
	}
	return r
}

// Keep implements dedupe.Claim. The receipt counts at once, and reaches the disk shortly.
func (c *claim) Keep(_ context.Context, reply *dedupe.Reply) error {
	now := c.store.options.Now()
	r := c.receipt(now, idMark, guardMark, nonceMark)
	if reply != nil {
		copied := *reply
		copied.Body = bytes.Clone(reply.Body)
		r.reply = &copied
	}
	return c.settle(r, now)
}

// Release implements dedupe.Claim.
func (c *claim) Release(context.Context) error {
	_ = c.settle(receipt{}, time.Time{}) // nothing is stored, so the disk's health is no matter
	return nil
}

func (c *claim) settle(r receipt, now time.Time) error {
	s := c.store
	s.mu.Lock()
	defer s.mu.Unlock()
	c.releaseLocked()
	s.appendLocked(r, now)
	return s.failure
}

func (c *claim) releaseLocked() {
	for key := range c.heldKeys {
		delete(c.store.claims, key)
	}
}

func (s *Store) appendLocked(r receipt, now time.Time) {
	if r.empty() {
		return
	}
	if s.index != nil {
		s.index.add(s.written+uint64(len(s.unwritten)), &r, now)
	}
	s.unwritten = append(s.unwritten, r)
	signal(s.dirty)
}
