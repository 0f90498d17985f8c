package valkey

import (
	"context"
	"errors"
	"strings"
	"sync/atomic"

	"github.com/valkey-io/valkey-go"
	"golang.org/x/sync/singleflight"
)

// roomStep is what is freed beyond the need of the write that found the server full, so that the next ones find room.
const roomStep = 256 << 10

// A roomMaker removes history and delivered jobs when the server is at its maxmemory. Calls that find a shard full share one removal.
type roomMaker struct {
	removals singleflight.Group
	// freed counts the bytes so far.
	freed atomic.Int64
}

// withRoom tries a call, and again for as long as the server is full and delivered jobs make way.
func (c *connection) withRoom(ctx context.Context, k call, try func() error) error {
	if c.room == nil || k.optional {
		return try()
	}
	for {
		before := c.room.freed.Load()
		err := try()
		if !isOutOfMemory(err) || !strings.HasPrefix(k.source, grows) {
			return err
		}
		if c.room.freed.Load() == before {
			select {
			case <-c.room.removals.DoChan(number(k.shard), func() (any, error) { return nil, c.makeRoom(k.shard, k.bulk+roomStep) }):
			case <-ctx.Done():
			}
		}
		if c.room.freed.Load() == before || ctx.Err() != nil {
			return err
		}
	}
}

func isOutOfMemory(err error) bool {
	refusal, refused := errors.AsType[*valkey.ValkeyError](err)
	return refused && strings.HasPrefix(refusal.Error(), "OOM")
}

// makeRoom frees about so many bytes if it can: in the shard that is full, and then in the others on its node.
func (c *connection) makeRoom(full int, wanted int64) error {
	node, total := "", int64(0)
	defer func() { c.room.freed.Add(total) }()
	for n := 0; n < len(c.shards) && total < wanted; {
		r, err := c.run(c.life, call{script: makeRoomScript, shard: full + n, args: []string{number(wanted - total), number(batchSize), node}})
		if err != nil && n == 0 {
			return err
		} else if err != nil {
			r = new(reply) // another node may be down
		}
		freed := r.number()
		if n == 0 {
			node = r.text()
		}
		if total += freed; freed == 0 {
			n++
		}
	}
	return nil
}
