package valkey

import (
	"cmp"
	"context"
	"slices"
	"sync"

	"github.com/caddyhookwall/caddy-hookwall/internal/store"
)

// An edit is a job as it was read, and as it is to be.
type edit struct {
	row
	wasPending bool
	job        *store.Job
	// outcome is what change.lua made of it. For "stale", the row holds the stored record.
	outcome string
}

// Update implements store.Queues.
func (s *Store) Update(ctx context.Context, ids []store.JobID, change func(*store.Job) bool) (changed []store.Job, err error) {
	var mu sync.Mutex
	results := map[store.JobID]store.Job{}
	for batch := range slices.Chunk(ids, batchSize) {
		// All shards are read before any is changed, or a job that moves could be changed twice.
		found, readErr := s.find(ctx, batch)
		err = cmp.Or(readErr, each(found, func(rows []row) error {
			done, err := s.change(ctx, "", rows, func(job *store.Job) bool {
				mu.Lock()
				defer mu.Unlock()
				return change(job)
			})
			mu.Lock()
			defer mu.Unlock()
			for _, job := range done {
				results[job.ID] = job
			}
			return err
		}))
		if err != nil {
			break
		}
	}
	for _, id := range ids {
		if job, done := results[id]; done {
			changed = append(changed, job)
			delete(results, id)
		}
	}
	return changed, err
}

// change edits rows of one shard, again for those that another change has
// overtaken. With an instance it settles that one's leases.
func (s *Store) change(ctx context.Context, instance string, rows []row, change func(*store.Job) bool) (changed []store.Job, err error) {
	c, err := s.connection(ctx)
	for err == nil && len(rows) > 0 {
		var within, across []*edit
		for _, old := range rows {
			job, err := old.decode()
			if err != nil {
				return changed, err
			}
			e := &edit{row: old, wasPending: job.State == store.Pending, job: job}
			switch {
			case !change(job):
			case c.same(old.shard, shardOf(job.Endpoint)) && c.same(old.shard, old.receiptShard()):
				within = append(within, e)
			default:
				across = append(across, e)
			}
		}
		err = cmp.Or(s.replace(ctx, instance, true, within...),
			eachWithin(movesAtOnce, across, func(e *edit) error { return s.changeAcross(ctx, c, instance, e) }))
		rows = nil
		for _, e := range slices.Concat(within, across) {
			switch e.outcome {
			case "changed":
				changed = append(changed, *e.job)
			case "stale":
				rows = append(rows, e.row)
			}
		}
	}
	return changed, err
}

// replace stores edits of one shard in one script, and notes their outcomes.
func (s *Store) replace(ctx context.Context, instance string, withReceipts bool, edits ...*edit) error {
	if len(edits) == 0 {
		return nil
	}
	args := []string{instance, flag(withReceipts)}
	for _, e := range edits {
		args = append(append(args, e.id.Key(), e.record), rowArgs(e.job)...)
	}
	// An attempt's result that is lost only repeats the attempt, so it waits for nothing.
	r, err := s.run(ctx, call{script: changeScript, shard: edits[0].shard, args: args, durable: instance == ""})
	if err != nil {
		return err
	}
	for _, e := range edits {
		e.outcome, e.record = r.text(), r.text()
	}
	return nil
}

// SetPaused implements store.Queues.
func (s *Store) SetPaused(ctx context.Context, queue store.Queue, paused bool) error {
	_, err := s.run(ctx, call{script: pauseScript, shard: shardOf(queue.Endpoint), args: []string{queue.Key(), flag(paused)}, durable: true})
	return err
}
