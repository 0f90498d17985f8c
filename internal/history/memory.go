package history

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/caddyhookwall/caddy-hookwall/internal/store"
)

// InMemory returns a history that ends with its process.
func InMemory() store.History { return &memory{blocks: map[store.BlockID][]byte{}} }

type memory struct {
	mu     sync.Mutex
	blocks map[store.BlockID][]byte
	end    int64
}

func (m *memory) Add(_ context.Context, _ string, blocks []store.NewBlock) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, b := range blocks {
		first := store.NextNumber(m.end, time.Now())
		m.end = first + b.Records
		m.blocks[store.BlockID{Shelf: b.Shelf, First: first, End: m.end}] = b.Data
	}
	return nil
}

func (m *memory) Blocks(context.Context) (blocks []store.Block, _ error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for id, data := range m.blocks {
		blocks = append(blocks, store.Block{BlockID: id, Size: int64(len(data))})
	}
	return blocks, nil
}

func (m *memory) Read(_ context.Context, id store.BlockID, length int64) ([]byte, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	data, found := m.blocks[id]
	if !found {
		return nil, store.ErrNoBlock
	}
	return data[:min(length, int64(len(data)))], nil
}

func (m *memory) Replace(_ context.Context, old []store.BlockID, with store.BlockID, data []byte) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if slices.ContainsFunc(old, func(id store.BlockID) bool { return m.blocks[id] == nil }) {
		return store.ErrNoBlock
	}
	for _, id := range old {
		delete(m.blocks, id)
	}
	if data != nil {
		m.blocks[with], m.end = data, max(m.end, with.End)
	}
	return nil
}
