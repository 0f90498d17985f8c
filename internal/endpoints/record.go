package endpoints

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/caddyhookwall/caddy-hookwall/internal/codec"
	"github.com/caddyhookwall/caddy-hookwall/internal/store"
)

// ErrNotFound means that no endpoint has an id or a URL key.
var ErrNotFound = errors.New("there is no such endpoint")

func ownerTag(owner string) string { return "o:" + owner }
func keyIDTag(id string) string    { return "k:" + id }

// successor returns the record that stores e's changes.
func (e *Endpoint) successor() (store.EndpointRecord, error) {
	r := store.EndpointRecord{ID: e.ID, Version: e.version + 1, Doubtful: e.doubtful}
	for _, slot := range e.URLKeys {
		r.Keys = append(r.Keys, slot.Hash)
	}
	if e.CreatedBy != (store.KeyHash{}) {
		r.Keys = append(r.Keys, e.CreatedBy)
	}
	if e.Owner != "" {
		r.Tags = append(r.Tags, ownerTag(e.Owner))
	}
	for _, slot := range e.Secrets {
		for _, id := range slot.KeyIDs {
			r.Tags = append(r.Tags, keyIDTag(id))
		}
	}
	slices.Sort(r.Tags)
	r.Tags = slices.Compact(r.Tags)
	var err error
	r.Data, err = codec.Encoding.Marshal(e)
	return r, err
}

// read returns the one endpoint that a query picks, or ErrNotFound.
func read(ctx context.Context, from store.Endpoints, query store.EndpointQuery) (*Endpoint, error) {
	// An empty query would pick them all.
	if query == (store.EndpointQuery{}) {
		return nil, ErrNotFound
	}
	records, err := from.FindEndpoints(ctx, query)
	if err != nil || len(records) == 0 {
		return nil, cmp.Or(err, ErrNotFound)
	}
	return decode(records[0])
}

func decode(r store.EndpointRecord) (*Endpoint, error) {
	e := &Endpoint{ID: r.ID, version: r.Version, doubtful: r.Doubtful}
	if codec.Decoding.Unmarshal(r.Data, e) != nil || len(e.URLKeys) == 0 || max(len(e.URLKeys), len(e.Secrets)) > maxSlots {
		return nil, fmt.Errorf("the record of endpoint %s is damaged", r.ID)
	}
	return e, nil
}
