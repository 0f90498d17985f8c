package endpoints

import (
	"context"
	"slices"
	"strconv"
	"time"
)

// NoteUse records that a request came with a URL key and was signed by a slot's
// secret. Uses are kept in memory and in the history. During an overlap, when a
// second rotation depends on them, they are also stored with the endpoint.
func (r *Registry) NoteUse(e *Entry, keySlot int, secretSlot string) {
	now := r.now().UTC().Truncate(time.Millisecond)
	e.usesMu.Lock()
	defer e.usesMu.Unlock()
	e.keyUses[keySlot].LastUsed = now
	r.noteInHistory(e.ID, urlKeyUse, e.URLKeys[keySlot], now)
	stale := isStale(e.URLKeys, keySlot, now)
	if i := slices.IndexFunc(e.Secrets, func(slot Slot) bool { return slot.Name == secretSlot }); i >= 0 {
		e.secretUses[i].LastUsed = now
		r.noteInHistory(e.ID, secretUse, e.Secrets[i], now)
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

// These start the name by which the history knows a slot.
const (
	urlKeyUse = "k"
	secretUse = "s"
)

// useName names a slot by its Since, since a rotation renames it.
func useName(kind string, slot Slot) string {
	return kind + strconv.FormatInt(slot.Since.UnixNano(), 36)
}

func (r *Registry) noteInHistory(id, kind string, slot Slot, now time.Time) {
	if r.History != nil {
		r.History.NoteUse(id, useName(kind, slot), now)
	}
}

func isStale(slots []Slot, i int, now time.Time) bool {
	return len(slots) > 1 && slots[1].live(now) && now.Sub(slots[i].LastUsed) >= saveUseEvery
}

// addUses brings in what this process and the history have seen since the uses were stored.
func (r *Registry) addUses(e *Endpoint) {
	if r.History != nil {
		uses := r.History.LastUses(e.ID)
		for kind, slots := range map[string][]Slot{urlKeyUse: e.URLKeys, secretUse: e.Secrets} {
			for i, slot := range slots {
				if at := uses[useName(kind, slot)]; at.After(slot.LastUsed) {
					slots[i].LastUsed = at
				}
			}
		}
	}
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
