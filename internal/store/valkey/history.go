package valkey

import (
	"context"

	"github.com/caddyhookwall/caddy-hookwall/internal/store"
)

// History implements store.Store.
func (s *Store) History() store.History { return history{s} }

// history implements store.History, in the first shard. Its calls are not durable: they wait for no replica and no sync.
type history struct{ *Store }

// Add implements store.History.
func (h history) Add(ctx context.Context, batch string, blocks []store.NewBlock) error {
	k := call{script: addBlocksScript, args: []string{h.instance, batch}}
	for _, b := range blocks {
		k.args = append(k.args, number(int(b.Shelf)), number(b.Records), string(b.Data))
		k.bulk += int64(len(b.Data))
	}
	return h.change(ctx, k)
}

// Replace implements store.History.
func (h history) Replace(ctx context.Context, old []store.BlockID, with store.BlockID, data []byte) error {
	k := call{script: replaceBlocksScript, args: []string{with.String(), number(with.End), string(data)}, bulk: int64(len(data))}
	for _, id := range old {
		k.args = append(k.args, id.String())
	}
	return h.change(ctx, k)
}

func (h history) change(ctx context.Context, k call) error {
	r, err := h.run(ctx, k)
	if err != nil {
		return err
	}
	return map[string]error{"gone": store.ErrNoBlock, "full": store.ErrHistoryFull}[r.text()]
}

// Blocks implements store.History.
func (h history) Blocks(ctx context.Context) (blocks []store.Block, err error) {
	r, err := h.run(ctx, call{script: listBlocksScript})
	for err == nil && r.more() {
		id, isBlock := store.ParseBlockID(r.text())
		if size := r.number(); isBlock {
			blocks = append(blocks, store.Block{BlockID: id, Size: size})
		}
	}
	return blocks, err
}

// Read implements store.History.
func (h history) Read(ctx context.Context, id store.BlockID, length int64) ([]byte, error) {
	r, err := h.run(ctx, call{script: readBlockScript, args: []string{id.String(), number(length - 1)}, bulk: length})
	if err != nil {
		return nil, err
	} else if !r.more() {
		return nil, store.ErrNoBlock
	}
	return []byte(r.text()), nil
}
