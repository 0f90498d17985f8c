package storetest

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/caddyhookwall/caddy-hookwall/internal/store"
)

// RunMemos runs the suite for store.Memos, against a map.
func RunMemos(t *testing.T, open func(*testing.T) Subject) {
	keys := []string{"a", "a/1", "a/10", "a/2", "a/é {x}", "b/1"}
	runWalks(t, open, 1, 150, "changed, swapped", func(w *walk) func() {
		model := map[string][]byte{}
		return func() {
			var swaps []store.MemoSwap
			var want error
			for _, i := range w.random.Perm(len(keys))[:1+w.random.IntN(3)] {
				swap := store.MemoSwap{Key: keys[i], Old: model[keys[i]], New: pick(w.random, nil, []byte("x"), fmt.Append(nil, "\x00\xff long enough ", w.step))}
				if w.random.IntN(8) == 0 {
					swap.Old, want = append(slices.Clone(swap.Old), '!'), store.ErrMemoChanged
				}
				swaps = append(swaps, swap)
			}
			w.note("changed", want != nil)
			w.note("swapped", want == nil)
			w.expect("SwapMemos", w.subject.SwapMemos(w.Context(), swaps), want, nil)
			for _, swap := range swaps {
				if want == nil {
					model[swap.Key] = swap.New
				}
			}
			if w.random.IntN(20) == 0 {
				w.subject.Disturb(true)
			}

			var all [][]byte
			for _, key := range keys {
				all = append(all, model[key])
			}
			read, err := w.subject.ReadMemos(w.Context(), keys)
			w.expect("ReadMemos", read, all, err)

			prefix, after, limit := pick(w.random, "", "a", "a/", "b/", "c"), pick(w.random, "", "a", "a/1", "b"), 1+w.random.IntN(4)
			var page []store.Memo
			for _, key := range slices.Sorted(maps.Keys(model)) {
				if model[key] != nil && strings.HasPrefix(key, prefix) && key > after && len(page) < limit {
					page = append(page, store.Memo{Key: key, Data: model[key]})
				}
			}
			listed, err := w.subject.ListMemos(w.Context(), prefix, after, limit)
			w.expect("ListMemos", listed, page, err)
		}
	})
}
