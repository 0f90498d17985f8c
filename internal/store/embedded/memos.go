package embedded

import (
	"bytes"
	"cmp"
	"context"
	"slices"

	"github.com/caddyhookwall/caddy-hookwall/internal/store"
)

// ReadMemos implements store.Memos.
func (s *Store) ReadMemos(ctx context.Context, keys []string) ([][]byte, error) {
	found := make([][]byte, len(keys))
	err := s.read(ctx, func(t *tables) error {
		for i, key := range keys {
			found[i] = bytes.Clone(t.table(memosTable).get([]byte(key)))
		}
		return nil
	})
	return found, err
}

// ListMemos implements store.Memos.
func (s *Store) ListMemos(ctx context.Context, prefix, afterKey string, limit int) (found []store.Memo, err error) {
	from := max(prefix, afterKey+"\x00")
	err = s.read(ctx, func(t *tables) error {
		found = nil
		for key, data := range t.table(memosTable).walk(nil, []byte(from)) {
			if len(found) == limit || !bytes.HasPrefix(key, []byte(prefix)) {
				break
			}
			found = append(found, store.Memo{Key: string(key), Data: bytes.Clone(data)})
		}
		return nil
	})
	return found, err
}

// SwapMemos implements store.Memos.
func (s *Store) SwapMemos(ctx context.Context, swaps []store.MemoSwap) error {
	// A refusal must not fail the commit, which others share.
	var refusal error
	err := s.write(ctx, func(c *change) (err error) {
		refusal = nil
		memos := c.table(memosTable)
		if slices.ContainsFunc(swaps, func(swap store.MemoSwap) bool { return !bytes.Equal(memos.get([]byte(swap.Key)), swap.Old) }) {
			refusal = store.ErrMemoChanged
			return nil
		}
		for _, swap := range swaps {
			if len(swap.New) == 0 {
				err = cmp.Or(err, memos.delete([]byte(swap.Key)))
			} else {
				err = cmp.Or(err, memos.put([]byte(swap.Key), swap.New))
			}
		}
		return err
	})
	return cmp.Or(err, refusal)
}
