package limiter

import (
	"cmp"
	"context"
	"slices"
	"sync"
)

// Memory is a semaphore of bytes. The zero value is ready.
//
// Its line serves the oldest and the smallest request by turns, equal bytes to
// each. So large requests delay a small one little, and small ones starve none.
type Memory struct {
	mu   sync.Mutex
	used int64
	line []*memoryRequest // oldest first
	// owed is how many more bytes have gone to the oldest than to the smallest.
	owed int64
}

type memoryRequest struct {
	size, limit int64
	granted     chan struct{}
}

// Take waits until size bytes fit within the limit. A larger request waits
// until nothing else is taken. It fails only if ctx ends first.
func (m *Memory) Take(ctx context.Context, size, limit int64) error {
	r := &memoryRequest{size, limit, make(chan struct{})}
	m.mu.Lock()
	m.line = append(m.line, r)
	m.grant()
	m.mu.Unlock()
	select {
	case <-r.granted:
		return nil
	case <-ctx.Done():
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if i := slices.Index(m.line, r); i >= 0 {
		m.line = slices.Delete(m.line, i, i+1)
	} else {
		m.used -= size
	}
	m.grant()
	return ctx.Err()
}

// Return gives back bytes that Take granted.
func (m *Memory) Return(size int64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.used -= size
	m.grant()
}

// grant serves the line until the request whose turn it is does not fit.
func (m *Memory) grant() {
	for len(m.line) > 0 {
		next, change := m.line[0], m.line[0].size
		if m.owed > 0 {
			next = slices.MinFunc(m.line, func(a, b *memoryRequest) int { return cmp.Compare(a.size, b.size) })
			change = -next.size
		}
		if m.used > 0 && m.used+next.size > next.limit {
			return
		}
		m.used += next.size
		m.owed += change
		i := slices.Index(m.line, next)
		m.line = slices.Delete(m.line, i, i+1)
		close(next.granted)
	}
}
