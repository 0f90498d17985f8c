package embedded

import (
	"bytes"
	"encoding/binary"
	"time"

	"github.com/caddyhookwall/caddy-hookwall/internal/store"
)

// The indexes of jobs share one bucket, where these are the first byte of a key.
// A new one must not take a byte of oldLanes.
const (
	pendingIndex   = 'p' // pending jobs, by id
	dueIndex       = 'd' // pending jobs, by due time; a new job has time 0
	earlyIndex     = 'e' // pending jobs that may be tried before they are due, by id
	deliveredIndex = 'k' // delivered jobs, by id
	expiryIndex    = 'x' // the delivered and dead jobs of all queues, by time of expiry
)

const timeSize = 8

// jobIndexKeys returns where a job is listed. A key is the index, Queue.Key, NUL,
// in an index by time the Unix milliseconds, and JobID.Key.
func jobIndexKeys(job *store.Job) [][]byte {
	byID := func(index byte) []byte { return append(indexPrefix(index, job.Queue()), job.ID.Key()...) }
	byTime := func(index byte, queue store.Queue) []byte {
		return append(appendTime(indexPrefix(index, queue), job.Due), job.ID.Key()...)
	}
	switch {
	case job.State == store.Delivered:
		return [][]byte{byID(deliveredIndex), byTime(expiryIndex, store.Queue{})}
	case job.State == store.Dead:
		return [][]byte{byTime(expiryIndex, store.Queue{})}
	case job.State != store.Pending:
		return nil
	case job.Due.IsZero() || job.Retries.NotEarly:
		return [][]byte{byID(pendingIndex), byTime(dueIndex, job.Queue())}
	}
	return [][]byte{byID(pendingIndex), byTime(dueIndex, job.Queue()), byID(earlyIndex)}
}

func indexPrefix(index byte, queue store.Queue) []byte {
	return append(append([]byte{index}, queue.Key()...), 0)
}

// appendTime rounds up, so that no job is due early. Only the zero time becomes 0.
func appendTime(key []byte, at time.Time) []byte {
	var milliseconds int64
	if !at.IsZero() {
		milliseconds = max(1, at.Add(time.Millisecond-1).UnixMilli())
	}
	return binary.BigEndian.AppendUint64(key, uint64(milliseconds))
}

// afterQueue returns what follows the prefix of an index key.
func afterQueue(indexKey []byte) []byte { return indexKey[bytes.IndexByte(indexKey, 0)+1:] }

// jobOf returns the job that an index key lists.
func jobOf(indexKey []byte) store.JobID {
	rest := afterQueue(indexKey)
	if indexKey[0] == dueIndex || indexKey[0] == expiryIndex {
		rest = rest[timeSize:]
	}
	return store.JobIDOf(string(rest))
}

// dueOf returns the time in a key of an index by time.
func dueOf(indexKey []byte) time.Time {
	return time.UnixMilli(int64(binary.BigEndian.Uint64(afterQueue(indexKey))))
}
