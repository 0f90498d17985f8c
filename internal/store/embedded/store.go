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
	"sync"
	"time"

	"github.com/caddyhookwall/caddy-hookwall/dedupe"
	"github.com/caddyhookwall/caddy-hookwall/internal/store"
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
	// Reports hear of failures and of an upgrade. This store has no risks to report.
	Reports store.Reports
}

// Store implements store.Store.
//
// Invariants:
//   - Every receipt has a sequence number. Those below written are in the file;
//     the rest are in unwritten, in order. The index lists both. A job's
//     receipt goes straight to the file, and only reserves its place.
//   - Claims and leases live in memory alone. The file's lock keeps other
//     processes out, and neither should outlive its process.
//   - A claim and its receipt swap places under mu, so no lookup misses both.
//   - mu is never held during I/O. Only the holder of writing changes the file.
//   - While failure is set no claim with a key is given, so unwritten stays bounded.
//   - Until Close, only run replaces file and index, under both locks. While
//     index is nil, failure is set or loaded is open.
type Store struct {
	path    string
	options Options
	loaded  chan struct{} // closed after the first attempt to load the index
	dirty   chan struct{} // signals that unwritten has gained a receipt
	urgent  chan struct{} // signals that an operation is waiting
	stop    chan struct{}
	stopped chan struct{}

	writing   sync.Mutex
	sweepFrom uint64
	// diskFull says that a write has found no space since the last sweep.
	diskFull bool

	leasing sync.Mutex // taken before mu
	leases  map[store.JobID]bool

	upgrade *upgrade

	// damaged is the file that last failed to load, as it was at damagedAt.
	damaged   fs.FileInfo
	damagedAt time.Time

	mu        sync.Mutex
	file      *file // nil, like index, unless loaded
	index     *index
	claims    map[dedupe.Key][]*claim
	unwritten []receipt
	written   uint64
	waiting   []operation
	failure   error
	closed    bool
}

// Open opens or creates the store in dir. It loads the receipts, and upgrades a
// file of format 1, in the background.
//
// It fails only for what the operator must mend: a directory that is locked,
// forbidden or from a newer release. After any other failure, such as a full
// disk, the store refuses claims and keeps trying.
func Open(dir string, options Options) (*Store, error) {
	s := newStore(dir, options)
	f, err := openFile(s.path)
	if needsOperator(err) {
		return nil, fmt.Errorf("opening the store in %s: %w", dir, err)
	}
	go s.run(f, err)
	return s, nil
}

func newStore(dir string, options Options) *Store {
	return &Store{
		path: filePath(dir), options: options, upgrade: newUpgrade(options.Reports.Upgrade),
		loaded: make(chan struct{}), dirty: make(chan struct{}, 1), urgent: make(chan struct{}, 1),
		stop: make(chan struct{}), stopped: make(chan struct{}),
		claims: map[dedupe.Key][]*claim{}, leases: map[store.JobID]bool{},
	}
}

// Watch implements store.Store. No other process can change the file, so only an upgrade has anything to report.
func (s *Store) Watch(watcher store.Watcher) { s.upgrade.watch(watcher.Ready) }

// Health implements store.Store.
func (s *Store) Health(ctx context.Context) error {
	if err := s.awaitLoad(ctx); err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.failure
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
	s.index = nil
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
			s.setHealth(s.Flush())
		case <-s.upgrade.due:
			s.upgradeStep()
			s.setHealth(s.Flush()) // so that a sender waits for one batch at most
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
	_ = errors.Join(s.sweep(), s.sweepJobs())
	s.setHealth(s.Flush())
	s.upgrade.tick()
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
		stopReading()
		if err == nil {
			loaded.arrange()
			s.adopt(f, loaded, next)
			s.setHealth(nil)
			s.upgrade.begin(f.needsUpgrade)
			return nil
		}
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
	if changed && s.options.Reports.Health != nil {
		s.options.Reports.Health(failure)
	}
}

var _ store.Store = (*Store)(nil)
