package embedded

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/caddyhookwall/caddy-hookwall/dedupe"
)

func TestIndexAgainstMap(t *testing.T) {
	const keyCount, steps = 40_000, 60_000
	random, x := rand.New(rand.NewPCG(1, 0)), newIndex()
	want := map[dedupe.Key][]uint64{}
	receiptOf := func(n int) (dedupe.Key, *receipt) {
		key := dedupe.Key{byte(n), byte(n >> 8)}
		return key, &receipt{marks: [markCount]storedMark{newStoredMark(dedupe.Mark{Key: key, TTL: time.Hour}, epoch)}}
	}
	// The index grows, churns and shrinks.
	sequence := uint64(1<<sequenceBits - 3*steps - 1)
	for phase, percentAdded := range []int{95, 40, 0} {
		for range steps {
			key, r := receiptOf(random.IntN(keyCount))
			if sequence++; random.IntN(100) < percentAdded {
				x.add(sequence, r, epoch)
				x.removeExpired(sequence, r, epoch)
				want[key] = append(want[key], sequence)
				continue
			}
			for _, listed := range append(want[key], sequence) {
				x.removeExpired(listed, r, epoch.Add(time.Hour))
			}
			delete(want, key)
		}
		strays, used, slots := 0, 0, 0
		for n := range keyCount {
			key, _ := receiptOf(n)
			found := x.find(key)
			if slices.ContainsFunc(want[key], func(s uint64) bool { return !slices.Contains(found, s) }) {
				t.Fatalf("phase %d: key %d has %v, want %v", phase, n, found, want[key])
			}
			strays, used = strays+len(found)-len(want[key]), used+len(want[key])
		}
		listed := 0
		for i := range x.shards {
			listed, slots = listed+x.shards[i].used, slots+len(x.shards[i].slots)
		}
		// Fingerprints do collide, in about one run of ten.
		if listed != used || strays > 50 || slots > 5*used+minSlots*len(x.shards) {
			t.Fatalf("phase %d: %d keys are listed as %d, in %d slots, with %d strays", phase, used, listed, slots, strays)
		}
	}
}

// The table grows large enough to leave the heap, and comes back to it.
func TestTableKeepsItsSlotsAtEverySize(t *testing.T) {
	const count = 20_000
	random, slots := rand.New(rand.NewPCG(2, 0)), make([]slot, count)
	for i := range slots {
		slots[i] = slot(random.Uint64()>>sequenceBits<<sequenceBits | uint64(i+1))
	}
	x := newIndex()
	defer x.free()
	grown := &x.shards[0]
	holds := func(when string, want []slot) {
		t.Helper()
		for _, s := range want {
			for i := grown.home(s); grown.slots[i] != s; i = grown.after(i) {
				if grown.slots[i] == 0 {
					t.Fatalf("%s: sequence %d cannot be found", when, s.sequence())
				}
			}
		}
		if filled := len(slices.DeleteFunc(slices.Clone(grown.slots), func(s slot) bool { return s == 0 })); filled != len(want) {
			t.Fatalf("%s: %d slots are filled, want %d", when, filled, len(want))
		}
	}
	for _, s := range slots[:count/4] {
		grown.pile(s)
	}
	x.arrange()
	holds("after loading", slots[:count/4])
	for _, s := range slots[count/4:] {
		grown.insert(s)
	}
	holds("after growing", slots)
	for _, s := range slots[10:] {
		grown.delete(s)
	}
	grown.resize()
	holds("after shrinking", slots[:10])
}
