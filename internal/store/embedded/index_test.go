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
		strays, used, entries := 0, 0, 0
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
			listed, entries = listed+x.shards[i].used, entries+len(x.shards[i].entries)
		}
		// Fingerprints do collide, in about one run of ten.
		if listed != used || strays > 50 || entries > 5*used+minEntries*len(x.shards) {
			t.Fatalf("phase %d: %d keys are listed as %d, in %d entries, with %d strays", phase, used, listed, entries, strays)
		}
	}
}

func TestTableKeepsItsEntriesAtEverySize(t *testing.T) {
	const count = 20_000
	random, entries := rand.New(rand.NewPCG(2, 0)), make([]entry, count)
	for i := range entries {
		entries[i] = entry(random.Uint64()>>sequenceBits<<sequenceBits | uint64(i+1))
	}
	x := newIndex()
	grown := &x.shards[0]
	holds := func(when string, want []entry) {
		t.Helper()
		for _, s := range want {
			for i := grown.home(s); grown.entries[i] != s; i = grown.after(i) {
				if grown.entries[i] == 0 {
					t.Fatalf("%s: sequence %d cannot be found", when, s.sequence())
				}
			}
		}
		if filled := len(slices.DeleteFunc(slices.Clone(grown.entries), func(s entry) bool { return s == 0 })); filled != len(want) {
			t.Fatalf("%s: %d entries are filled, want %d", when, filled, len(want))
		}
	}
	grown.entries, grown.used = slices.Clone(entries[:count/4]), count/4 // as gather leaves it
	x.arrange()
	holds("after loading", entries[:count/4])
	for _, s := range entries[count/4:] {
		grown.insert(s)
	}
	holds("after growing", entries)
	for _, s := range entries[10:] {
		grown.delete(s)
	}
	grown.resize()
	holds("after shrinking", entries[:10])
}
