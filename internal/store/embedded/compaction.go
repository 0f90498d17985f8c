package embedded

import (
	"bytes"
	"errors"
	"path/filepath"
)

// A file is compacted once it has more free bytes than this, and they are a third of it.
const minFreeToCompact = 32 << 20

// usedSpace returns the bytes of the pages that hold records.
func (f *file) usedSpace() (used int64) {
	_ = f.view(func(t *tables) error { // a file that cannot be read is not copied either
		used = t.tx.Size() - f.freeSpace()
		return nil
	})
	return used
}

func (f *file) isWasteful() bool {
	free := f.freeSpace()
	return free > minFreeToCompact && free > f.usedSpace()/2
}

// A compaction copies a file that is in use to a draft, a batch at a time. Each step also copies
// what has been written since the last, so the two files are equal after the final one.
// It leaves the free pages behind, and with them what they still hold of removed records.
//
// Only the holder of Store.writing uses it.
type compaction struct {
	from, to *file
	// table is being copied from the key next up to the key last, or nil for none. Any later key has been written since.
	table      tableID
	next, last []byte
}

func beginCompaction(from *file) (*compaction, error) {
	to, err := openDraft(filepath.Dir(followLinks(from.path)), from.usedSpace(), from.salt)
	if err != nil {
		return nil, err
	}
	from.changed = map[address]bool{}
	return &compaction{from: from, to: to, table: metaTable}, nil
}

func (c *compaction) abandon() {
	c.from.changed = nil
	c.to.discard()
}

// step copies what has changed and one more batch, and reports whether that was the last.
func (c *compaction) step() (done bool, err error) {
	for len(c.from.changed) > 0 && err == nil {
		err = c.copyBatch(c.gatherChanged)
	}
	if err == nil {
		err = c.copyBatch(c.gatherNext)
	}
	return c.table == tableCount, err
}

func (c *compaction) copyBatch(gather func(*tables, *batch)) error {
	var b batch
	err := c.from.view(func(t *tables) error {
		gather(t, &b)
		return nil
	})
	if err != nil {
		return err
	}
	return c.to.commitAs(max(c.from.commit.Load(), 1), b.take(c.put))
}

// gatherChanged fills a batch with records that have been written or deleted since the last step.
func (c *compaction) gatherChanged(t *tables, b *batch) {
	for changed := range c.from.changed {
		delete(c.from.changed, changed)
		source, key := t.table(changed.table), []byte(changed.key)
		if b.add(readRecord(source, key, source.at(key).Get(key))) {
			return
		}
	}
}

// gatherNext fills a batch with the records that come next.
func (c *compaction) gatherNext(t *tables, b *batch) {
	for c.table < tableCount {
		source := t.table(c.table)
		for key, stored := range source.stored(c.next, false) {
			if c.last == nil {
				break
			}
			r := readRecord(source, key, stored)
			if bytes.Compare(key, c.last) > 0 || t.damage != nil {
				break
			}
			if b.add(r) {
				c.next = after(key)
				return
			}
		}
		c.table, c.next, c.last = c.table+1, nil, nil
		if c.table < tableCount {
			c.last = t.table(c.table).lastKey()
		}
	}
}

// readRecord checks and copies a stored record. One that is not stored has no value.
func readRecord(from table, key, stored []byte) record {
	if stored == nil {
		return record{table: from.id, key: key}
	}
	value, commit, intact := from.file.salt.unwrap(from.id, key, stored)
	if !intact {
		from.spoilt(key)
	}
	return copyRecord(from.id, key, value, commit)
}

// put stores a record. For a job of format 1 it adds what that did not have: the label, and a dead letter's index key.
func (c *compaction) put(t *tables, r record) error {
	if err := t.putRecord(r); err != nil || c.from.salt != unchecked || r.table != jobsTable || r.value == nil {
		return err
	}
	old, err := decodeRow(r.key, r.value)
	if err != nil {
		return c.from.noteDamage(err)
	}
	if key := resendKey(old); key != nil {
		err = t.jobIndex.put(key, []byte{})
	}
	return errors.Join(err, t.messages.putLabel(&old.Job))
}
