package history

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/caddyhookwall/caddy-hookwall/internal/store"
)

const (
	// upkeepEvery paces merging, trimming and the exchange of last uses.
	upkeepEvery = 2 * time.Second
	// mergeAt is how many of a shelf's latest blocks are left before they are merged.
	mergeAt = 16
	// Whole blocks are removed. So a merged one spans at most this part of the age limit, and takes at most this part of its shelf.
	periodsPerAge  = 30
	blocksPerShelf = 8
	// maxMerged keeps each reading from Valkey short.
	maxMerged = 256 << 10
)

func (l *Log) keepTidy(ctx context.Context) {
	tick := time.NewTicker(upkeepEvery)
	defer tick.Stop()
	for {
		if err := l.upkeep(ctx); ctx.Err() == nil {
			l.setHealth(&l.untidy, err)
		}
		select {
		case <-ctx.Done():
			return
		case <-tick.C:
		}
	}
}

// upkeep exchanges the last uses, removes what is beyond the limits, and merges small blocks.
// Every instance does it: of two that change the same blocks, one finds them gone.
func (l *Log) upkeep(ctx context.Context) error {
	err := cmp.Or(l.uses.save(ctx, l.stored), l.uses.load(ctx, l.stored))
	switch limits, now := l.limits.Load(), l.options.Now(); {
	case limits == nil:
		return err
	case limits.Off:
		return cmp.Or(err, tidy(ctx, l.stored, Limits{}, now), tidy(ctx, l.memory, whileOff, now))
	default:
		return cmp.Or(err, tidy(ctx, l.stored, *limits, now), tidy(ctx, l.memory, Limits{}, now))
	}
}

func tidy(ctx context.Context, x *index, limits Limits, now time.Time) error {
	blocks, err := x.blocks(ctx)
	for shelf := range store.UseShelf {
		kept, expired := trim(onShelf(blocks, shelf), shelf.Share(limits.Size), now.Add(-limits.Age))
		for _, b := range expired {
			err = cmp.Or(unlessGone(err), ctx.Err(), x.remove(ctx, b))
		}
		for _, run := range mergeable(kept, min(maxMerged, shelf.Share(limits.Size)/blocksPerShelf), limits.Age/periodsPerAge) {
			err = cmp.Or(unlessGone(err), x.rewrite(ctx, run, func(all []Record) []Record { return all }))
		}
	}
	for _, b := range blocks {
		if b.Newest < nanos(now.Add(-talliedFor)) {
			b.tallies.Store(nil)
		}
	}
	return unlessGone(err)
}

// unlessGone drops the error of a change that another instance has made first.
func unlessGone(err error) error {
	if errors.Is(err, store.ErrNoBlock) {
		return nil
	}
	return err
}

func onShelf(blocks []*block, shelf store.Shelf) []*block {
	return slices.DeleteFunc(slices.Clone(blocks), func(b *block) bool { return b.Shelf != shelf })
}

// trim divides a shelf's blocks into the latest that fit and have not expired, and the rest.
func trim(blocks []*block, share int64, horizon time.Time) (kept, expired []*block) {
	var size int64
	for _, b := range blocks {
		size += b.Size
	}
	for _, b := range blocks {
		if size > share || b.Newest < nanos(horizon) {
			expired, size = append(expired, b), size-b.Size
		} else {
			kept = append(kept, b)
		}
	}
	return kept, expired
}

// mergeable returns the runs of a shelf's blocks that are to become one block each.
func mergeable(blocks []*block, maxSize int64, period time.Duration) (runs [][]*block) {
	periodOf := func(b *block) int64 { return b.Newest / max(1, int64(period)) }
	start, records, size := 0, 0, int64(0)
	for i, b := range blocks {
		if records+b.Records > maxRecords || size+b.length() > maxSize || periodOf(b) != periodOf(blocks[start]) {
			if i-start > 1 {
				runs = append(runs, blocks[start:i])
			}
			start, records, size = i, 0, 0
		}
		records, size = records+b.Records, size+b.length()
	}
	if last := ripe(blocks[start:]); last != nil {
		runs = append(runs, last)
	}
	return runs
}

// ripe returns those blocks of a run that is still growing which are worth merging now, or nil.
// It leaves out each that has more records than all after it, so that a record is rewritten only a few times.
func ripe(run []*block) []*block {
	records := 0
	for _, b := range run {
		records += b.Records
	}
	for ; len(run) >= mergeAt; run = run[1:] {
		if records -= run[0].Records; run[0].Records <= records {
			return run
		}
	}
	return nil
}

// length returns a block's bytes, without what the store adds.
func (b *block) length() int64 { return b.start + b.Ends[len(b.Ends)-1] }

// Erase removes an endpoint's records and last uses. After a failure it can be called again.
func (l *Log) Erase(ctx context.Context, endpoint string) error {
	l.uses.forget(endpoint)
	others := func(all []Record) []Record {
		return slices.DeleteFunc(all, func(r Record) bool { return r.Endpoint == endpoint })
	}
	l.editUnstored(others)
	for _, x := range []*index{l.stored, l.memory} {
		err := x.with(ctx, func(blocks []*block) error {
			for _, b := range slices.Backward(blocks) {
				if !b.Terms.mayHold(hashOf(endpoint)) {
					continue
				}
				if err := x.rewrite(ctx, []*block{b}, others); err != nil {
					return err
				}
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}
