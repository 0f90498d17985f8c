package endpoints

import (
	"context"
	"slices"
	"sync/atomic"
	"time"
)

// NoteUse records that a request came with a URL key and was signed by a slot's
// secret. Uses are kept in memory. During an overlap, when the operator is
// waiting for one slot to fall silent, they are also stored.
func (r *Registry) NoteUse(e *Entry, keySlot int, secretSlot string) {
	now := r.now()
	e.keyUsed[keySlot].Store(now.UnixMilli())
	stale := isStale(e.URLKeys, keySlot, now)
	if i := slices.IndexFunc(e.Secrets, func(slot Slot) bool { return slot.Name == secretSlot }); i >= 0 {
		e.secretUsed[i].Store(now.UnixMilli())
		stale = stale || isStale(e.Secrets, i, now)
	}
	if !stale || e.useSaved.Swap(true) {
		return
	}
	select {
	case r.saving <- struct{}{}:
		go func() {
			defer func() { <-r.saving }()
			_, err := r.update(context.Background(), e.ID, func(stored *Endpoint) error {
				e.addUsesTo(stored)
				return nil
			})
			e.useSaved.Store(err == nil)
		}()
	default:
		e.useSaved.Store(false)
	}
}

func isStale(slots []Slot, i int, now time.Time) bool {
	return len(slots) > 1 && slots[1].live(now) && now.Sub(slots[i].LastUsed) >= saveUseEvery
}

// addUses brings in what this process has seen since the uses were stored.
func (r *Registry) addUses(e *Endpoint) {
	for _, key := range e.URLKeys {
		if entry, cached := r.cache.Get(string(key.Hash[:])); cached && entry.ID == e.ID {
			entry.addUsesTo(e)
		}
	}
}

func (e *Entry) addUsesTo(stored *Endpoint) {
	add := func(to []Slot) func(int, int64) {
		return func(i int, used int64) {
			if at := time.UnixMilli(used).UTC(); at.After(to[i].LastUsed) {
				to[i].LastUsed = at
			}
		}
	}
	eachUse(e.Secrets, &e.secretUsed, stored.Secrets, add(stored.Secrets))
	eachUse(e.URLKeys, &e.keyUsed, stored.URLKeys, add(stored.URLKeys))
}

func (e *Entry) carryUses(old *Entry) {
	eachUse(old.Secrets, &old.secretUsed, e.Secrets, func(i int, used int64) { e.secretUsed[i].Store(used) })
	eachUse(old.URLKeys, &old.keyUsed, e.URLKeys, func(i int, used int64) { e.keyUsed[i].Store(used) })
}

// eachUse finds each used slot among later ones. A rotation renames a slot, so they go by Since.
func eachUse(slots []Slot, used *[maxSlots]atomic.Int64, later []Slot, visit func(laterIndex int, used int64)) {
	for i, slot := range slots {
		same := slices.IndexFunc(later, func(other Slot) bool { return other.Since.Equal(slot.Since) })
		if at := used[i].Load(); same >= 0 && at > 0 {
			visit(same, at)
		}
	}
}
