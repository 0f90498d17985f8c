package limiter

import (
	"cmp"
	"context"
	"slices"
	"sort"
	"sync"
)

// Memory is a semaphore of bytes. The zero value is ready.
//
// Its line goes in rounds, with one request of each source in a round. Half of
// the bytes go to the first in line, and half to the smallest. So neither a busy
// source nor large requests delay the others much, and none is starved.
type Memory struct {
	mu   sync.Mutex
	used int64
	line []*memoryRequest // by round, and then oldest first
	// round is that of the request which was last served as the first.
	round int64
	// owed is how many more bytes have gone to the first than to the smallest.
	owed int64
}

type memoryRequest struct {
	source             Source
	size, limit, round int64
	granted            chan struct{}
}

// Take waits until size bytes fit within the limit. A larger request waits
// until nothing else is taken. It fails only if ctx ends first.
func (m *Memory) Take(ctx context.Context, source Source, size, limit int64) error {
	r := &memoryRequest{source: source, size: size, limit: limit, granted: make(chan struct{})}
	m.mu.Lock()
	m.join(r)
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

// join puts a request at the end of the first round that has none of its source's.
func (m *Memory) join(r *memoryRequest) {
	r.round = m.round + 1
	for _, earlier := range m.line {
		if earlier.source == r.source {
			r.round = earlier.round + 1
		}
	}
	at := sort.Search(len(m.line), func(i int) bool { return m.line[i].round > r.round })
	m.line = slices.Insert(m.line, at, r)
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
		if m.owed <= 0 {
			m.round = next.round
		}
		m.used += next.size
		m.owed += change
		i := slices.Index(m.line, next)
		m.line = slices.Delete(m.line, i, i+1)
		close(next.granted)
	}
}
