package embedded

import (
	"context"
	"fmt"
	"slices"

	bolt "go.etcd.io/bbolt"

	"github.com/caddyhookwall/caddy-hookwall/internal/codec"
	"github.com/caddyhookwall/caddy-hookwall/internal/store"
)

// These are opened on demand, since few transactions need them.
func (t *tables) endpoints() *bolt.Bucket     { return t.jobs.Tx().Bucket(endpointsBucket) }
func (t *tables) endpointIndex() *bolt.Bucket { return t.jobs.Tx().Bucket(endpointIndexBucket) }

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
	r, raw := store.EndpointRecord{ID: string(id)}, t.endpoints().Get(id)
	if raw != nil && codec.Decoding.Unmarshal(raw, &r) != nil {
		return r, fmt.Errorf("%w: endpoint %s cannot be read", errDamaged, id)
	}
	return r, nil
}

// SaveEndpoint implements store.Endpoints.
func (s *Store) SaveEndpoint(ctx context.Context, r store.EndpointRecord) error {
	raw, err := codec.Encoding.Marshal(r)
	if err != nil {
		return err
	}
	// A refusal must not fail the commit, which others share.
	var refusal error
	err = s.write(ctx, func(c *change) error {
		refusal = nil
		old, err := c.endpoint([]byte(r.ID))
		if err != nil {
			return err
		}
		if old.Version+1 != r.Version {
			refusal = store.ErrChanged
		} else if slices.ContainsFunc(r.Keys, func(hash store.KeyHash) bool {
			owner := c.endpointIndex().Get(byKey(hash))
			return owner != nil && string(owner) != r.ID
		}) {
			refusal = store.ErrKeyTaken
		} else {
			return c.replaceEndpoint(&old, &r, raw)
		}
		return nil
	})
	if err != nil {
		return err
	}
	return refusal
}

func (c *change) replaceEndpoint(old, next *store.EndpointRecord, raw []byte) error {
	index := c.endpointIndex()
	for _, key := range endpointIndexKeys(old) {
		if err := index.Delete(key); err != nil {
			return err
		}
	}
	for _, key := range endpointIndexKeys(next) {
		if err := index.Put(key, []byte(next.ID)); err != nil {
			return err
		}
	}
	return c.endpoints().Put([]byte(next.ID), raw)
}

// FindEndpoints implements store.Endpoints.
func (s *Store) FindEndpoints(ctx context.Context, query store.EndpointQuery) (found []store.EndpointRecord, err error) {
	err = s.read(ctx, func(t *tables) error {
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
		return [][]byte{t.endpointIndex().Get(byKey(query.Key))}
	}
	bucket, prefix := t.endpoints(), []byte(nil)
	if query.Tag != "" {
		bucket, prefix = t.endpointIndex(), byTag(query.Tag, "")
	}
	for key := range walk(bucket, prefix, []byte(query.After+"\x00")) {
		if len(ids) >= query.Limit {
			break
		}
		ids = append(ids, key[len(prefix):])
	}
	return ids
}
