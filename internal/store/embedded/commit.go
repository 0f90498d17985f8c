package embedded

import (
	"context"
	"fmt"
	"slices"

	bolt "go.etcd.io/bbolt"

	"github.com/caddyhookwall/caddy-hookwall/internal/queue"
)

// A job is a change whose caller waits until it is synced. The jobs that gather
// during one commit share the next.
type job struct {
	// apply may be called again after a failed commit.
	apply func(*change) error
	done  chan error
}

// A change is a write transaction.
type change struct {
	store *Store
	tables
	// committed run under Store.mu, once the transaction is synced.
	committed []func()
	// ended are the leases that end with it.
	ended []queue.ID
	// outgrewFormat1 says that it has stored a receipt which that format cannot hold.
	outgrewFormat1 bool
}

func (s *Store) write(ctx context.Context, apply func(*change) error) error {
	if err := s.awaitLoad(ctx); err != nil {
		return err
	}
	j := job{apply, make(chan error, 1)}
	s.mu.Lock()
	if s.file == nil || s.closed {
		defer s.mu.Unlock()
		return s.failure
	}
	s.jobs = append(s.jobs, j)
	s.mu.Unlock()
	signal(s.urgent)
	return <-j.done
}

func signal(to chan struct{}) {
	select {
	case to <- struct{}{}:
	default:
	}
}

// Flush writes and syncs every receipt kept so far, and the jobs that are
// waiting. Its error is the receipts'.
func (s *Store) Flush() error {
	s.writing.Lock()
	defer s.writing.Unlock()
	s.mu.Lock()
	receipts, jobs := s.unwritten, s.jobs
	s.jobs = nil
	s.mu.Unlock()
	err := s.commit(receipts, jobs)
	if err == nil || len(jobs) == 0 {
		for _, j := range jobs {
			j.done <- nil
		}
		return err
	}
	// On a full disk, what does fit must not fail along with what does not.
	err = s.commit(receipts, nil)
	for _, j := range jobs {
		j.done <- s.commit(nil, []job{j})
	}
	return err
}

// commit needs Store.writing. The receipts are the first of Store.unwritten.
func (s *Store) commit(receipts []receipt, jobs []job) error {
	c := &change{store: s}
	if len(jobs) > 0 || slices.ContainsFunc(receipts, func(r receipt) bool { return !r.reserved }) {
		if s.file == nil {
			return fmt.Errorf("writing to %s: %w", s.path, errDamaged)
		}
		if err := s.file.update(func(tx *bolt.Tx) error { return c.apply(tx, receipts, jobs) }); err != nil {
			s.diskFull = s.diskFull || isDiskFull(err)
			return fmt.Errorf("writing to %s: %w", s.path, err)
		}
	}
	s.endLeases(c.ended)
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(receipts) > 0 {
		s.unwritten = slices.Delete(s.unwritten, 0, len(receipts))
		s.written += uint64(len(receipts))
	}
	for _, follow := range c.committed {
		follow()
	}
	return nil
}

func (c *change) apply(tx *bolt.Tx, receipts []receipt, jobs []job) error {
	c.tables = openTables(tx)
	for i := range receipts {
		if receipts[i].reserved {
			continue
		}
		if err := c.putReceipt(c.store.written+uint64(i), &receipts[i]); err != nil {
			return err
		}
	}
	for _, j := range jobs {
		if err := j.apply(c); err != nil {
			return err
		}
	}
	if c.outgrewFormat1 {
		if err := raiseFormat(tx); err != nil {
			return err
		}
	}
	return c.saveSummaries()
}

func (c *change) putReceipt(sequence uint64, r *receipt) error {
	c.outgrewFormat1 = c.outgrewFormat1 || !r.fitsFormat1()
	return c.receipts.Put(sequenceKey(sequence), r.encode())
}

// editReceipt stores a receipt again if it exists, and edit returns true.
func (c *change) editReceipt(sequence uint64, edit func(*receipt) bool) (edited bool, err error) {
	raw := c.receipts.Get(sequenceKey(sequence))
	if raw == nil {
		return false, nil
	}
	var r receipt
	if err := r.decode(raw, true); err != nil || !edit(&r) {
		return false, err
	}
	return true, c.putReceipt(sequence, &r)
}

// addReceipt stores a receipt that counts only once the transaction is synced.
func (c *change) addReceipt(r receipt) (sequence uint64, err error) {
	s := c.store
	s.mu.Lock()
	sequence = s.written + uint64(len(s.unwritten))
	s.unwritten = append(s.unwritten, receipt{reserved: true})
	s.mu.Unlock()
	c.committed = append(c.committed, func() { s.index.add(sequence, &r, s.options.Now()) })
	return sequence, c.putReceipt(sequence, &r)
}
