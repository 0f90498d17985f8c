package valkey

import (
	"errors"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/valkey-io/valkey-go"
)

const (
	probeEvery = time.Second
	// probeStride takes the probe through all of a Cluster's shards, and to another third of the slots each time.
	probeStride = 11
	// largestProbe bounds a probe's size. A server that has room for so much counts as taking writes.
	largestProbe = 1 << 20
)

var probeScript = newScript(grows, "probe")

// unconfirmed is a wait that fell short.
type unconfirmed string

func (u unconfirmed) Error() string { return string(u) }

// A refusal is why a shard has not taken a write, with the most that such writes have asked for.
type refusal struct {
	cause   error
	durable bool
	bulk    int64
}

// refusals has those of the shards that answer the polls but take no new delivery, as when the server is full or
// has lost a replica. One lasts until a write that asks as much has been taken, be it a delivery or a probe.
type refusals struct {
	mu      sync.Mutex
	byShard map[int]refusal
}

// note takes how a call has ended. One that got no answer is left to the polls.
func (r *refusals) note(k call, err error) {
	if k.optional || !strings.HasPrefix(k.source, grows) {
		return
	}
	_, refused := errors.AsType[*valkey.ValkeyError](err)
	_, short := errors.AsType[unconfirmed](err)
	r.mu.Lock()
	defer r.mu.Unlock()
	switch last := r.byShard[k.shard]; {
	case refused || short:
		r.byShard[k.shard] = refusal{err, last.durable || k.durable, max(last.bulk, min(k.bulk, largestProbe))}
	case err == nil && (k.durable || !last.durable) && k.bulk >= last.bulk:
		delete(r.byShard, k.shard)
	}
}

func (r *refusals) list() map[int]refusal {
	r.mu.Lock()
	defer r.mu.Unlock()
	return maps.Clone(r.byShard)
}

// first returns the cause of the first shard that refuses, or nil.
func (r *refusals) first() error {
	all := r.list()
	if len(all) == 0 {
		return nil
	}
	return all[slices.Min(slices.Collect(maps.Keys(all)))].cause
}

// keepProbing writes to the shards in turn, and to each that refuses, so that Health is true without any delivery.
func (s *Store) keepProbing(c *connection) {
	for turn := 0; pause(c.life, probeEvery); turn = (turn + probeStride) % len(c.shards) {
		refused := c.refusals.list()
		shards := slices.Collect(maps.Keys(refused))
		if !slices.Contains(shards, turn) {
			shards = append(shards, turn)
		}
		_ = each(shards, func(shard int) error { // run notes the results
			bulk := refused[shard].bulk
			_, err := c.run(c.life, call{script: probeScript, shard: shard, durable: true, bulk: bulk, args: []string{strings.Repeat(" ", int(bulk))}})
			return err
		})
		if c.life.Err() == nil {
			s.setHealth(&s.refusal, c.refusals.first())
		}
	}
}
