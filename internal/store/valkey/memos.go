package valkey

import (
	"context"

	"github.com/caddyhookwall/caddy-hookwall/internal/store"
)

// All memos are in the first shard, so that one script can swap any of them.
var (
	readMemosScript = newScript(reads, "memos", "read_memos")
	swapMemosScript = newScript(settles, "memos", "swap_memos")
)

// ReadMemos implements store.Memos.
func (s *Store) ReadMemos(ctx context.Context, keys []string) ([][]byte, error) {
	r, err := s.run(ctx, call{script: readMemosScript, args: append([]string{"keys"}, keys...)})
	if err != nil {
		return nil, err
	}
	found := make([][]byte, len(keys))
	for i := range found {
		if data := r.text(); data != "" {
			found[i] = []byte(data)
		}
	}
	return found, nil
}

// ListMemos implements store.Memos.
func (s *Store) ListMemos(ctx context.Context, prefix, after string, limit int) (found []store.Memo, err error) {
	r, err := s.run(ctx, call{script: readMemosScript, args: []string{"page", max(prefix, after+"\x00"), prefix + "\xff", number(limit)}})
	for err == nil && r.more() {
		found = append(found, store.Memo{Key: r.text(), Data: []byte(r.text())})
	}
	return found, err
}

// SwapMemos implements store.Memos.
func (s *Store) SwapMemos(ctx context.Context, swaps []store.MemoSwap) error {
	var args []string
	for _, swap := range swaps {
		args = append(args, swap.Key, string(swap.Old), string(swap.New))
	}
	r, err := s.run(ctx, call{script: swapMemosScript, args: args})
	if err == nil && r.text() == "changed" {
		return store.ErrMemoChanged
	}
	return err
}
