package spool

import (
	"math/bits"
	"sync"
)

// Buffers of up to 4 MiB are used again. A larger one is too rare to keep.
const bufferSizes = 9

// A buffer holds one whole body. Without reuse, collecting the garbage of large
// bodies costs more than hashing them.
type buffer struct {
	bytes []byte
	pool  *sync.Pool // nil if it is not kept
}

var bufferPools [bufferSizes]sync.Pool

// newBuffer has at least size bytes, and fewer than twice as many.
func newBuffer(size int64) *buffer {
	class := bits.Len64(uint64((size - 1) / pieceSize))
	if class >= bufferSizes {
		return &buffer{bytes: make([]byte, size)}
	}
	pool := &bufferPools[class]
	if b, kept := pool.Get().(*buffer); kept {
		return b
	}
	return &buffer{make([]byte, pieceSize<<class), pool}
}

func (b *buffer) recycle() {
	if b != nil && b.pool != nil {
		b.pool.Put(b)
	}
}
