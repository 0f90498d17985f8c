package engine

import (
	"context"
	"errors"
	"slices"

	"github.com/caddyhookwall/caddy-hookwall/internal/store"
)

// copyHistory copies the latest blocks that fit into the target's history, as they are. It is the last
// step, and begins with the most valuable shelf, so that a target that runs out of room has all that matters more.
func (m *Migration) copyHistory(ctx context.Context) error {
	blocks, err := m.source.History().Blocks(ctx)
	if err != nil {
		return err
	}
	slices.SortFunc(blocks, func(a, b store.Block) int { return b.Compare(a.BlockID) })
	var taken [store.Shelves]int64
	for _, b := range blocks {
		err := store.ErrHistoryFull
		if taken[b.Shelf] += b.Size; taken[b.Shelf] <= b.Shelf.Share(m.HistorySize) || b.Shelf == store.UseShelf {
			err = m.copyBlock(ctx, b)
		}
		switch {
		case err == nil:
			m.HistoryCopied += b.Size
		case errors.Is(err, store.ErrHistoryFull), errors.Is(err, store.ErrDamaged), errors.Is(err, store.ErrNoBlock):
			m.HistoryLeft += b.Size
		default:
			return err
		}
	}
	return ctx.Err()
}

func (m *Migration) copyBlock(ctx context.Context, b store.Block) error {
	data, err := m.source.History().Read(ctx, b.BlockID, b.Size)
	if err != nil {
		return err
	}
	return m.target.History().Replace(ctx, nil, b.BlockID, data)
}
