package spool

import (
	"math/bits"
	"sync"
	"weak"
)

// A buffer holds one whole body. Its size is a power of two.
type buffer struct{ bytes []byte }

// buffers lets a body use the buffer of an earlier one until the collector has
// taken it, so that forgeries leave little garbage. A sync.Pool would keep large
// buffers alive, and one for each processor.
type buffers struct {
	mu    sync.Mutex
	spare [64][]weak.Pointer[buffer] // by sizeClass
}

func sizeClass(size int64) int { return bits.Len64(uint64(size - 1)) }

// get returns a buffer of at least size bytes.
func (all *buffers) get(size int64) *buffer {
	if b := all.takeSpare(sizeClass(size)); b != nil {
		return b
	}
	return &buffer{make([]byte, 1<<sizeClass(size))}
}

func (all *buffers) takeSpare(class int) (b *buffer) {
	all.mu.Lock()
	defer all.mu.Unlock()
	for last := len(all.spare[class]) - 1; b == nil && last >= 0; last-- {
		b, all.spare[class] = all.spare[class][last].Value(), all.spare[class][:last]
	}
	return b
}

func (all *buffers) put(b *buffer) {
	class := sizeClass(int64(len(b.bytes)))
	all.mu.Lock()
	defer all.mu.Unlock()
	all.spare[class] = append(all.spare[class], weak.Make(b))
}
