package valkey

import (
	"context"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"strings"
	"time"

	"github.com/oklog/ulid/v2"
	"github.com/valkey-io/valkey-go"

	"github.com/caddyhookwall/caddy-hookwall/internal/store"
)

const (
	// downloadBytes bounds the large messages that an instance reads at once. The server
	// copies each into a buffer, which takes its memory, and does nothing else meanwhile.
	downloadBytes = 32 << 20
	// uploadWaits is how long an upload outlasts the time allowed for it, if its instance dies.
	uploadWaits = time.Minute
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// checksum returns what the rows of a message's jobs keep of it. A row of format 1 has none.
func checksum(id ulid.ULID, message []byte) string {
	return string(binary.BigEndian.AppendUint32(nil, crc32.Update(crc32.Checksum(id[:], castagnoli), castagnoli, message)))
}

// A messageCall is a call that stores messages. It carries largeRequest bytes of them at most, since a
// script copies and hashes its arguments while the server waits. The rest go first, to keys that the script renames.
type messageCall struct {
	call
	uploads []upload
}

type upload struct {
	name    string
	message []byte
}

// addMessage adds the arguments that the scripts' readMessage reads.
func (k *messageCall) addMessage(id ulid.ULID, message []byte) {
	if size := int64(len(message)); k.bulk+size <= largeRequest {
		k.args, k.bulk = append(k.args, checksum(id, message), string(message), ""), k.bulk+size
		return
	}
	name := "upload:" + newToken()
	k.args, k.uploads = append(k.args, checksum(id, message), "", name), append(k.uploads, upload{name, message})
}

// runWithMessages uploads and then runs the call. A wait for the call covers the uploads, which came before it.
func (s *Store) runWithMessages(ctx context.Context, k *messageCall) (r *reply, err error) {
	c, err := s.connection(ctx)
	if err != nil {
		return nil, err
	}
	if k.uploads == nil {
		return c.run(ctx, k.call)
	}
	// For the store's health and for making room, it all counts as one Add.
	whole := call{script: addScript, shard: k.shard % len(c.shards), durable: true, optional: k.optional, bulk: k.bulk}
	var keys []string
	for _, u := range k.uploads {
		keys, whole.bulk = append(keys, c.key(k.shard, u.name)), whole.bulk+int64(len(u.message))
		if err == nil {
			err = c.withRoom(ctx, whole, func() error { return c.upload(ctx, keys[len(keys)-1], u.message) })
		}
	}
	if err == nil {
		r, err = c.run(ctx, k.call)
	} else {
		err = c.explain(err)
	}
	c.refusals.note(whole, err)
	// What the script has not taken would expire, but takes room until then. A silent server is not waited for twice.
	if _, refused := errors.AsType[*valkey.ValkeyError](err); err == nil || refused {
		_ = c.transfer(ctx, 0, c.client.B().Unlink().Key(keys...).Build())
	}
	return r, err
}

func (c *connection) upload(ctx context.Context, key string, message []byte) error {
	size := int64(len(message))
	return c.transfer(ctx, size, c.client.B().Set().Key(key).Value(valkey.BinaryString(message)).Px(timeFor(size)+uploadWaits).Build()).Error()
}

// download returns a message in the buffer that the client has read it into, or nil if it is missing.
func (c *connection) download(ctx context.Context, shard int, id ulid.ULID, size int64) ([]byte, error) {
	if err := c.downloads.Acquire(ctx, min(size, downloadBytes)); err != nil {
		return nil, err
	}
	defer c.downloads.Release(min(size, downloadBytes))
	message, err := c.transfer(ctx, size, c.client.B().Get().Key(c.key(shard, "request:"+string(id[:]))).Build()).AsBytes()
	if err != nil && !valkey.IsValkeyNil(err) {
		return nil, c.explain(err)
	}
	return message, nil
}

// transfer runs a command for a message of this size, on a connection of its own so that no other call waits behind it.
func (c *connection) transfer(ctx context.Context, size int64, command valkey.Completed) valkey.ValkeyResult {
	ctx, cancel := context.WithTimeout(ctx, timeFor(size))
	defer cancel()
	client, release := c.client.Dedicate()
	defer release()
	return client.Do(ctx, command)
}

// key returns the full name of one of a shard's keys.
func (c *connection) key(shard int, name string) string {
	return strings.TrimSuffix(c.shards[shard%len(c.shards)][0], "?") + name
}

// readMessage returns a job's row with the message that belongs to it, or ErrNoJob. The message is nil if it is damaged or missing.
func (s *Store) readMessage(ctx context.Context, shard int, id store.JobID) (row, []byte, error) {
	c, err := s.connection(ctx)
	if err != nil {
		return row{}, nil, err
	}
	var message []byte
	var lastRecord, lastSum string
	for {
		r, err := c.run(ctx, call{script: readMessageScript, shard: shard, args: []string{id.Key(), number(largeRequest)}, bulk: largeRequest})
		if err != nil {
			return row{}, nil, err
		} else if !r.more() {
			return row{}, nil, store.ErrNoJob
		}
		record, sum, size := r.text(), r.text(), r.number()
		// A large message comes apart from its row, and may be replaced or removed in between.
		// So unless its checksum matches, it is judged only once the row has been seen to stay the same.
		belongs := size <= largeRequest || record == lastRecord && sum == lastSum
		if size <= largeRequest {
			message = []byte(r.text())
		} else if !belongs {
			if message, err = c.download(ctx, shard, id.Message, size); err != nil {
				return row{}, nil, err
			}
		}
		switch {
		case len(message) > 0 && (sum == checksum(id.Message, message) || sum == "" && belongs):
			return row{id, shard, record}, message, nil
		case belongs:
			return row{id, shard, record}, nil, nil
		}
		lastRecord, lastSum = record, sum
	}
}
