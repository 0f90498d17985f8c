package history

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/caddyhookwall/caddy-hookwall/internal/store"
)

const (
	// flushEvery leaves a write half of the second that a crash may cost.
	flushEvery = 500 * time.Millisecond
	// closeLimit bounds the last write.
	closeLimit = 5 * time.Second
)

// A batch is records on their way to the store. One that fails is sent again as it is, since the store may have it.
type batch struct {
	name    string
	records shelves
	// blocks are the records, encoded. They belong to the holder of Log.writing.
	blocks []store.NewBlock
}

func (l *Log) keepWriting(ctx context.Context) {
	flush := time.NewTicker(flushEvery)
	defer flush.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-l.due:
		case <-flush.C:
		}
		// A write is not cut off by Close, which would only have to repeat it.
		l.setHealth(&l.failure, l.flush(context.WithoutCancel(ctx)))
		if health := l.Health(); !errors.Is(health, l.reported) && l.options.Health != nil {
			l.reported = health
			l.options.Health(health)
		}
	}
}

// setHealth sets Log.failure or Log.untidy. It keeps the first error of a run of them, which is the cause.
func (l *Log) setHealth(which *error, to error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if to == nil {
		*which = nil
	} else if *which == nil {
		*which = fmt.Errorf("the history cannot be written: %w", to)
	}
}

// Flush stores all that has been added, and the last uses.
func (l *Log) Flush() error {
	ctx, cancel := context.WithTimeout(context.Background(), closeLimit)
	defer cancel()
	if err := l.flush(ctx); err != nil {
		return err
	}
	return l.uses.save(ctx, l.stored)
}

// Close flushes, and ends the writing.
func (l *Log) Close() error {
	l.stop()
	l.workers.Wait()
	return l.Flush()
}

// flush sends the batch that has failed, if there is one, and then what is waiting.
func (l *Log) flush(ctx context.Context) error {
	l.writing.Lock()
	defer l.writing.Unlock()
	if err := l.send(ctx); err != nil {
		return err
	}
	l.mu.Lock()
	l.waiting[store.CountShelf] = l.counts.records()
	if slices.ContainsFunc(l.waiting[:], func(records []Record) bool { return len(records) > 0 }) {
		l.sending = &batch{name: rand.Text(), records: l.waiting}
		// Growing a slice of records by steps would cost more than all else that Add does.
		l.waiting = shelves{store.MainShelf: make([]Record, 0, min(len(l.waiting[store.MainShelf]), maxRecords)*9/8)}
		clear(l.counts)
	}
	l.mu.Unlock()
	return l.send(ctx)
}

func (l *Log) send(ctx context.Context) error {
	b := l.sending
	if b == nil {
		return nil
	} else if b.blocks == nil {
		for shelf, records := range b.records {
			b.blocks = append(b.blocks, l.index().newBlocks(store.Shelf(shelf), records)...)
		}
	}
	if err := l.index().store.Add(ctx, b.name, b.blocks); err != nil {
		return err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.sending = nil
	return nil
}

// editUnstored replaces each list of records that the store may not have yet by what edit makes of a copy.
func (l *Log) editUnstored(edit func([]Record) []Record) {
	l.writing.Lock()
	defer l.writing.Unlock()
	l.mu.Lock()
	defer l.mu.Unlock()
	maps.DeleteFunc(l.counts, func(_ countKey, count *Record) bool { return len(edit([]Record{*count})) == 0 })
	for shelf := range l.waiting {
		l.waiting[shelf] = edit(slices.Clone(l.waiting[shelf]))
		if l.sending != nil {
			l.sending.records[shelf], l.sending.blocks = edit(slices.Clone(l.sending.records[shelf])), nil
		}
	}
}

// newBlocks encodes records as blocks of even size.
func (x *index) newBlocks(shelf store.Shelf, records []Record) (blocks []store.NewBlock) {
	// A batch that has just passed maxRecords stays whole.
	count := max(1, len(records)/maxRecords)
	for part := range slices.Chunk(records, len(records)/count+1) {
		blocks = append(blocks, store.NewBlock{Shelf: shelf, Records: int64(len(part)), Data: x.encode(part, 0)})
	}
	return blocks
}
