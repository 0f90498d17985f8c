package embedded

import (
	"hash/maphash"
	"time"

	"github.com/caddyhookwall/caddy-hookwall/dedupe"
)

const (
	// Many small tables mean that growing one pauses claims only briefly.
	shardBits       = 10
	sequenceBits    = 40
	fingerprintBits = 64 - sequenceBits
	minSlots        = 8
)

// index finds the receipts that may hold a key, in 8 bytes a slot. It keeps a
// part of each key's hash, so with 12 million keys about one lookup in 1,400
// names a receipt that turns out not to match. It is not safe for concurrent
// use, and must be freed.
type index struct {
	seed   maphash.Seed // random, so that nobody can pick keys that crowd one table
	shards [1 << shardBits]table
}

// table is an open-addressing hash table with linear probing.
type table struct {
	slots []slot
	used  int
}

// slot is a fingerprint above a sequence number. Zero is empty: sequences start at 1.
type slot uint64

func (s slot) fingerprint() uint64 { return uint64(s) >> sequenceBits }
func (s slot) sequence() uint64    { return uint64(s) & (1<<sequenceBits - 1) }

func newIndex() *index { return &index{seed: maphash.MakeSeed()} }

func (x *index) locate(key dedupe.Key, sequence uint64) (*table, slot) {
	hash := maphash.Comparable(x.seed, key)
	return &x.shards[hash%uint64(len(x.shards))], slot(hash>>sequenceBits<<sequenceBits | sequence)
}

// A probe is a search that has come to a slot, which is zero at the end of its run.
type probe struct {
	table           *table
	at              int
	wanted, current slot
}

// find returns the candidates for some keys. It reads each key's first slot
// before it looks at any, so that the processor waits for them all at once.
func (x *index) find(keys ...dedupe.Key) (found []uint64) {
	probes := make([]probe, 0, maxKeys)
	for _, key := range keys {
		if t, wanted := x.locate(key, 0); t.used > 0 {
			home := t.home(wanted)
			probes = append(probes, probe{t, home, wanted, t.slots[home]})
		}
	}
	for _, p := range probes {
		for ; p.current != 0; p.current = p.table.slots[p.at] {
			if p.current.fingerprint() == p.wanted.fingerprint() {
				found = append(found, p.current.sequence())
			}
			p.at = p.table.after(p.at)
		}
	}
	return found
}

// add lists a receipt under each of its marks that is live.
func (x *index) add(sequence uint64, r *receipt, now time.Time) {
	for key, mark := range r.indexKeys {
		if mark.live(now) {
			t, s := x.locate(key, sequence)
			t.insert(s)
		}
	}
}

// gather is add for a new index, which is of no use until it is arranged. Each
// table is then built at once, in the processor's cache, which is far quicker.
func (x *index) gather(sequence uint64, r *receipt, now time.Time) {
	for key, mark := range r.indexKeys {
		if mark.live(now) {
			t, s := x.locate(key, sequence)
			t.pile(s)
		}
	}
}

func (x *index) arrange() {
	for i := range x.shards {
		if t := &x.shards[i]; t.used > 0 {
			t.resize()
		}
	}
}

// free leaves the index empty. It may be nil.
func (x *index) free() {
	for i := 0; x != nil && i < len(x.shards); i++ {
		freeSlots(x.shards[i].slots)
		x.shards[i] = table{}
	}
}

// removeExpired unlists a receipt's expired marks, if they are still listed.
func (x *index) removeExpired(sequence uint64, r *receipt, now time.Time) {
	for key, mark := range r.indexKeys {
		if mark.live(now) {
			continue
		}
		t, s := x.locate(key, sequence)
		if t.delete(s); t.used*5 < len(t.slots) && len(t.slots) > minSlots {
			t.resize()
		}
	}
}

func (t *table) home(s slot) int {
	return int(s.fingerprint() * uint64(len(t.slots)) >> fingerprintBits)
}

func (t *table) after(i int) int {
	if i++; i < len(t.slots) {
		return i
	}
	return 0
}

func (t *table) insert(s slot) {
	if t.used++; t.used*5 > len(t.slots)*4 {
		t.resize()
	}
	t.place(s)
}

// pile puts a slot after the others, until resize finds its place.
func (t *table) pile(s slot) {
	if old := t.slots; t.used == len(old) {
		t.slots = newSlots(max(minSlots, 2*t.used))
		copy(t.slots, old)
		freeSlots(old)
	}
	t.slots[t.used] = s
	t.used++
}

func (t *table) place(s slot) {
	i := t.home(s)
	for t.slots[i] != 0 {
		i = t.after(i)
	}
	t.slots[i] = s
}

// resize makes the table a little over half full.
func (t *table) resize() {
	old := t.slots
	t.slots = newSlots(max(minSlots, t.used*9/5))
	for _, s := range old {
		if s != 0 {
			t.place(s)
		}
	}
	freeSlots(old)
}

func (t *table) delete(s slot) {
	for i := t.home(s); t.used > 0 && t.slots[i] != 0; i = t.after(i) {
		if t.slots[i] != s {
			continue
		}
		t.slots[i] = 0
		t.used--
		// The gap would hide the rest of the run, so those slots are placed again.
		for i = t.after(i); t.slots[i] != 0; i = t.after(i) {
			moved := t.slots[i]
			t.slots[i] = 0
			t.place(moved)
		}
		return
	}
}
