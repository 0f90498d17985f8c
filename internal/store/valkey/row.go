package valkey

import (
	"context"
	"time"

	"github.com/caddyhookwall/caddy-hookwall/internal/codec"
	"github.com/caddyhookwall/caddy-hookwall/internal/store"
)

// batchSize bounds the jobs in one script, during which the server does nothing else.
const batchSize = 200

// A row is a job as it was read. Its record must be unchanged for a change to apply.
type row struct {
	id     store.JobID
	shard  int
	record string
}

// row reads a job's id and record.
func (r *reply) row(shard int) row { return row{store.JobIDOf(r.text()), shard, r.text()} }

// rows reads all that are left.
func (r *reply) rows(shard int) (rows []row) {
	for r.more() {
		rows = append(rows, r.row(shard))
	}
	return rows
}

// decode returns a row's job, or sets a damaged one aside and returns nil.
func (s *Store) decode(ctx context.Context, r row) *store.Job {
	job := &store.Job{ID: r.id}
	if !unmarshal(ctx, s, r.shard, damage{kind: jobKind, name: r.id.Key(), unreadable: r.record}, job) {
		return nil
	}
	return job
}

// rowArgs is what the scripts' readRow reads. The record comes first.
func rowArgs(job *store.Job) []string {
	record, _ := codec.Encoding.Marshal(job) // these types always encode
	var due int64
	if !job.Due.IsZero() {
		due = max(1, job.Due.Add(time.Millisecond-1).UnixMilli())
	}
	return []string{string(record), job.Queue().Key(), string(job.State), number(due), flag(due > 0 && !job.Retries.NotEarly), number(job.Size)}
}
