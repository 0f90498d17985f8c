package valkey

import (
	"context"

	"github.com/caddyhookwall/caddy-hookwall/dedupe"
	"github.com/caddyhookwall/caddy-hookwall/internal/codec"
	"github.com/caddyhookwall/caddy-hookwall/internal/store"
)

// SaveEndpoint implements store.Endpoints. All endpoints are in the first shard, which keeps their keys unique.
func (s *Store) SaveEndpoint(ctx context.Context, record store.EndpointRecord) error {
	raw, err := codec.Encoding.Marshal(record)
	if err != nil {
		return err
	}
	args := []string{record.ID, number(int64(record.Version)), newToken(), string(raw), number(len(record.Keys))}
	for _, key := range record.Keys {
		args = append(args, string(key[:]))
	}
	r, err := s.run(ctx, call{script: saveEndpointScript, args: append(args, record.Tags...), durable: true})
	if err != nil {
		return err
	}
	return map[string]error{"changed": store.ErrChanged, "taken": store.ErrKeyTaken}[r.text()]
}

// FindEndpoints implements store.Endpoints.
func (s *Store) FindEndpoints(ctx context.Context, query store.EndpointQuery) (found []store.EndpointRecord, err error) {
	args := []string{"tag", query.Tag, query.After, number(query.Limit)}
	if query.ID != "" {
		args = []string{"id", query.ID}
	} else if query.Key != (store.KeyHash{}) {
		args = []string{"key", string(query.Key[:])}
	}
	r, err := s.run(ctx, call{script: readEndpointsScript, args: args})
	for err == nil && r.more() {
		record := store.EndpointRecord{ID: r.text()}
		if codec.Decoding.Unmarshal([]byte(r.text()), &record) != nil {
			return nil, damaged("endpoint", record.ID)
		}
		found = append(found, record)
	}
	return found, err
}

// Purge implements store.Endpoints. The record goes last, so that a purge that fails can be repeated.
func (s *Store) Purge(ctx context.Context, id string) error {
	err := s.scan(ctx, purgeReceiptsScript, []string{string(dedupe.NewTag(id))}, func(int, *reply) error { return nil })
	if err == nil {
		err = s.Sync(ctx)
	}
	if err == nil {
		_, err = s.run(ctx, call{script: purgeEndpointScript, args: []string{id, newToken()}, durable: true})
	}
	return err
}
