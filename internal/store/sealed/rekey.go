package sealed

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/caddyhookwall/caddy-hookwall/internal/seal"
	"github.com/caddyhookwall/caddy-hookwall/internal/spool"
	"github.com/caddyhookwall/caddy-hookwall/internal/store"
)

const (
	// A step of a rekey ends after stepJobs jobs, or with the one that takes it over stepBytes.
	stepJobs  = 5000
	stepBytes = 256 << 20
	// jobsAtOnce lets so many jobs share the store's syncs.
	jobsAtOnce = 64
)

// Admit waits until a message of this size may be read into memory. Closing its result gives the memory back.
type Admit func(ctx context.Context, size int64) (*spool.Body, error)

// Rekeyed counts what a rekey has sealed anew, and what it has left as it is because it does not open.
type Rekeyed struct{ Sealed, Unopened int }

// RekeyJobs seals some of the jobs after an id, and their messages, with the first key. It returns the id to go on
// from, or zero at the end. It can be broken off anywhere, since each job changes in one step and older keys still open.
func (s *Store) RekeyJobs(ctx context.Context, after store.JobID, admit Admit) (_ Rekeyed, next store.JobID, err error) {
	defer s.census.discard()
	jobs, err := s.Store.List(ctx, store.Filter{After: after, Scope: store.Everything}, stepJobs)
	if err != nil {
		return Rekeyed{}, next, err
	}
	var sealed, unopened atomic.Int64
	var size int64
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(jobsAtOnce)
	for i, job := range jobs {
		if !isCurrent(s.Keys(), job) {
			size += job.Size
			group.Go(func() error {
				whole, err := s.rekeyJob(ctx, job, admit)
				switch {
				case errors.Is(err, store.ErrNoJob):
				case err != nil:
					return err
				case whole:
					sealed.Add(1)
				default:
					unopened.Add(1)
				}
				return nil
			})
		}
		if i == stepJobs-1 || size > stepBytes {
			next = job.ID
			break
		}
	}
	err = group.Wait()
	return Rekeyed{int(sealed.Load()), int(unopened.Load())}, next, err
}

// isCurrent reports whether all of a stored job is sealed with the first key.
func isCurrent(keys seal.Keys, job store.Job) bool {
	return slices.Equal(keysOf(job), []string{keys.First()})
}

// rekeyJob seals anew what opens of a job, and reports whether that was all of it.
func (s *Store) rekeyJob(ctx context.Context, listed store.Job, admit Admit) (whole bool, err error) {
	keys := s.Keys()
	if len(keys) == 0 || keys.Check(listed.SealedWith) != nil {
		return false, nil
	}
	memory, err := admit(ctx, listed.Size)
	if err != nil {
		return false, err
	}
	defer memory.Close()
	job, encoded, err := s.Store.Get(ctx, listed.ID)
	if err == nil {
		encoded, err = openMessage(keys, &job, encoded)
	}
	if errors.Is(err, seal.ErrNoKey) || errors.Is(err, store.ErrDamaged) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	whole = true
	err = s.ReplaceMessage(ctx, job.ID.Message, keys.Seal(encoded, messageName(job.ID.Message)), func(job *store.Job) {
		job.SealedWith = keys.First()
		openTexts(keys, job)
		sealTexts(keys, job)
		whole = whole && isCurrent(keys, *job)
	})
	return whole, err
}

// RekeyReplies seals the replies that receipts keep with the first key. Like RekeyJobs it can be broken off and repeated.
func (s *Store) RekeyReplies(ctx context.Context) (done Rekeyed, err error) {
	defer s.census.discard()
	// The count comes first, since a store shows again each body that is edited.
	err = s.EditReplies(ctx, func(body []byte) []byte {
		if resealed, err := resealReply(s.Keys(), body); err != nil {
			done.Unopened++
		} else if resealed != nil {
			done.Sealed++
		}
		return nil
	})
	if err != nil || done.Sealed == 0 {
		return done, err
	}
	return done, s.EditReplies(ctx, func(body []byte) []byte {
		resealed, _ := resealReply(s.Keys(), body) // one that does not open stays as it is
		return resealed
	})
}

// resealReply returns a kept reply's body under the first key, or nil if it needs no change or does not open.
func resealReply(keys seal.Keys, body []byte) ([]byte, error) {
	if len(keys) == 0 || len(body) == 0 || seal.KeyOf(body) == keys.First() {
		return nil, nil
	}
	opened, err := openText(keys, string(body))
	if err != nil {
		return nil, err
	}
	return keys.Seal([]byte(opened), textName), nil
}
