package storetest

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/caddyhookwall/caddy-hookwall/internal/store"
)

// RunEndpoints runs the suite for store.Endpoints. It calls open once for each case.
func RunEndpoints(t *testing.T, open func(*testing.T) Subject) {
	t.Run("model", func(t *testing.T) { runEndpointsModel(t, open) })
	t.Run("concurrent", func(t *testing.T) { runEndpointsConcurrent(t, open(t)) })
}

// Some of these are prefixes of others, and some hold characters that are special to a store.
var (
	modelIDs  = []string{"ep_1", "ep_10", "ep_2", "ep_A", "ep_a", "ep_b"}
	modelTags = []string{"o:", "o:a", "o:ab", "o:{é} *\r\n\xff", "k:a"}
)

func keyHash(n int) store.KeyHash { return digest(fmt.Sprint(n)) }

// endpointsModel is the contract as a map by id.
type endpointsModel map[string]store.EndpointRecord

func (m endpointsModel) find(q store.EndpointQuery) (found []store.EndpointRecord) {
	for _, id := range slices.Sorted(maps.Keys(m)) {
		var matches bool
		switch r := m[id]; {
		case q.ID != "":
			matches = id == q.ID
		case q.Key != store.KeyHash{}:
			matches = slices.Contains(r.Keys, q.Key)
		default:
			matches = id > q.After && (q.Tag == "" || slices.Contains(r.Tags, q.Tag)) && len(found) < q.Limit
		}
		if matches {
			found = append(found, m[id])
		}
	}
	return found
}

func (m endpointsModel) save(r store.EndpointRecord) error {
	if r.Version != m[r.ID].Version+1 {
		return store.ErrChanged
	}
	for _, other := range m {
		if other.ID != r.ID && slices.ContainsFunc(r.Keys, func(key store.KeyHash) bool { return slices.Contains(other.Keys, key) }) {
			return store.ErrKeyTaken
		}
	}
	m[r.ID] = r
	return nil
}

func runEndpointsModel(t *testing.T, open func(*testing.T) Subject) {
	runWalks(t, open, 1, 200, "changed, key taken, purged, saved", func(w *walk) func() {
		m := endpointsModel{}
		return func() { m.next(w) }
	})
}

// next saves a random record, may purge one, and makes each kind of query.
func (m endpointsModel) next(w *walk) {
	const keys = 16
	r := store.EndpointRecord{ID: pick(w.random, modelIDs...), Data: []byte(fmt.Sprint("\x00\xff", w.step)), Doubtful: w.step%3 == 0}
	r.Version = m[r.ID].Version + pick[uint64](w.random, 0, 1, 1, 1, 1, 2)
	for _, n := range w.random.Perm(keys)[:1+w.random.IntN(2)] {
		r.Keys = append(r.Keys, keyHash(n))
	}
	for _, n := range w.random.Perm(len(modelTags))[:w.random.IntN(3)] {
		r.Tags = append(r.Tags, modelTags[n])
	}
	want := m.save(r)
	w.note(map[error]string{nil: "saved", store.ErrChanged: "changed", store.ErrKeyTaken: "key taken"}[want], true)
	w.expect("SaveEndpoint", w.subject.SaveEndpoint(w.Context(), r), want, nil)
	if w.random.IntN(10) == 0 {
		id := pick(w.random, modelIDs...)
		w.note("purged", m[id].Version > 0)
		delete(m, id)
		check(w.T, w.subject.Purge(w.Context(), id))
	}
	if w.random.IntN(20) == 0 {
		w.subject.Disturb(true)
	}

	id, key := pick(w.random, pick(w.random, modelIDs...), "ep_", ""), keyHash(w.random.IntN(keys))
	page := store.EndpointQuery{Tag: pick(w.random, "", pick(w.random, modelTags...)), After: id, Limit: 1 + w.random.IntN(len(modelIDs))}
	for _, q := range []store.EndpointQuery{{ID: cmp.Or(id, "ep_0")}, {Key: key}, page} {
		found, err := w.subject.FindEndpoints(w.Context(), q)
		w.expect(fmt.Sprintf("FindEndpoints of %+v", q), found, m.find(q), err)
	}
}

// runEndpointsConcurrent races writers for one version, and for one key.
func runEndpointsConcurrent(t *testing.T, subject Subject) {
	const racers, rounds = 8, 10
	for round := range rounds {
		var versions, keys atomic.Int32
		race(racers, func(racer int) {
			try := func(r store.EndpointRecord, refusal error, wins *atomic.Int32) {
				if err := subject.SaveEndpoint(t.Context(), r); !errors.Is(err, refusal) {
					check(t, err)
					wins.Add(1)
				}
			}
			try(store.EndpointRecord{ID: "ep_1", Version: uint64(round + 1), Keys: []store.KeyHash{keyHash(racer)}}, store.ErrChanged, &versions)
			try(store.EndpointRecord{ID: fmt.Sprint("ep_", round, "_", racer), Version: 1, Keys: []store.KeyHash{keyHash(racers + round)}},
				store.ErrKeyTaken, &keys)
		})
		if versions.Load() != 1 || keys.Load() != 1 {
			t.Fatalf("%d writers got one version, and %d one key", versions.Load(), keys.Load())
		}
	}
}
