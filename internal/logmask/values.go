package logmask

import (
	"encoding/binary"
	"hash/maphash"
	"slices"
	"sync"
	"sync/atomic"
)

// headLength is how many bytes of a secret the filter goes by, and so the
// length of the shortest one that is found inside a text.
const headLength = 8

var seed = maphash.MakeSeed()

// values finds any of a great many secrets in one pass over a text. It keeps
// only their hashes, so a decrypted secret does not stay in memory for its sake.
//
// A Bloom filter of the secrets' heads rules out nearly every position without a
// lock, and only the others are looked up.
type values struct {
	filter [1 << 14]atomic.Uint64

	mu      sync.RWMutex
	lengths map[head][]int      // longest first
	hashes  map[uint64]struct{} // of whole secrets
}

// A head is the Fibonacci hash of a text's first bytes. Its top 14 bits pick a
// word of the filter, and the other 18 three bits of that word.
type head uint32

func headOf(text string) head {
	return head(binary.LittleEndian.Uint64([]byte(text[:headLength])) * 0x9e3779b97f4a7c15 >> 32)
}

func (h head) word() int    { return int(h >> 18) }
func (h head) bits() uint64 { return 1<<(h>>12&63) | 1<<(h>>6&63) | 1<<(h&63) }

func (v *values) add(secret string) {
	if secret == "" || v.has(secret) {
		return
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.hashes == nil {
		v.lengths, v.hashes = map[head][]int{}, map[uint64]struct{}{}
	}
	v.hashes[maphash.String(seed, secret)] = struct{}{}
	if len(secret) < headLength {
		return
	}
	h := headOf(secret)
	if at, found := slices.BinarySearchFunc(v.lengths[h], len(secret), func(a, b int) int { return b - a }); !found {
		v.lengths[h] = slices.Insert(v.lengths[h], at, len(secret))
	}
	v.filter[h.word()].Or(h.bits())
}

func (v *values) has(secret string) bool {
	v.mu.RLock()
	defer v.mu.RUnlock()
	_, found := v.hashes[maphash.String(seed, secret)]
	return found
}

func (v *values) hide(text string) string {
	edit := redaction{text: text}
	for i := 0; i+headLength <= len(text); i++ {
		h := headOf(text[i:])
		if word := v.filter[h.word()].Load(); word == 0 || word&h.bits() != h.bits() {
			continue
		}
		if length := v.longestAt(text[i:], h); length > 0 {
			edit.hide(i, i+length)
			i += length - 1
		}
	}
	return edit.result()
}

// longestAt returns the length of the longest secret that starts a text, or 0.
func (v *values) longestAt(text string, h head) int {
	v.mu.RLock()
	defer v.mu.RUnlock()
	for _, length := range v.lengths[h] {
		if length > len(text) {
			continue
		}
		if _, found := v.hashes[maphash.String(seed, text[:length])]; found {
			return length
		}
	}
	return 0
}
