package valkey

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/caddyhookwall/caddy-hookwall/dedupe"
	"github.com/caddyhookwall/caddy-hookwall/internal/store"
)

// Add implements store.Queues. After an error the jobs may be stored all the same, and are then delivered.
func (s *Store) Add(ctx context.Context, additions ...store.Addition) error {
	var jobs []store.NewJob
	for _, addition := range additions {
		jobs = append(jobs, addition.Jobs...)
	}
	if len(jobs) == 0 {
		return nil
	} else if slices.ContainsFunc(jobs, func(job store.NewJob) bool { return job.Endpoint != jobs[0].Endpoint }) {
		return errors.New("deliveries that are added together must be of one endpoint")
	}
	var claims []*claim
	for _, job := range jobs {
		if held, _ := job.Claim.(*claim); held != nil && !slices.Contains(claims, held) {
			held.mu.Lock()
			defer held.mu.Unlock()
			claims = append(claims, held)
		}
	}
	refusal, err := s.add(ctx, shardOf(jobs[0].Endpoint), additions)
	for _, held := range claims {
		held.troubled = err != nil
		if err == nil && refusal == nil {
			held.endLocked()
		}
	}
	return cmp.Or(refusal, err)
}

// add tells a refusal by a server that works from a failure. The caller has locked the claims.
func (s *Store) add(ctx context.Context, shard int, additions []store.Addition) (refusal, err error) {
	c, err := s.connection(ctx)
	if err == nil {
		err = s.markFormat(ctx, c)
	}
	if err != nil {
		return nil, err
	}
	k := call{script: addScript, shard: shard, durable: true, args: []string{s.instance}}
	// A claim is in another shard if a migration brings a job that a replay had given to another endpoint.
	elsewhere := map[store.JobID]*claim{}
	for _, addition := range additions {
		k.bulk += int64(len(addition.Message))
		k.args = append(k.args, string(addition.Message), number(len(addition.Jobs)))
		for _, job := range addition.Jobs {
			marks, token := markArgs(&dedupe.Delivery{}), ""
			switch held, _ := job.Claim.(*claim); {
			case held == nil || held.ended:
			case c.same(held.shard, shard):
				marks, token = held.marks, held.token
			default:
				marks, elsewhere[job.ID] = held.marks, held
			}
			k.args = append(k.args, slices.Concat([]string{job.ID.Key()}, rowArgs(&job.Job), marks, []string{token, number(job.MaxSize), millis(job.Reserved)})...)
		}
	}
	r, err := c.run(ctx, k)
	s.adding.note(err)
	if err != nil {
		return nil, err
	}
	switch r.text() {
	case "full":
		return store.FullError{Queue: store.QueueOf(r.text())}, nil
	case "superseded":
		return errSuperseded, nil
	}
	for id, held := range elsewhere {
		if err := s.follow(ctx, receipt{id, held.shard, held.marks, held.token}, shard, store.Pending); err != nil {
			return nil, err
		}
	}
	return nil, nil
}
