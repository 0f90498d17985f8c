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
	minEntries      = 8
)

// index finds the receipts that may hold a key, in 8 bytes an entry. It keeps a
// part of each key's hash, so with 12 million keys about one lookup in 1,400
// names a receipt that turns out not to match. It is not safe for concurrent use.
type index struct {
	seed   maphash.Seed // random, so that nobody can pick keys that crowd one table
	shards [1 << shardBits]hashTable
}

// hashTable is an open-addressing hash table with linear probing.
type hashTable struct {
	entries []entry
	used    int
}

// An entry is a fingerprint above a sequence number. Zero is empty: sequences start at 1.
type entry uint64

func (e entry) fingerprint() uint64 { return uint64(e) >> sequenceBits }
func (e entry) sequence() uint64    { return uint64(e) & (1<<sequenceBits - 1) }

func newIndex() *index { return &index{seed: maphash.MakeSeed()} }

func (x *index) locate(key dedupe.Key, sequence uint64) (*hashTable, entry) {
	hash := maphash.Comparable(x.seed, key)
	return &x.shards[hash%uint64(len(x.shards))], entry(hash>>sequenceBits<<sequenceBits | sequence)
}

// find returns the sequence numbers of the receipts that may hold a key.
func (x *index) find(key dedupe.Key) (found []uint64) {
	t, wanted := x.locate(key, 0)
	for i := t.home(wanted); t.used > 0 && t.entries[i] != 0; i = t.after(i) {
		if t.entries[i].fingerprint() == wanted.fingerprint() {
			found = append(found, t.entries[i].sequence())
		}
	}
	return found
}

// add lists a receipt under each of its marks that is live.
func (x *index) add(sequence uint64, r *receipt, now time.Time) {
	for key, mark := range r.indexKeys {
		if mark.live(now) {
			t, e := x.locate(key, sequence)
			t.insert(e)
		}
	}
}

// gather is add for a new index, which is of no use until it is arranged. Each
// hashTable is then built at once, in the processor's cache, which is far quicker.
func (x *index) gather(sequence uint64, r *receipt, now time.Time) {
	for key, mark := range r.indexKeys {
		if mark.live(now) {
			t, e := x.locate(key, sequence)
			t.entries = append(t.entries, e)
			t.used++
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

// removeExpired unlists a receipt's expired marks, if they are still listed.
func (x *index) removeExpired(sequence uint64, r *receipt, now time.Time) {
	for key, mark := range r.indexKeys {
		if mark.live(now) {
			continue
		}
		t, e := x.locate(key, sequence)
		t.delete(e)
		if t.used*5 < len(t.entries) && len(t.entries) > minEntries {
			t.resize()
		}
	}
}

func (t *hashTable) home(e entry) int {
	return int(e.fingerprint() * uint64(len(t.entries)) >> fingerprintBits)
}

func (t *hashTable) after(i int) int {
	if i+1 < len(t.entries) {
		return i + 1
	}
	return 0
}

func (t *hashTable) insert(e entry) {
	t.used++
	if t.used*5 > len(t.entries)*4 {
		t.resize()
	}
	t.place(e)
}

func (t *hashTable) place(e entry) {
	i := t.home(e)
	for t.entries[i] != 0 {
		i = t.after(i)
	}
	t.entries[i] = e
}

// resize makes the table a little over half full.
func (t *hashTable) resize() {
	old := t.entries
	t.entries = make([]entry, max(minEntries, t.used*9/5))
	for _, e := range old {
		if e != 0 {
			t.place(e)
		}
	}
}

func (t *hashTable) delete(e entry) {
	for i := t.home(e); t.used > 0 && t.entries[i] != 0; i = t.after(i) {
		if t.entries[i] != e {
			continue
		}
		t.entries[i] = 0
		t.used--
		// The gap would hide the rest of the run, so those entries are placed again.
		for i = t.after(i); t.entries[i] != 0; i = t.after(i) {
			moved := t.entries[i]
			t.entries[i] = 0
			t.place(moved)
		}
		return
	}
}
