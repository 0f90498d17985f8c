package history

import "github.com/cespare/xxhash/v2"

// A summary says what a block may hold, so that a search reads few of them. The field numbers are the storage format.
type summary struct {
	Records int `cbor:"1,keyasint"`
	// Oldest and Newest are its records' times, in nanoseconds.
	Oldest int64 `cbor:"2,keyasint"`
	Newest int64 `cbor:"3,keyasint"`
	// Ends says where each column ends, counted from the start of the first.
	Ends  []int64 `cbor:"4,keyasint"`
	Terms bloom   `cbor:"5,keyasint"`
}

// A bloom is a Bloom filter of texts. With these numbers it errs for about one text in 300.
type bloom []byte

const (
	bitsPerTerm = 12
	probes      = 8
	// minBloom makes errors rarer still in a block with few texts.
	minBloom = 32
)

// anyCode is the term of a block in which a record has a code.
const anyCode = "\x00code"

func hashOf(term string) uint64 { return xxhash.Sum64String(term) }

func newBloom(hashes []uint64) bloom {
	b := make(bloom, minBloom+len(hashes)*bitsPerTerm/8)
	for _, hash := range hashes {
		for probe := range uint32(probes) {
			at, bit := b.place(hash, probe)
			b[at] |= bit
		}
	}
	return b
}

func (b bloom) place(hash uint64, probe uint32) (at uint64, bit byte) {
	n := uint64(uint32(hash)+probe*uint32(hash>>32)) * uint64(len(b)*8) >> 32
	return n / 8, 1 << (n % 8)
}

func (b bloom) mayHold(hash uint64) bool {
	for probe := range uint32(probes) {
		if at, bit := b.place(hash, probe); b[at]&bit == 0 {
			return false
		}
	}
	return true
}
