package history

import (
	"context"
	"errors"
)

// A Log is the history of one store. It is safe for concurrent use.
type Log struct{}

// Add takes a record, and gives it its time and instance. It waits for no store.
func (*Log) Add(Record) {}

// Search returns up to limit records, newest first, with those of this instance that are not stored yet.
// Unless it is the last page, next is the after of the next.
func (*Log) Search(ctx context.Context, filter Filter, after string, limit int) (records []Record, next string, err error) {
	return nil, "", errors.ErrUnsupported
}

// Follow returns up to limit records that any instance has stored since a position, oldest first, and the position
// after them. An empty one starts at filter.Since, or else at the end. A caller that goes on from each position sees each record once.
func (*Log) Follow(ctx context.Context, filter Filter, position string, limit int) (records []Record, next string, err error) {
	return nil, "", errors.ErrUnsupported
}
