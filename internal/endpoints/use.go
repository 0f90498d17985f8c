package endpoints

import (
	"context"
	"slices"
	"time"
)

// NoteUse records that a request came with a URL key and was signed by a slot's
// secret. Uses are kept in memory. During an overlap, when the operator is
// waiting for one slot to fall silent, they are also stored.
func (r *Registry) NoteUse(e *Entry, keySlot int, secretSlot string) {
	now := r.now().UTC().Truncate(time.Millisecond)
	e.usesMu.Lock()
	defer e.usesMu.Unlock()
	e.keyUses[keySlot].LastUsed = now
	stale := isStale(e.URLKeys, keySlot, now)
	if i := slices.IndexFunc(e.Secrets, func(slot Slot) bool { return slot.Name == secretSlot }); i >= 0 {
		e.secretUses[i].LastUsed = now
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
				e.addUsesTo(stored.Secrets, stored.URLKeys)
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
			entry.addUsesTo(e.Secrets, e.URLKeys)
		}
	}
}

func (e *Entry) addUsesTo(secrets, urlKeys []Slot) {
	e.usesMu.Lock()
	defer e.usesMu.Unlock()
	copyLaterUses(secrets, e.secretUses)
	copyLaterUses(urlKeys, e.keyUses)
}

// copyLaterUses moves each slot's last use forward. A rotation renames a slot, so they are matched by Since.
func copyLaterUses(to, from []Slot) {
	for _, slot := range from {
		i := slices.IndexFunc(to, func(other Slot) bool { return other.Since.Equal(slot.Since) })
		if i >= 0 && slot.LastUsed.After(to[i].LastUsed) {
			to[i].LastUsed = slot.LastUsed
		}
	}
}
