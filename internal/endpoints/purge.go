package endpoints

import (
	"cmp"
	"context"
	"errors"
)

// The refusals that concern a purge.
var (
	ErrNotDeleted = errors.New("the endpoint is not deleted: delete it first")
	ErrPurging    = errors.New("a purge has erased a part of the endpoint: run it again to finish")
)

// Purge erases a deleted endpoint. It marks the record, has eraseRest erase what others keep,
// and then erases the record and the receipts. After a failure it can be called again.
//
// Without a record it still erases the rest, since a request that was under way
// may have stored something after the last purge. It then returns ErrNotFound.
func (r *Registry) Purge(ctx context.Context, id string, eraseRest func() error) error {
	e, marking := r.update(ctx, id, func(e *Endpoint) error {
		if e.State() != Deleted {
			return ErrNotDeleted
		}
		e.Purging = true
		return nil
	})
	if marking != nil && !errors.Is(marking, ErrNotFound) {
		return marking
	}
	if err := eraseRest(); err != nil {
		return err
	}
	defer r.Changed(id)
	if err := r.store.Purge(ctx, id); err != nil || e == nil {
		return cmp.Or(err, marking)
	}
	// The cache would not use these again, but they hold the endpoint's secrets.
	r.cache.Del(id)
	for _, key := range e.URLKeys {
		r.cache.Del(string(key.Hash[:]))
	}
	return nil
}
