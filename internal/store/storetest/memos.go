package storetest

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/caddyhookwall/caddy-hookwall/internal/store"
)

// Memos is store.Memos as a map: the model of the suite, and a store for the tests of those who use one. The zero value is ready.
type Memos struct {
	mu      sync.Mutex
	data    map[string][]byte
	failure error
}

// Fail makes every call return an error, or with nil work again.
func (m *Memos) Fail(err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.failure = err
}

// ReadMemos implements store.Memos.
func (m *Memos) ReadMemos(_ context.Context, keys []string) (found [][]byte, err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, key := range keys {
		found = append(found, m.data[key])
	}
	return found, m.failure
}

// ListMemos implements store.Memos.
func (m *Memos) ListMemos(_ context.Context, prefix, after string, limit int) (page []store.Memo, err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, key := range slices.Sorted(maps.Keys(m.data)) {
		if m.data[key] != nil && strings.HasPrefix(key, prefix) && key > after && len(page) < limit {
			page = append(page, store.Memo{Key: key, Data: m.data[key]})
		}
	}
	return page, m.failure
}

// SwapMemos implements store.Memos.
func (m *Memos) SwapMemos(_ context.Context, swaps []store.MemoSwap) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.failure != nil {
		return m.failure
	} else if slices.ContainsFunc(swaps, func(swap store.MemoSwap) bool { return !bytes.Equal(m.data[swap.Key], swap.Old) }) {
		return store.ErrMemoChanged
	} else if m.data == nil {
		m.data = map[string][]byte{}
	}
	for _, swap := range swaps {
		m.data[swap.Key] = swap.New
	}
	return nil
}

// RunMemos runs the suite for store.Memos.
func RunMemos(t *testing.T, open func(*testing.T) Subject) {
	keys := []string{"a", "a/1", "a/10", "a/2", "a/é {x}", "b/1"}
	runWalks(t, open, 1, 150, "changed, swapped", func(w *walk) func() {
		model, ctx := new(Memos), w.Context()
		return func() {
			var swaps []store.MemoSwap
			for _, i := range w.random.Perm(len(keys))[:1+w.random.IntN(3)] {
				swap := store.MemoSwap{Key: keys[i], Old: model.data[keys[i]], New: pick(w.random, nil, []byte("x"), fmt.Append(nil, "\x00\xff long enough ", w.step))}
				if w.random.IntN(8) == 0 {
					swap.Old = pick(w.random, nil, []byte("x"))
				}
				swaps = append(swaps, swap)
			}
			want := model.SwapMemos(ctx, swaps)
			w.note("changed", want != nil)
			w.note("swapped", want == nil)
			w.expect("SwapMemos", w.subject.SwapMemos(ctx, swaps), want, nil)
			if w.random.IntN(20) == 0 {
				w.subject.Disturb(true)
			}

			all, _ := model.ReadMemos(ctx, keys)
			read, err := w.subject.ReadMemos(ctx, keys)
			w.expect("ReadMemos", read, all, err)

			prefix, after, limit := pick(w.random, "", "a", "a/", "b/", "c"), pick(w.random, "", "a", "a/1", "b"), 1+w.random.IntN(4)
			page, _ := model.ListMemos(ctx, prefix, after, limit)
			listed, err := w.subject.ListMemos(ctx, prefix, after, limit)
			w.expect("ListMemos", listed, page, err)
		}
	})
}
