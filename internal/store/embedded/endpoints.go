package embedded

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/caddyhookwall/caddy-hookwall/internal/codec"
	"github.com/caddyhookwall/caddy-hookwall/internal/store"
)

// The index of endpoints has two kinds of key, whose value is the endpoint's id.
func byKey(hash store.KeyHash) []byte { return append([]byte{'k'}, hash[:]...) }
func byTag(tag, id string) []byte     { return []byte("t" + tag + "\x00" + id) }

func endpointIndexKeys(r *store.EndpointRecord) (keys [][]byte) {
	for _, hash := range r.Keys {
		keys = append(keys, byKey(hash))
	}
	for _, tag := range r.Tags {
		keys = append(keys, byTag(tag, r.ID))
	}
	return keys
}

// endpoint returns a record of version 0 if there is none.
func (t *tables) endpoint(id []byte) (store.EndpointRecord, error) {
	r, raw := store.EndpointRecord{ID: string(id)}, t.endpoints.get(id)
	if raw != nil && codec.Decoding.Unmarshal(raw, &r) != nil {
		return r, fmt.Errorf("%w: endpoint %s cannot be read", errDamaged, id)
	}
	return r, nil
}

// SaveEndpoint implements store.Endpoints.
func (s *Store) SaveEndpoint(ctx context.Context, r store.EndpointRecord) error {
	// A refusal must not fail the commit, which others share.
	var refusal error
	err := s.write(ctx, func(c *change) error {
		refusal = nil
		old, err := c.endpoint([]byte(r.ID))
		if err != nil {
			return err
		}
		if old.Version+1 != r.Version {
			refusal = store.ErrChanged
		} else if slices.ContainsFunc(r.Keys, func(hash store.KeyHash) bool {
			owner := c.endpointIndex.get(byKey(hash))
			return owner != nil && string(owner) != r.ID
		}) {
			refusal = store.ErrKeyTaken
		} else {
			return c.replaceEndpoint(&old, &r)
		}
		return nil
	})
	if err != nil {
		return err
	}
	return refusal
}

func (t *tables) replaceEndpoint(old, next *store.EndpointRecord) error {
	err := t.unindexEndpoint(old)
	for _, key := range endpointIndexKeys(next) {
		err = errors.Join(err, t.endpointIndex.put(key, []byte(next.ID)))
	}
	return errors.Join(err, putEncoded(t.endpoints, []byte(next.ID), next))
}

func (t *tables) unindexEndpoint(r *store.EndpointRecord) (err error) {
	for _, key := range endpointIndexKeys(r) {
		err = errors.Join(err, t.endpointIndex.delete(key))
	}
	return err
}

// FindEndpoints implements store.Endpoints.
func (s *Store) FindEndpoints(ctx context.Context, query store.EndpointQuery) (found []store.EndpointRecord, err error) {
	err = s.read(ctx, func(t *tables) error {
		found = nil
		for _, id := range t.endpointIDs(query) {
			r, err := t.endpoint(id)
			if err != nil {
				return err
			}
			if r.Version > 0 {
				found = append(found, r)
			}
		}
		return nil
	})
	return found, err
}

// endpointIDs returns the ids that a query picks. One that it names need not exist.
func (t *tables) endpointIDs(query store.EndpointQuery) (ids [][]byte) {
	if query.ID != "" {
		return [][]byte{[]byte(query.ID)}
	}
	if query.Key != (store.KeyHash{}) {
		return [][]byte{t.endpointIndex.get(byKey(query.Key))}
	}
	listing, prefix := t.endpoints, []byte(nil)
	if query.Tag != "" {
		listing, prefix = t.endpointIndex, byTag(query.Tag, "")
	}
	for key := range listing.walk(prefix, []byte(query.After+"\x00")) {
		if len(ids) >= query.Limit {
			break
		}
		ids = append(ids, key[len(prefix):])
	}
	return ids
}
