package embedded

import (
	"bytes"
	"fmt"
	"iter"
	"slices"

	bolt "go.etcd.io/bbolt"
)

// A tableID names a bucket. The numbers and the names are the storage format.
type tableID byte

const (
	noTable            tableID = iota
	metaTable                  // see identity
	receiptsTable              // big-endian sequence number → receipt
	jobsTable                  // JobID.Key → row
	messagesTable              // see pieceKey and labelKey
	jobIndexTable              // see jobIndexKeys; no values
	queuesTable                // Queue.Key → counts
	endpointsTable             // a managed endpoint's id → its record
	endpointIndexTable         // see byKey and byTag
	memosTable                 // a memo's key → its data; format 1 has no such table
	tableCount
)

var tableNames = [tableCount]string{"", "meta", "receipts", "deliveries", "requests", "lanes", "queues", "endpoints", "endpoint index", "memos"}

// tableNamed returns noTable for a bucket that is not ours.
func tableNamed(name string) tableID { return tableID(max(0, slices.Index(tableNames[:], name))) }

// A transaction is bbolt's, with what its tables share.
type transaction struct {
	tx   *bolt.Tx
	file *file
	// commit is the number that its writes carry.
	commit uint64
	// damage is the first sign of it. It fails the transaction, whatever the work has made of a missing record.
	damage error
	// buckets are opened on demand, since most transactions need few.
	buckets [tableCount]*bolt.Bucket
}

// A table is a bucket whose records are checked as they are read.
type table struct {
	*transaction
	id tableID
}

func (t table) bucket() *bolt.Bucket {
	if t.buckets[t.id] == nil {
		bucket := t.tx.Bucket([]byte(tableNames[t.id]))
		// Receipts and messages are only appended to, and the others mostly.
		bucket.FillPercent = 0.8
		if t.id == receiptsTable || t.id == messagesTable {
			bucket.FillPercent = 1
		}
		t.buckets[t.id] = bucket
	}
	return t.buckets[t.id]
}

// spoilt fails the transaction for a record that is not as it was written.
func (t table) spoilt(key []byte) {
	if t.damage == nil {
		t.damage = fmt.Errorf("%w: record %.32x of %s cannot be read", errDamaged, key, tableNames[t.id])
	}
}

// check returns a record's value, or fails the transaction.
func (t table) check(key, stored []byte) (value []byte, intact bool) {
	if value, _, intact = t.file.salt.unwrap(t.id, key, stored); !intact {
		t.spoilt(key)
	}
	return value, intact
}

// get returns nil if there is no such record.
func (t table) get(key []byte) (value []byte) {
	if stored := t.bucket().Get(key); stored != nil {
		value, _ = t.check(key, stored)
	}
	return value
}

func (t table) put(key, value []byte) error {
	t.file.noteChange(t.id, key)
	return t.bucket().Put(key, t.file.salt.wrap(t.id, t.commit, key, value))
}

func (t table) delete(key []byte) error {
	t.file.noteChange(t.id, key)
	return t.bucket().Delete(key)
}

// walk yields the keys and values with a prefix, from the first that is not below from.
func (t table) walk(prefix, from []byte) iter.Seq2[[]byte, []byte] {
	return func(yield func(key, value []byte) bool) {
		cursor := t.bucket().Cursor()
		for key, stored := cursor.Seek(slices.Concat(prefix, from)); key != nil; key, stored = cursor.Next() {
			// The check comes first, since damage may be why a key lacks the prefix.
			if value, intact := t.check(key, stored); !intact || !bytes.HasPrefix(key, prefix) || !yield(key, value) {
				return
			}
		}
	}
}

// between yields the keys above low and below high, with their values.
func (t table) between(low, high []byte, backwards bool) iter.Seq2[[]byte, []byte] {
	return func(yield func(key, value []byte) bool) {
		cursor := t.bucket().Cursor()
		step := cursor.Next
		key, stored := cursor.Seek(append(low, 0))
		if backwards {
			step = cursor.Prev
			if key, _ = cursor.Seek(high); key == nil {
				key, stored = cursor.Last()
			} else {
				key, stored = cursor.Prev()
			}
		}
		for ; key != nil; key, stored = step() {
			value, intact := t.check(key, stored)
			if !intact || bytes.Compare(key, low) <= 0 || bytes.Compare(key, high) >= 0 || !yield(key, value) {
				return
			}
		}
	}
}

// firstKey returns nil if no key has the prefix.
func (t table) firstKey(prefix []byte) []byte {
	for key := range t.walk(prefix, nil) {
		return key
	}
	return nil
}

// keys returns copies of up to limit keys that walk yields, for a caller that changes the table.
func (t table) keys(prefix, from []byte, limit int) (keys [][]byte) {
	for key := range t.walk(prefix, from) {
		if keys = append(keys, bytes.Clone(key)); len(keys) == limit {
			break
		}
	}
	return keys
}

// after returns the lowest key above one.
func after(key []byte) []byte { return append(bytes.Clone(key), 0) }
