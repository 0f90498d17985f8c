package storetest

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/caddyhookwall/caddy-hookwall/internal/store"
)

// An EndpointsSubject is an empty store under test.
type EndpointsSubject interface {
	Subject
	store.Endpoints
}

// RunEndpoints runs the suite for store.Endpoints. It calls open once for each case.
func RunEndpoints(t *testing.T, open func(*testing.T) EndpointsSubject) {
	t.Run("model", func(t *testing.T) { runEndpointsModel(t, open(t)) })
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

func runEndpointsModel(t *testing.T, subject EndpointsSubject) {
	const keys = 16
	random, m, met := rand.New(rand.NewPCG(1, 0)), endpointsModel{}, map[error]bool{}
	for step := 0; step < 200 && !t.Failed(); step++ {
		expect := func(what, got, want string) {
			if got != want {
				t.Errorf("step %d: %s gave\n%s\nwant\n%s", step, what, got, want)
			}
		}
		r := store.EndpointRecord{ID: pick(random, modelIDs...), Data: []byte(fmt.Sprint("\x00\xff", step))}
		r.Version = m[r.ID].Version + pick[uint64](random, 0, 1, 1, 1, 1, 2)
		for _, n := range random.Perm(keys)[:1+random.IntN(2)] {
			r.Keys = append(r.Keys, keyHash(n))
		}
		for _, n := range random.Perm(len(modelTags))[:random.IntN(3)] {
			r.Tags = append(r.Tags, modelTags[n])
		}
		want := m.save(r)
		met[want] = true
		expect("SaveEndpoint", fmt.Sprint(subject.SaveEndpoint(t.Context(), r)), fmt.Sprint(want))
		if random.IntN(20) == 0 {
			subject.Disturb(true)
		}

		id, key := pick(random, pick(random, modelIDs...), "ep_", ""), keyHash(random.IntN(keys))
		page := store.EndpointQuery{Tag: pick(random, "", pick(random, modelTags...)), After: id, Limit: 1 + random.IntN(len(modelIDs))}
		for _, q := range []store.EndpointQuery{{ID: cmp.Or(id, "ep_0")}, {Key: key}, page} {
			expect(fmt.Sprintf("FindEndpoints of %+v", q), fmt.Sprint(subject.FindEndpoints(t.Context(), q)), fmt.Sprint(m.find(q), nil))
		}
	}
	if len(met) != 3 {
		t.Errorf("the run met only %v", met)
	}
}

// runEndpointsConcurrent races writers for one version, and for one key.
func runEndpointsConcurrent(t *testing.T, subject EndpointsSubject) {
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
