package valkey

import (
	"context"
	"slices"

	"github.com/caddyhookwall/caddy-hookwall/internal/store"
)

const (
	// movesAtOnce bounds the messages that are in memory on their way from one shard.
	movesAtOnce = 8
	// moved has change.lua remove the original of a job that has been copied.
	moved store.State = "moved"
)

// changeAcross stores an edit that concerns several shards of a Cluster. A job lives in its endpoint's
// shard, so a replay to another endpoint moves it, while its receipt stays where the sender's copies look.
//
// A receipt is let go before its job stops being pending, and held only after the job is. A job is
// copied before its original goes. So a kill between two steps can only cause a second delivery.
func (s *Store) changeAcross(ctx context.Context, c *connection, instance string, e *edit) error {
	// The first steps cannot be undone, so they must not start from a stale row.
	rows, _, err := s.read(ctx, e.shard, []store.JobID{e.id}, 0)
	if err != nil {
		return err
	} else if len(rows) == 0 || rows[0].record != e.record {
		return s.replace(ctx, instance, false, e) // which says why not
	}
	marks, err := s.readMarks(ctx, e.shard, e.id)
	its, home := receipt{job: e.id, shard: e.receiptShard(), marks: markArgs(&marks)}, shardOf(e.job.Endpoint)
	follows := e.receipt != "" && e.wasPending != (e.job.State == store.Pending)
	if err == nil && follows && e.wasPending {
		err = s.follow(ctx, its, home, e.job.State)
	}
	if err != nil {
		return err
	}
	if c.same(e.shard, home) || e.job.State == store.Dropped {
		err = s.replace(ctx, instance, false, e)
	} else {
		err = s.move(ctx, instance, e, its.marks)
	}
	if err != nil || !follows || e.outcome != "changed" {
		return err
	}
	// This lets go a second time, since a replay may have held the receipt meanwhile.
	return s.follow(ctx, its, home, e.job.State)
}

// move copies a job to its endpoint's shard, and then removes the original.
func (s *Store) move(ctx context.Context, instance string, e *edit, marks []string) error {
	if err := s.copyJob(ctx, instance, e, marks); err != nil {
		return err
	}
	original := edit{row: e.row, job: &store.Job{State: moved}}
	err := s.replace(ctx, instance, false, &original)
	e.row, e.outcome = original.row, original.outcome
	return err
}

// copyJob stores the edited job with its message in its endpoint's shard, unless it is there. This
// instance's lease goes with it, if that is not being settled. Another's attempt finds the job gone.
func (s *Store) copyJob(ctx context.Context, instance string, e *edit, marks []string) error {
	r, err := s.run(ctx, call{script: moveScript, shard: e.shard, args: []string{"leave", e.id.Key()}, bulk: e.job.Size})
	if err != nil || !r.more() {
		return err
	}
	home, fields, holder := shardOf(e.job.Endpoint), rowArgs(e.job), ""
	if instance == "" && s.moveLease(row{e.id, home, fields[0], e.receipt}) {
		holder = s.instance
	}
	args := slices.Concat([]string{"arrive", e.id.Key()}, fields, marks, []string{holder, millis(leaseFor), r.text()})
	_, err = s.run(ctx, call{script: moveScript, shard: home, args: args, durable: true, bulk: e.job.Size})
	return err
}

// A receipt is that of a job which may be in another shard. It has a token while it is still a claim.
type receipt struct {
	job   store.JobID
	shard int
	marks []string
	token string
}

// follow has a receipt follow its job's state. After holding one it looks at the
// job again, since nothing else would let it go if the job has ended meanwhile.
func (s *Store) follow(ctx context.Context, its receipt, jobShard int, state store.State) error {
	args := slices.Concat([]string{its.job.Key(), string(state)}, its.marks, []string{its.token})
	if _, err := s.run(ctx, call{script: followScript, shard: its.shard, args: args, durable: true}); err != nil || state != store.Pending {
		return err
	}
	rows, _, err := s.read(ctx, jobShard, []store.JobID{its.job}, 0)
	job := &store.Job{State: store.Dropped}
	if len(rows) > 0 {
		job, err = rows[0].decode()
	}
	if err != nil || job.State == store.Pending {
		return err
	}
	its.token = ""
	return s.follow(ctx, its, jobShard, job.State)
}
