package valkey

import (
	"context"
	"slices"

	"github.com/caddyhookwall/caddy-hookwall/internal/store"
)

const (
	// movesAtOnce bounds the messages that are in memory on their way between shards.
	movesAtOnce = 8
	// moved has change.lua remove the original of a job that has been copied.
	moved store.State = "moved"
)

// move stores an edit that takes a job to another shard of a Cluster, as a replay to another endpoint can.
// The job is copied before its original goes, so a kill between the two can only cause a second delivery.
// The receipt cannot follow, and is let go with the original.
func (s *Store) move(ctx context.Context, instance string, e *edit) error {
	if copied, err := s.copyJob(ctx, instance, e); err != nil {
		return err
	} else if !copied {
		return s.replace(ctx, instance, e) // which says why not
	}
	original := edit{row: e.row, job: &store.Job{State: moved}}
	err := s.replace(ctx, instance, &original)
	e.row, e.outcome = original.row, original.outcome
	return err
}

// copyJob stores the edited job with its message in its endpoint's shard, unless the original has changed or gone.
// This instance's lease goes with it, if that is not being settled. Another's attempt finds the job gone.
func (s *Store) copyJob(ctx context.Context, instance string, e *edit) (copied bool, err error) {
	r, err := s.run(ctx, call{script: moveScript, shard: e.shard, args: []string{"leave", e.id.Key(), e.record}, bulk: e.job.Size})
	if err != nil || !r.more() {
		return false, err
	}
	home, fields, holder := shardOf(e.job.Endpoint), rowArgs(e.job), ""
	if instance == "" && s.moveLease(row{e.id, home, fields[0]}) {
		holder = s.instance
	}
	args := slices.Concat([]string{"arrive", e.id.Key()}, fields, []string{holder, millis(leaseFor), r.text()})
	_, err = s.run(ctx, call{script: moveScript, shard: home, args: args, durable: true, bulk: e.job.Size})
	return err == nil, err
}
