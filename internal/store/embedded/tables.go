package embedded

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"slices"
	"time"

	"github.com/oklog/ulid/v2"
	bolt "go.etcd.io/bbolt"

	"github.com/caddyhookwall/caddy-hookwall/internal/codec"
	"github.com/caddyhookwall/caddy-hookwall/internal/store"
)

// The buckets. Their names are the storage format, and date from format 1.
var (
	metaBucket          = []byte("meta")
	receiptsBucket      = []byte("receipts")       // big-endian sequence number → receipt
	jobsBucket          = []byte("deliveries")     // JobID.Key → row
	messagesBucket      = []byte("requests")       // ULID and piece number → a piece of the message
	jobIndexBucket      = []byte("lanes")          // see jobIndexKeys; no values
	queuesBucket        = []byte("queues")         // Queue.Key → counts
	endpointsBucket     = []byte("endpoints")      // a managed endpoint's id → its record
	endpointIndexBucket = []byte("endpoint index") // see byKey and byTag

	buckets = [][]byte{
		metaBucket, receiptsBucket, jobsBucket, messagesBucket, jobIndexBucket, queuesBucket, endpointsBucket, endpointIndexBucket,
	}
)

// A message is stored in pieces, since bbolt writes a value again with each
// change beside it, and needs a run of free pages to hold it.
const pieceSize = 32 << 10

// tables are the buckets of one transaction.
type tables struct {
	receipts, jobs, messages, jobIndex, queues *bolt.Bucket
	// touched are the counts that the transaction has read or changed.
	touched map[store.Queue]*store.Counts
}

func openTables(tx *bolt.Tx) tables {
	t := tables{
		receipts: tx.Bucket(receiptsBucket), jobs: tx.Bucket(jobsBucket), messages: tx.Bucket(messagesBucket),
		jobIndex: tx.Bucket(jobIndexBucket), queues: tx.Bucket(queuesBucket), touched: map[store.Queue]*store.Counts{},
	}
	// These are only appended to, and the others mostly.
	t.receipts.FillPercent, t.messages.FillPercent = 1, 1
	t.jobs.FillPercent, t.jobIndex.FillPercent = 0.8, 0.8
	return t
}

// A row is a job, and what ties it to its receipt.
type row struct {
	Job store.Job `cbor:"1,keyasint"`
	// Receipt is encoded, with the marks alone that are held while the job is pending.
	Receipt []byte `cbor:"2,keyasint,omitempty"`
	// Sequence is that of the held receipt. KeepFor and GuardFor are its marks' lives after delivery.
	Sequence uint64        `cbor:"3,keyasint,omitempty"`
	KeepFor  time.Duration `cbor:"4,keyasint,omitempty"`
	GuardFor time.Duration `cbor:"5,keyasint,omitempty"`
}

func decodeRow(key, raw []byte) (*row, error) {
	r := new(row)
	if err := codec.Decoding.Unmarshal(raw, r); err != nil || len(key) < len(ulid.ULID{}) {
		return nil, fmt.Errorf("%w: delivery %x cannot be read", errDamaged, key)
	}
	r.Job.ID = store.JobIDOf(string(key))
	return r, nil
}

// row returns nil if there is none.
func (t *tables) row(id store.JobID) (*row, error) {
	key := []byte(id.Key())
	raw := t.jobs.Get(key)
	if raw == nil {
		return nil, nil
	}
	return decodeRow(key, raw)
}

// listedRow returns the row of a job that an index lists, and that must so exist.
func (t *tables) listedRow(indexKey []byte) (*row, error) {
	key := []byte(jobOf(indexKey).Key())
	return decodeRow(key, t.jobs.Get(key))
}

// walk yields the keys and values with a prefix, from the first that is not below from.
func walk(bucket *bolt.Bucket, prefix, from []byte) func(func(key, value []byte) bool) {
	return func(yield func(key, value []byte) bool) {
		cursor := bucket.Cursor()
		key, value := cursor.Seek(slices.Concat(prefix, from))
		for key != nil && bytes.HasPrefix(key, prefix) && yield(key, value) {
			key, value = cursor.Next()
		}
	}
}

// firstKey returns nil if no key has the prefix.
func firstKey(bucket *bolt.Bucket, prefix []byte) []byte {
	for key := range walk(bucket, prefix, nil) {
		return key
	}
	return nil
}

func pieceKey(id ulid.ULID, number int) []byte {
	return binary.BigEndian.AppendUint32(id[:], uint32(number))
}

func (t *tables) putMessage(id ulid.ULID, message []byte) error {
	for number, piece := range slices.Collect(slices.Chunk(message, pieceSize)) {
		if err := t.messages.Put(pieceKey(id, number), piece); err != nil {
			return err
		}
	}
	return nil
}

// message joins the pieces that a message has into a copy.
func (t *tables) message(id ulid.ULID) []byte {
	var pieces [][]byte
	for _, piece := range walk(t.messages, id[:], nil) {
		pieces = append(pieces, piece)
	}
	return bytes.Join(pieces, nil)
}

// decodeCounts takes nil for an empty queue.
func decodeCounts(queue store.Queue, raw []byte) (*store.Counts, error) {
	counts := &store.Counts{Queue: queue}
	if raw != nil && codec.Decoding.Unmarshal(raw, counts) != nil {
		return nil, fmt.Errorf("%w: the counts of %s cannot be read", errDamaged, queue.Key())
	}
	return counts, nil
}

// counts returns a queue's counts. saveCounts stores the changes to them.
func (t *tables) counts(queue store.Queue) (*store.Counts, error) {
	if known := t.touched[queue]; known != nil {
		return known, nil
	}
	counts, err := decodeCounts(queue, t.queues.Get([]byte(queue.Key())))
	if err == nil {
		t.touched[queue] = counts
	}
	return counts, err
}

func (t *tables) saveCounts() error {
	for queue, counts := range t.touched {
		raw, err := codec.Encoding.Marshal(counts)
		if *counts == (store.Counts{Queue: queue}) {
			err = t.queues.Delete([]byte(queue.Key()))
		} else if err == nil {
			err = t.queues.Put([]byte(queue.Key()), raw)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// list enters a job into the indexes and the counts, or with -1 takes it out.
func (t *tables) list(job *store.Job, sign int64) error {
	c, err := t.counts(job.Queue())
	if err != nil {
		return err
	}
	switch job.State {
	case store.Pending:
		c.Pending, c.Bytes = c.Pending+sign, c.Bytes+sign*job.Size
	case store.Dead:
		c.Dead, c.Bytes = c.Dead+sign, c.Bytes+sign*job.Size
	case store.Delivered:
		c.Delivered, c.DeliveredBytes = c.Delivered+sign, c.DeliveredBytes+sign*job.Size
	}
	for _, key := range jobIndexKeys(job) {
		if sign > 0 {
			err = t.jobIndex.Put(key, []byte{})
		} else {
			err = t.jobIndex.Delete(key)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// save stores and lists a row that is not listed, or removes a dropped one.
func (t *tables) save(r *row) error {
	if r.Job.State == store.Dropped {
		return t.remove(&r.Job)
	}
	raw, err := codec.Encoding.Marshal(r)
	if err != nil {
		return err
	}
	if err := t.jobs.Put([]byte(r.Job.ID.Key()), raw); err != nil {
		return err
	}
	return t.list(&r.Job, +1)
}

// remove deletes a job that is not listed, and its message if no other job has that.
func (t *tables) remove(job *store.Job) error {
	if err := t.jobs.Delete([]byte(job.ID.Key())); err != nil {
		return err
	}
	if firstKey(t.jobs, job.ID.Message[:]) != nil {
		return nil
	}
	for number := 0; int64(number)*pieceSize < job.Size; number++ {
		if err := t.messages.Delete(pieceKey(job.ID.Message, number)); err != nil {
			return err
		}
	}
	return nil
}

// expire removes the delivered or dead job that an index key names.
func (t *tables) expire(indexKey []byte) error {
	r, err := t.listedRow(indexKey)
	if err != nil {
		return err
	}
	if err := t.list(&r.Job, -1); err != nil {
		return err
	}
	return t.remove(&r.Job)
}
