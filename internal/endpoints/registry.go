package endpoints

import (
	"context"
	"errors"
	"hash/maphash"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/dgraph-io/ristretto/v2"

	"github.com/caddyhookwall/caddy-hookwall/internal/history"
	"github.com/caddyhookwall/caddy-hookwall/internal/store"
)

const (
	// maxCached bounds the cache at about 55 MiB, since a built endpoint holds 3.5 KiB.
	// Under load, the room that Go's collector leaves for garbage makes that up to three times as much.
	maxCached = 16 << 10
	maxSlots  = 2
	// saveUseEvery paces the writes that record which slots an overlap still needs.
	saveUseEvery = time.Minute
)

// An Entry is an endpoint as requests see it. Its Endpoint must not be modified.
type Entry struct {
	*Endpoint
	// Prepared holds what the caller has built from the endpoint, for as long as that stays cached and unchanged.
	Prepared atomic.Value

	// readAt is the count of changes before it was read.
	readAt uint64
	// secretUses and keyUses are copies of the slots, with the uses that this process has seen.
	usesMu              sync.Mutex
	secretUses, keyUses []Slot
	useSaved            atomic.Bool
}

// A Registry finds endpoints for requests. It outlives configurations.
//
// The cache holds only endpoints that exist, so unknown keys cannot fill it.
// Nothing is removed from it on a change: an entry counts only if it was read
// after the last change to its endpoint, which no race with a slow reader can undo.
type Registry struct {
	// History, if it is set before the first request, shares the slots' last uses with other instances and later starts.
	History *history.Log

	store store.Endpoints
	now   func() time.Time
	cache *ristretto.Cache[string, *Entry] // by URL key and by id
	seed  maphash.Seed

	changing sync.Mutex
	changes  atomic.Uint64
	// changedAt is the latest change among the endpoints whose ids hash to each place.
	changedAt [4096]atomic.Uint64
	// saving bounds the writes of last uses that are under way.
	saving chan struct{}
}

// NewRegistry reads nothing. The registry must be closed.
func NewRegistry(records store.Endpoints, now func() time.Time) *Registry {
	cache, _ := ristretto.NewCache(&ristretto.Config[string, *Entry]{ // only a size of zero is an error
		NumCounters: 10 * maxCached, MaxCost: maxCached, BufferItems: 64, IgnoreInternalCost: true,
	})
	return &Registry{store: records, now: now, cache: cache, seed: maphash.MakeSeed(), saving: make(chan struct{}, 16)}
}

// Close frees the cache once no request is using it.
func (r *Registry) Close() { r.cache.Close() }

// Changed makes the next request read an endpoint again, or for "" every endpoint.
func (r *Registry) Changed(id string) {
	r.changing.Lock()
	defer r.changing.Unlock()
	change := r.changes.Add(1)
	if id != "" {
		r.lastChange(id).Store(change)
		return
	}
	for i := range r.changedAt {
		r.changedAt[i].Store(change)
	}
}

func (r *Registry) lastChange(id string) *atomic.Uint64 {
	return &r.changedAt[maphash.String(r.seed, id)%uint64(len(r.changedAt))]
}

// ByURLKey returns the endpoint, in any state, that has a live key. Its error
// is ErrNotFound for a key that is malformed, unknown or past its overlap.
func (r *Registry) ByURLKey(ctx context.Context, key string) (entry *Entry, keySlot int, err error) {
	if !isURLKey(key) {
		return nil, 0, ErrNotFound
	}
	hash := hashKey(key)
	if entry, err = r.find(ctx, string(hash[:]), store.EndpointQuery{Key: hash}); err != nil {
		return nil, 0, err
	}
	keySlot = slices.IndexFunc(entry.URLKeys, func(slot Slot) bool { return slot.Hash == hash })
	if keySlot < 0 || keySlot > 0 && !entry.URLKeys[keySlot].live(r.now()) {
		return nil, 0, ErrNotFound
	}
	return entry, keySlot, nil
}

// ByID returns an endpoint in any state, or ErrNotFound.
func (r *Registry) ByID(ctx context.Context, id string) (*Entry, error) {
	return r.find(ctx, id, store.EndpointQuery{ID: id})
}

// ByKeyID returns a few of the endpoints that have a key of that name.
func (r *Registry) ByKeyID(ctx context.Context, keyID string) (found []*Entry) {
	records, _ := r.store.FindEndpoints(ctx, store.EndpointQuery{Tag: keyIDTag(keyID), Limit: 4}) // they only refine a refusal
	for _, record := range records {
		if e, err := decode(record); err == nil {
			found = append(found, &Entry{Endpoint: e})
		}
	}
	return found
}

// find returns the endpoint that is cached under a name, or reads it if it has changed since.
func (r *Registry) find(ctx context.Context, name string, query store.EndpointQuery) (*Entry, error) {
	old, cached := r.cache.Get(name)
	if cached && old.readAt >= r.lastChange(old.ID).Load() {
		return old, nil
	}
	readAt := r.changes.Load()
	e, err := read(ctx, r.store, query)
	if err != nil {
		return nil, err
	}
	entry := &Entry{Endpoint: e, readAt: readAt, secretUses: slices.Clone(e.Secrets), keyUses: slices.Clone(e.URLKeys)}
	if cached && old.ID == e.ID {
		old.addUsesTo(entry.secretUses, entry.keyUses)
	}
	r.cache.Set(name, entry, 1)
	return entry, nil
}

// save stores e's changes, which then apply to the next request.
func (r *Registry) save(ctx context.Context, e *Endpoint) error {
	record, err := e.successor()
	if err != nil {
		return err
	}
	// Even after an error, since the store may have taken it all the same.
	defer r.Changed(e.ID)
	return r.store.SaveEndpoint(ctx, record)
}

// update applies change to the stored endpoint, again if another change comes between.
func (r *Registry) update(ctx context.Context, id string, change func(*Endpoint) error) (*Endpoint, error) {
	for {
		e, err := read(ctx, r.store, store.EndpointQuery{ID: id})
		if err != nil {
			return nil, err
		}
		r.addUses(e)
		if err := change(e); err != nil {
			return nil, err
		}
		if err := r.save(ctx, e); !errors.Is(err, store.ErrChanged) {
			return e, err
		}
	}
}
