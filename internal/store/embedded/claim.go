package embedded

import (
	"cmp"
	"context"
	"crypto/subtle"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/caddyhookwall/caddy-hookwall/dedupe"
	"github.com/caddyhookwall/caddy-hookwall/internal/message"
)

// claim is a delivery in the form that the store compares and keeps.
type claim struct {
	dedupe.Delivery
	store *Store
	// holding is the claim as others meet it: a receipt whose marks do not expire.
	holding receipt
	// keys are those under which a receipt or a claim may concern it. Without any, it needs no file.
	keys []dedupe.Key
}

// A finding is what the stored receipts mean for a claim.
type finding struct {
	dedupe.Result
	// unread are the receipts that must be read before the rest counts.
	unread []uint64
	// once is the oldest receipt under Seek.Once, or zero.
	once uint64
	// These say that the claim's token and note need not be stored.
	tokenBound, noteFresh bool
}

// reading is what a claim has read under one index. A repair makes a new one, and may give a sequence number away again.
type reading struct {
	index    *index
	receipts map[uint64]*receipt
}

// joinBody returns the key under which a PerBody id is claimed and indexed, so that one
// id with many bodies makes no long chain. It needs no hash of its own:
// both halves are digests, and the result is not stored.
func joinBody(id dedupe.Key, body digest) dedupe.Key {
	subtle.XORBytes(id[:], id[:], body[:])
	return id
}

// Claim implements dedupe.Store. It ignores the budget, which the one process
// that has the file keeps to by itself.
func (s *Store) Claim(ctx context.Context, d dedupe.Delivery) (dedupe.Result, error) {
	c := &claim{Delivery: d, store: s}
	c.holding = c.receipt(s.options.Now())
	for i, mark := range c.holding.marks {
		if mark.expires != 0 {
			c.holding.marks[i].expires = held
		}
	}

	c.keys = c.searchKeys()
	if len(c.keys) == 0 {
		return dedupe.Result{Claim: c}, nil
	}
	// The index only names candidates, and reading one must not hold up other
	// claims. So read outside the lock, and look again until none is unread.
	var read reading
	now := s.options.Now()
	for {
		if err := s.awaitLoad(ctx); err != nil {
			return dedupe.Result{}, err
		}
		found, err := c.attempt(&read, now)
		if errors.Is(err, errLoading) {
			continue
		}
		if len(found.unread) == 0 {
			if found.State != dedupe.Duplicate || found.once == 0 {
				return found.Result, err
			}
			if ended, err := s.endOnce(ctx, found.once, d.Seek.Once, now); err != nil {
				return dedupe.Result{}, err
			} else if ended {
				return found.Result, nil
			}
			clear(read.receipts) // another copy has used it up
		}
		if err := s.read(ctx, func(t *tables) error { return read.add(t, found.unread) }); err != nil {
			return dedupe.Result{}, fmt.Errorf("reading a receipt from %s: %w", s.path, err)
		}
	}
}

// add reads receipts. One that has just been swept away is empty.
func (read *reading) add(t *tables, sequences []uint64) error {
	if read.receipts == nil {
		read.receipts = map[uint64]*receipt{}
	}
	for _, sequence := range sequences {
		r := new(receipt)
		if raw := t.receipts.get(sequenceKey(sequence)); raw != nil && r.decode(raw, true) != nil {
			return errDamaged
		}
		read.receipts[sequence] = r
	}
	return nil
}

// endOnce uses up a receipt, unless that has ended already. It waits for the
// sync, since a receipt that came back after a crash would stop a real delivery.
func (s *Store) endOnce(ctx context.Context, sequence uint64, id dedupe.Key, now time.Time) (ended bool, err error) {
	err = s.write(ctx, func(c *change) (err error) {
		if c.receipts.get(sequenceKey(sequence)) == nil {
			return errors.New("the receipt of the first delivery is not on disk")
		}
		ended, err = c.editReceipt(sequence, func(r *receipt) bool {
			live := r.has(idMark, id, now)
			r.end(idMark)
			return live
		})
		return err
	})
	return ended, err
}

// attempt decides the claim, unless it first needs receipts from the file.
func (c *claim) attempt(read *reading, now time.Time) (finding, error) {
	s := c.store
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.index == nil {
		return finding{}, cmp.Or(s.failure, errLoading)
	}
	found := c.search(read, now)
	if len(found.unread) > 0 || found.State != dedupe.New {
		return found, nil
	}
	for _, key := range c.keys {
		for _, other := range s.claims[key] {
			if state, _ := c.against(&other.holding, now); state != dedupe.New {
				found.State = dedupe.InProgress
				return found, nil
			}
		}
	}
	if s.failure != nil {
		return found, s.failure
	}
	for key := range c.holding.indexKeys {
		s.claims[key] = append(s.claims[key], c)
	}
	if c.Token.TTL > 0 && !found.tokenBound {
		token := receipt{body: c.holding.body, perBody: c.PerBody}
		token.marks[tokenMark] = newStoredMark(c.Token, now)
		s.appendLocked(token, now)
	}
	if c.Note.TTL > 0 && !found.noteFresh {
		note := receipt{body: digest(c.Note.For)}
		note.marks[noteMark] = newStoredMark(c.Note.Mark, now)
		s.appendLocked(note, now)
	}
	found.Claim = c
	return found, nil
}

// searchKeys lists the keys of c's marks and of what it seeks. The two ids have a per-body form too.
func (c *claim) searchKeys() (keys []dedupe.Key) {
	for i, key := range [...]dedupe.Key{
		c.ID.Used(), c.Seek.ID, c.Guard.Used(), c.Nonce.Used(), c.Token.Used(), c.Note.Used(), c.Seek.Guard, c.Seek.Once, c.Seek.Note,
	} {
		if key == (dedupe.Key{}) {
			continue
		}
		keys = append(keys, key)
		if i < 2 {
			keys = append(keys, joinBody(key, c.holding.body))
		}
	}
	return keys
}

// search goes through the receipts under c's keys, oldest first. It needs Store.mu.
func (c *claim) search(read *reading, now time.Time) (found finding) {
	s := c.store
	if read.index != s.index {
		read.index = s.index
		clear(read.receipts)
	}
	var candidates []uint64
	for _, key := range c.keys {
		candidates = append(candidates, s.index.find(key)...)
	}
	slices.Sort(candidates)
	for _, sequence := range slices.Compact(candidates) {
		r := read.receipts[sequence]
		if sequence >= s.written && !s.unwritten[sequence-s.written].reserved {
			r = &s.unwritten[sequence-s.written]
		} else if r == nil {
			found.unread = append(found.unread, sequence)
			continue
		}
		// A receipt can outlast its guard by days. Without this, a body that is
		// sent again and again would have all its earlier receipts read each time.
		s.index.removeExpired(sequence, r, now)
		found.tokenBound = found.tokenBound || r.has(tokenMark, c.Token.Used(), now)
		found.noteFresh = found.noteFresh || r.has(noteMark, c.Note.Used(), now.Add(c.Note.TTL/2)) && r.body == digest(c.Note.For)
		if found.once == 0 && c.usesUp(r, now) {
			found.once = sequence
		}
		if state, by := c.against(r, now); state > found.State {
			found.State, found.Match = state, dedupe.Match{By: by, First: r.facts, Reply: r.reply}
		}
	}
	if found.State > dedupe.Duplicate {
		found.Match = dedupe.Match{}
	} else if found.By < dedupe.ByGuard {
		found.First.Name = ""
	}
	return found
}

func (c *claim) usesUp(r *receipt, now time.Time) bool {
	return r.has(idMark, c.Seek.Once, now) && !r.perBody
}

// against says what one receipt means for c.
func (c *claim) against(r *receipt, now time.Time) (dedupe.State, dedupe.By) {
	concerns, sameBody := c.Concerns(r.facts), c.holding.body == r.body
	sameID := concerns && r.has(idMark, c.ID.Used(), now)
	switch {
	case r.has(nonceMark, c.Nonce.Used(), now), r.has(tokenMark, c.Token.Used(), now) && !sameBody:
		return dedupe.Replayed, 0
	case r.has(noteMark, c.Seek.Note, now):
		return dedupe.Noted, 0
	case sameID && sameBody:
		return dedupe.Duplicate, dedupe.ByID
	case concerns && sameBody && r.has(idMark, c.Seek.ID, now):
		return dedupe.Duplicate, dedupe.BySoughtID
	case concerns && (r.has(guardMark, c.Guard.Used(), now) || r.has(guardMark, c.Seek.Guard, now)):
		return dedupe.Duplicate, dedupe.ByGuard
	case c.usesUp(r, now):
		return dedupe.Duplicate, dedupe.ByOnce
	case sameID && !c.PerBody && !r.perBody:
		return dedupe.Changed, dedupe.ByID
	}
	return dedupe.New, 0
}

// receipt returns what c becomes if it is kept now.
func (c *claim) receipt(now time.Time) receipt {
	r := receipt{body: digest(c.Body[:]), perBody: c.PerBody, facts: c.Facts}
	for i, mark := range [...]dedupe.Mark{idMark: c.ID, guardMark: c.Guard, nonceMark: c.Nonce} {
		if mark.TTL > 0 {
			r.marks[i] = newStoredMark(mark, now)
		}
	}
	return r
}

// Keep implements dedupe.Claim. The receipt counts at once, and reaches the disk shortly.
func (c *claim) Keep(_ context.Context, reply *message.Reply) error {
	if len(c.keys) == 0 {
		return nil
	}
	now := c.store.options.Now()
	r := c.receipt(now)
	if reply != nil {
		r.reply = savedReply(reply.Status, reply.Header.Get(contentType), reply.Header.Get(contentEncoding), reply.Body)
	}
	return c.settle(r, now)
}

// Release implements dedupe.Claim.
func (c *claim) Release(context.Context) error {
	_ = c.settle(receipt{}, time.Time{}) // nothing is stored, so the disk's health is no matter
	return nil
}

// Refund implements dedupe.Claim. This store counts no budgets.
func (*claim) Refund(context.Context) error { return nil }

func (c *claim) settle(r receipt, now time.Time) error {
	s := c.store
	s.mu.Lock()
	defer s.mu.Unlock()
	c.releaseLocked()
	s.appendLocked(r, now)
	return s.failure
}

func (c *claim) releaseLocked() {
	claims := c.store.claims
	for key := range c.holding.indexKeys {
		if holders := claims[key]; len(holders) > 1 {
			claims[key] = slices.DeleteFunc(holders, func(holder *claim) bool { return holder == c })
		} else if slices.Contains(holders, c) {
			delete(claims, key)
		}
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
