package pipeline

import (
	"context"

	"github.com/caddyhookwall/caddy-hookwall/dedupe"
)

// A retryID is the id under which resign gives the application a repeatable body.
//
// A delivery that fails hands its id on to the next equal request. Should that
// be another real event, the retry gets a new id, and so the two still differ.
type retryID struct {
	id     string
	store  dedupe.Store
	failed dedupe.Mark
}

// takeRetryID takes the id of a failed delivery under this mark, or else the unused one.
func takeRetryID(ctx context.Context, store dedupe.Store, failed dedupe.Mark, unused string) *retryID {
	r := &retryID{id: unused, store: store, failed: failed}
	// If the store fails, the new id errs towards delivering twice.
	found, _ := store.Claim(ctx, dedupe.Delivery{Seek: dedupe.Seek{Once: failed.Key}})
	if found.State == dedupe.Duplicate {
		r.id = found.First.Name.String()
	} else if found.Claim != nil {
		_ = found.Claim.Release(ctx) // it holds nothing
	}
	return r
}

// handOn is for a delivery that failed. It does nothing for a nil retryID.
func (r *retryID) handOn(ctx context.Context) error {
	if r == nil {
		return nil
	}
	found, err := r.store.Claim(ctx, dedupe.Delivery{
		ID: r.failed, Facts: dedupe.Facts{Variant: dedupe.NewTag(r.id), Name: dedupe.NewName(r.id)},
	})
	if found.Claim == nil {
		return err
	}
	return found.Claim.Keep(ctx, nil)
}
