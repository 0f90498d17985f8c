package history

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
)

var (
	// ErrBadCursor is the answer to a page's or a follower's place that no earlier answer gave.
	ErrBadCursor = errors.New("it is not what an earlier answer gave")
	// ErrUnread comes with what this instance has not stored yet, which may tell why the store is down.
	ErrUnread = errors.New("the stored history cannot be read")
)

// Search returns up to limit records, newest first, with those of this instance that are not stored yet.
// Unless it is the last page, next is the after of the next.
func (l *Log) Search(ctx context.Context, filter Filter, after string, limit int) (records []Record, next string, err error) {
	q := newQuery(filter, l.horizon())
	if after != "" {
		before, err := strconv.ParseInt(after, 10, 64)
		if err != nil || before < 0 {
			return nil, "", ErrBadCursor
		}
		q.until = min(q.until, before)
	}
	// These are taken first, so that one that is stored meanwhile is seen twice rather than never.
	var unstored []Record
	for _, r := range l.unstored() {
		if q.matches(r) {
			unstored = append(unstored, *r)
		}
	}
	limit = max(limit, 1)
	x := l.index()
	err = x.with(ctx, func(blocks []*block) (err error) {
		records, err = searchBlocks(ctx, x, blocks, *q, slices.Clone(unstored), limit+1)
		return err
	})
	if err != nil {
		return newest(unstored, limit), "", fmt.Errorf("%w: %w", ErrUnread, err)
	} else if len(records) > limit {
		records, next = records[:limit], strconv.FormatInt(records[limit-1].At.UnixNano(), 10)
	}
	return records, next, nil
}

// searchBlocks returns the newest of the records found so far and those in the blocks.
// Blocks overlap in time, so it goes on until no other can have a newer one.
func searchBlocks(ctx context.Context, x *index, blocks []*block, q query, found []Record, limit int) ([]Record, error) {
	slices.SortFunc(blocks, func(a, b *block) int { return cmp.Compare(b.Newest, a.Newest) })
	found = newest(found, limit)
	for _, b := range blocks {
		if len(found) == limit {
			q.since = found[limit-1].At.UnixNano()
		}
		if !q.mayMatch(b) {
			continue
		}
		more, err := x.records(ctx, b, func(r *reader) []int {
			rows, times := q.rows(r)
			slices.SortFunc(rows, func(a, b int) int { return cmp.Compare(times[b], times[a]) })
			return rows[:min(len(rows), limit)]
		})
		if err != nil {
			return nil, err
		} else if len(more) > 0 {
			found = newest(append(found, more...), limit)
		}
	}
	return found, nil
}

// newest sorts records, and keeps each of the first so many once. No two of one instance have the same time.
func newest(records []Record, limit int) []Record {
	slices.SortFunc(records, func(a, b Record) int { return cmp.Or(b.At.Compare(a.At), cmp.Compare(a.Instance, b.Instance)) })
	records = slices.CompactFunc(records, func(a, b Record) bool { return a.At.Equal(b.At) && a.Instance == b.Instance })
	return records[:min(len(records), limit)]
}

// Follow returns up to limit records that any instance has stored since a position, oldest first, and the position
// after them. An empty one starts at filter.Since, or else at the end. A caller that goes on from each position sees each record once.
func (l *Log) Follow(ctx context.Context, filter Filter, position string, limit int) (records []Record, next string, err error) {
	from, err := strconv.ParseInt(cmp.Or(position, "0"), 10, 64)
	if err != nil || from < 0 {
		return nil, "", ErrBadCursor
	}
	limit = max(limit, 1)
	x, end := l.index(), from
	err = x.with(ctx, func(blocks []*block) (err error) {
		for _, b := range blocks {
			end = max(end, b.End)
		}
		if position != "" || !filter.Since.IsZero() {
			records, err = followBlocks(ctx, x, blocks, newQuery(filter, l.horizon()), from, limit)
		}
		return err
	})
	if err != nil {
		return nil, position, err
	} else if len(records) == limit {
		end = records[limit-1].number + 1
	}
	slices.SortFunc(records, func(a, b Record) int { return a.At.Compare(b.At) })
	return records, strconv.FormatInt(end, 10), nil
}

// followBlocks returns the records with the lowest numbers, starting at from.
func followBlocks(ctx context.Context, x *index, blocks []*block, q *query, from int64, limit int) (found []Record, _ error) {
	slices.SortFunc(blocks, func(a, b *block) int { return cmp.Compare(a.First, b.First) })
	for _, b := range blocks {
		if len(found) == limit && b.First > found[limit-1].number {
			break
		} else if b.End <= from || !q.mayMatch(b) {
			continue
		}
		more, err := x.records(ctx, b, func(r *reader) []int {
			numbers := r.numbers(numberColumn)
			rows, _ := q.rows(r)
			rows = slices.DeleteFunc(rows, func(row int) bool { return numbers[row] < from })
			slices.SortFunc(rows, func(a, b int) int { return cmp.Compare(numbers[a], numbers[b]) })
			return rows[:min(len(rows), limit)]
		})
		if err != nil {
			return nil, err
		}
		found = append(found, more...)
		slices.SortFunc(found, func(a, b Record) int { return cmp.Compare(a.number, b.number) })
		found = found[:min(len(found), limit)]
	}
	return found, nil
}
