// Package embedded is the store that needs no set-up: one bbolt file.
//
// Receipts are appended in arrival order and found through an index in memory,
// so a new delivery costs no disk read and a batch of them dirties few pages.
package embedded

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"runtime"
	"sync"
	"time"

	"github.com/caddyhookwall/caddy-hookwall/dedupe"
	"github.com/caddyhookwall/caddy-hookwall/internal/queue"
)

const (
	// A receipt is on disk within flushEvery plus one commit: inside the 100 ms
	// that a crash is allowed to cost.
	flushEvery = 50 * time.Millisecond
	// upkeepEvery paces the sweep for expired receipts, and attempts to open a failed file.
	upkeepEvery = time.Second
	// rereadEvery paces attempts on a damaged file that nobody has touched, since
	// each may read all of it.
	rereadEvery = 10 * time.Minute
)

var errClosed = errors.New("the store is closed")

// Options are a store's surroundings.
type Options struct {
	// Now is the clock for expiry.
	Now func() time.Time
	// OnHealth hears of each failure, and with nil of the recovery from it.
	OnHealth func(error)
}

// Store implements dedupe.Store and queue.Store.
//
// Invariants:
//   - Every receipt has a sequence number. Those below written are in the file;
//     the rest are in unwritten, in order. The index lists both. A queued
//     delivery's goes straight to the file, and only reserves its place.
//   - Claims and leases live in memory alone. The file's lock keeps other
//     processes out, and neither should outlive its process.
//   - A claim and its receipt swap places under mu, so no lookup misses both.
//   - mu is never held during I/O. Only the holder of writing changes the file.
//   - While failure is set no claim is given, so unwritten stays bounded.
//   - Only run replaces file and index, under both locks. While index is nil,
//     failure is set or loaded is open.
type Store struct {
	path    string
	options Options
	loaded  chan struct{} // closed after the first attempt to load the index
	dirty   chan struct{} // signals that unwritten has gained a receipt
	urgent  chan struct{} // signals that a job is waiting
	stop    chan struct{}
	stopped chan struct{}

	writing   sync.Mutex
	sweepFrom uint64
	// diskFull says that a write has found no space since the last sweep.
	diskFull bool

	leasing sync.Mutex // taken before mu
	leases  map[queue.ID]bool

	// damaged is the file that last failed to load, as it was at damagedAt.
	damaged   fs.FileInfo
	damagedAt time.Time

	mu        sync.Mutex
	file      *file // nil, like index, unless loaded
	index     *index
	claims    map[dedupe.Key][]*claim
	unwritten []receipt
	written   uint64
	jobs      []job
	failure   error
	closed    bool
}

// Open opens or creates the store in dir, and loads it in the background.
//
// It fails only for what the operator must mend: a directory that is locked,
// forbidden or from a newer release. After any other failure, such as a full
// disk, the store refuses claims and keeps trying.
func Open(dir string, options Options) (*Store, error) {
	s := &Store{
		path: filePath(dir), options: options,
		loaded: make(chan struct{}), dirty: make(chan struct{}, 1), urgent: make(chan struct{}, 1),
		stop: make(chan struct{}), stopped: make(chan struct{}),
		claims: map[dedupe.Key][]*claim{}, leases: map[queue.ID]bool{},
	}
	f, err := openFile(s.path)
	if needsOperator(err) {
		return nil, fmt.Errorf("opening the store in %s: %w", dir, err)
	}
	go s.run(f, err)
	return s, nil
}

// Close writes what is unwritten and frees the directory.
func (s *Store) Close() error {
	close(s.stop)
	<-s.stopped
	s.mu.Lock()
	s.failure, s.closed = errClosed, true
	s.mu.Unlock()
	err := s.Flush()
	if s.file != nil {
		err = errors.Join(err, s.file.close())
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.index.free()
	return err
}

func (s *Store) run(f *file, openErr error) {
	defer close(s.stopped)
	_ = s.load(f, openErr) // upkeep tries again
	close(s.loaded)
	upkeep := time.NewTicker(upkeepEvery)
	defer upkeep.Stop()
	// The signal is left waiting while a flush is due, so that a busy store
	// wakes this goroutine once per batch and not once per receipt.
	var flushDue <-chan time.Time
	dirty := s.dirty
	for {
		select {
		case <-s.stop:
			return
		case <-dirty:
			dirty, flushDue = nil, time.After(flushEvery)
		case <-flushDue:
			dirty, flushDue = s.dirty, nil
			s.setHealth(s.Flush())
		case <-s.urgent:
			// Requests that are ready to run then share this commit, and do not wait for the next.
			runtime.Gosched()
			s.setHealth(s.Flush())
		case <-upkeep.C:
			s.upkeep()
		}
	}
}

func (s *Store) upkeep() {
	if s.file == nil {
		s.reload()
		return
	}
	// Sweeping comes first, since it may free the pages that a flush needs. Its
	// failure stops no delivery; the same stretch comes round again.
	_ = errors.Join(s.sweep(), s.sweepDeliveries())
	s.setHealth(s.Flush())
	if damage := s.file.damage.Load(); damage != nil {
		// Letting go of the file lets the operator move it away.
		f := s.file
		s.setHealth(fmt.Errorf("reading %s: %w", s.path, *damage))
		s.adopt(nil, nil, 0)
		_ = f.close() // the damage is the failure to report
	}
}

func (s *Store) reload() {
	current, _ := os.Stat(s.path) // a file that cannot be seen is tried every time
	if current != nil && s.damaged != nil && time.Since(s.damagedAt) < rereadEvery && untouched(current, s.damaged) {
		return
	}
	s.damaged = nil
	if err := s.load(openFile(s.path)); errors.Is(err, errDamaged) {
		s.damaged, s.damagedAt = current, time.Now()
	}
}

func untouched(a, b fs.FileInfo) bool {
	return os.SameFile(a, b) && a.Size() == b.Size() && a.ModTime().Equal(b.ModTime())
}

// load builds the index from what openFile returned, and reports how that went.
func (s *Store) load(f *file, err error) error {
	if err == nil {
		loaded, now := newIndex(), s.options.Now()
		stopReading := f.readAhead()
		var next uint64
		next, err = f.scan(0, func(sequence uint64, r *receipt) bool {
			loaded.gather(sequence, r, now)
			return true
		})
		if stopReading(); err == nil {
			loaded.arrange()
			s.adopt(f, loaded, next)
			s.setHealth(nil)
			return nil
		}
		loaded.free()
		err = errors.Join(err, f.close())
	}
	s.setHealth(fmt.Errorf("opening %s: %w", s.path, err))
	return err
}

// adopt changes the file. Receipts that the last one never got go to the next.
func (s *Store) adopt(f *file, loaded *index, next uint64) {
	s.writing.Lock()
	defer s.writing.Unlock()
	now := s.options.Now()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.index.free()
	s.file, s.index, s.written, s.sweepFrom = f, loaded, next, 0
	if loaded != nil {
		for i := range s.unwritten {
			loaded.add(next+uint64(i), &s.unwritten[i], now)
		}
	}
}

func (s *Store) awaitLoad(ctx context.Context) error {
	select {
	case <-s.loaded:
		return nil
	default:
	}
	select {
	case <-s.loaded:
		return nil
	case <-ctx.Done():
		return fmt.Errorf("waiting for the store to load: %w", ctx.Err())
	}
}

// setHealth keeps the first failure of a run of them, which is the cause.
func (s *Store) setHealth(failure error) {
	s.mu.Lock()
	changed := (failure == nil) != (s.failure == nil) && (failure != nil || s.index != nil)
	if changed {
		s.failure = failure
	}
	s.mu.Unlock()
	if changed {
		s.options.OnHealth(failure)
	}
}

var _ dedupe.Store = (*Store)(nil)
