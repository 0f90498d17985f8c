package valkey

import (
	"cmp"
	"context"
	"sync/atomic"
	"time"

	"github.com/caddyhookwall/caddy-hookwall/internal/store"
)

const (
	previousFormat = 1
	// slowestPass is the longest wait between two looks for what format 1 has left.
	slowestPass = time.Minute
)

// An upgrade is the progress of converting format 1.
//
// The first instance that finds format 1 records format 2 at once, and the old instances refuse from their
// next poll on. Rows, messages and receipts are valid as they are, so the store works from the start. What
// is left is to list some jobs anew and to move others, as upgrade.lua says. That consumes the old
// keys, which are thus the only state: any number of instances can do it, and any can be killed.
type upgrade struct {
	// found says that a poll has seen format 1, and nothing has acted on that yet.
	found atomic.Bool

	// The rest belongs to keepUpgrading. The time of the last report is zero while no upgrade runs.
	report   func(jobs int64, done bool)
	jobs     int64
	reported time.Time
	// lettersLeft says that relistLetters has yet to succeed.
	lettersLeft bool
}

// keepUpgrading converts what there is, and then looks again ever less often. It never
// stops, since an old instance that was stalled or cut off can write at any later time.
func (s *Store) keepUpgrading(c *connection) {
	for wait := pollEvery; ; wait = min(2*wait, slowestPass) {
		if s.upgrade.found.Swap(false) {
			s.upgrade.advance(0)
			s.upgrade.lettersLeft = true
		}
		// The polls report a failure, and the next pass goes on.
		err := s.upgradePass(c)
		if err == nil && s.upgrade.lettersLeft {
			err = s.relistLetters(c.life)
			s.upgrade.lettersLeft = err != nil
		}
		if err == nil {
			s.upgrade.end()
		}
		if !pause(c.life, wait) {
			return
		}
	}
}

// upgradePass converts all shards that work, and returns the first failure.
func (s *Store) upgradePass(c *connection) (failure error) {
	for shard := range c.shards {
		for from := "-"; from != ""; {
			next, jobs, err := s.upgradeBatch(c.life, shard, from, batchSize)
			if jobs > 0 {
				s.upgrade.advance(jobs)
			}
			from, failure = next, cmp.Or(failure, err)
		}
	}
	return failure
}

// upgradeBatch converts a batch of a shard's jobs. It returns where to go on, which is nowhere at the end or after an error.
func (s *Store) upgradeBatch(ctx context.Context, shard int, from string, size int) (next string, jobs int64, err error) {
	r, err := s.run(ctx, call{script: upgradeScript, shard: shard, args: []string{from, number(size)}})
	if err != nil {
		return "", 0, err
	}
	next, jobs = r.text(), r.number()
	misplaced := r.rows(shard)
	// Any change takes a job to its endpoint's shard. Each goes alone, so that a damaged one holds up no other.
	err = eachWithin(movesAtOnce, misplaced, func(r row) error {
		_, err := s.change(ctx, "", []row{r}, func(*store.Job) bool { return true })
		return err
	})
	if err != nil {
		return "", jobs, err
	}
	return next, jobs + int64(len(misplaced)), nil
}

// relistLetters stores each dead job again, which lists it where its resend will look. Unlike
// the rest this is left undone if the instance is killed, and such a job then stays dead as in format 1.
func (s *Store) relistLetters(ctx context.Context) error {
	queues, err := s.Counts(ctx)
	for _, counts := range queues {
		filter := store.Filter{State: store.Dead}
		for more := counts.Dead > 0; more && err == nil; {
			var page []store.Job
			page, err = s.listSet(ctx, shardOf(counts.Queue.Endpoint), counts.Queue.Key(), &filter, batchSize)
			var ids []store.JobID
			for _, job := range page {
				ids, filter.After = append(ids, job.ID), job.ID
			}
			if more = len(page) == batchSize; err == nil {
				_, err = s.Update(ctx, ids, func(job *store.Job) bool { return job.State == store.Dead })
			}
		}
	}
	return err
}

// markFormat records format 2 before a visitor adds a job to a store of format 1. One that only reads leaves the store as it was.
func (s *Store) markFormat(ctx context.Context, c *connection) error {
	if !s.options.Visiting || !s.upgrade.found.Load() {
		return nil
	}
	_, err := c.run(ctx, c.watchCall(true, false, ""))
	s.upgrade.found.Store(err != nil)
	return err
}

// advance counts converted jobs, and reports the first and then once a second.
func (u *upgrade) advance(jobs int64) {
	u.jobs += jobs
	if u.report != nil && time.Since(u.reported) >= time.Second {
		u.report(u.jobs, false)
		u.reported = time.Now()
	}
}

func (u *upgrade) end() {
	if !u.reported.IsZero() {
		u.report(u.jobs, true)
	}
	u.jobs, u.reported = 0, time.Time{}
}
