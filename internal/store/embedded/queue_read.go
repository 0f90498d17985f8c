package embedded

import (
	"bytes"
	"context"

	bolt "go.etcd.io/bbolt"

	"github.com/caddyhookwall/caddy-hookwall/internal/store"
)

func (s *Store) read(ctx context.Context, work func(*tables) error) error {
	f, err := s.loadedFile(ctx)
	if err != nil {
		return err
	}
	return f.view(func(tx *bolt.Tx) error { return work(new(openTables(tx))) })
}

// Get implements store.Queues.
func (s *Store) Get(ctx context.Context, id store.JobID) (job store.Job, message []byte, err error) {
	err = s.read(ctx, func(t *tables) error {
		r, err := t.row(id)
		if err != nil {
			return err
		}
		if r == nil {
			return store.ErrNoJob
		}
		job, message = r.Job, t.message(id.Message)
		return nil
	})
	return job, message, err
}

// List implements store.Queues.
func (s *Store) List(ctx context.Context, filter store.Filter, limit int) (found []store.Job, err error) {
	low, high := filter.Bounds()
	// A row holds its texts as they are, so most that do not match need no decoding.
	texts := [...][]byte{[]byte(filter.State), []byte(filter.SenderID), []byte(filter.Event), []byte(filter.Endpoint)}
	err = s.read(ctx, func(t *tables) error {
	rows:
		for key, raw := range between(t.jobs, []byte(low.Key()), []byte(high.Key()), filter.NewestFirst) {
			if len(found) >= limit || ctx.Err() != nil {
				return ctx.Err()
			}
			for _, text := range texts {
				if !bytes.Contains(raw, text) {
					continue rows
				}
			}
			r, err := decodeRow(key, raw)
			if err != nil {
				return err
			}
			if filter.Matches(&r.Job) {
				found = append(found, r.Job)
			}
		}
		return nil
	})
	return found, err
}

// between yields the keys above low and below high, with their values.
func between(bucket *bolt.Bucket, low, high []byte, backwards bool) func(func(key, value []byte) bool) {
	return func(yield func(key, value []byte) bool) {
		cursor := bucket.Cursor()
		step := cursor.Next
		key, value := cursor.Seek(append(low, 0))
		if backwards {
			step = cursor.Prev
			if key, _ = cursor.Seek(high); key == nil {
				key, value = cursor.Last()
			} else {
				key, value = cursor.Prev()
			}
		}
		for bytes.Compare(low, key) < 0 && bytes.Compare(key, high) < 0 && yield(key, value) {
			key, value = step()
		}
	}
}

// Counts implements store.Queues.
func (s *Store) Counts(ctx context.Context) (all []store.Counts, err error) {
	err = s.read(ctx, func(t *tables) error {
		upgrading := hasOldLanes(t.jobIndex)
		for key, raw := range walk(t.queues, nil, nil) {
			counts, err := decodeCounts(store.QueueOf(string(key)), raw)
			if err != nil {
				return err
			}
			if oldest := firstKey(t.jobIndex, indexPrefix(pendingIndex, counts.Queue)); oldest != nil {
				counts.Oldest = jobOf(oldest).Message.Timestamp()
			}
			if upgrading {
				if err := t.findOldestInOldLanes(counts); err != nil {
					return err
				}
			}
			all = append(all, *counts)
		}
		return nil
	})
	return all, err
}
