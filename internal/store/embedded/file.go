package embedded

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	bolt "go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"
)

// formatVersion covers the buckets, their encodings and dedupe.NewKey.
// Raising it needs a migration from every released version.
const formatVersion = "2"

// isKnownFormat reports whether this build reads a format.
func isKnownFormat(version string) bool { return version == "1" || version == formatVersion }

const (
	lockWait = time.Second
	pageSize = 4 << 10
	// A longer list of free pages, as an expired backlog leaves, would slow each
	// commit. It is then written only at Close, and rebuilt after a crash.
	maxSyncedFreePages = 16 << 10
)

// mapSize spares mapping the file anew as it grows, which would wait for a
// backup to end. It is address space alone, but Windows makes the file as large.
func mapSize() int {
	if runtime.GOOS == "windows" {
		return 0
	}
	return (strconv.IntSize / 64) << 34
}

// isDiskFull goes by the text, since bbolt does not wrap every error.
func isDiskFull(err error) bool {
	return strings.Contains(err.Error(), syscall.ENOSPC.Error()) || strings.Contains(err.Error(), syscall.EDQUOT.Error())
}

var (
	versionKey = []byte("format_version")

	// ErrLocked is among the errors of Open.
	ErrLocked      = errors.New("another process is using it: give each Caddy its own directory with `store embedded <directory>`")
	errNewerFormat = errors.New("it was written by a newer Hookwall and is left untouched: upgrade, or choose another directory")
)

// file is the store's bbolt database.
type file struct {
	db     *bolt.DB
	handle *os.File // bbolt's own
	// size is the largest seen, since bbolt never shrinks a file.
	size atomic.Int64
	// damage is the first sign of it, after which the file is only closed.
	damage atomic.Pointer[error]
	// wedged means that bbolt panicked where it may have held a lock.
	wedged atomic.Bool
	// needsUpgrade means that it was opened in format 1, or with an upgrade unfinished.
	needsUpgrade bool
}

func filePath(dir string) string { return filepath.Join(dir, "hookwall.db") }

func needsOperator(err error) bool {
	for _, cause := range []error{ErrLocked, errNewerFormat, fs.ErrPermission, syscall.ENOTDIR, syscall.EISDIR, syscall.EROFS} {
		if errors.Is(err, cause) {
			return true
		}
	}
	return false
}

func openFile(path string) (*file, error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return nil, err
	}
	f := &file{}
	err := f.enter(func() (err error) {
		f.db, err = bolt.Open(path, 0o600, &bolt.Options{
			Timeout: lockWait, PageSize: pageSize, FreelistType: bolt.FreelistMapType, InitialMmapSize: mapSize(),
			NoFreelistSync: true, // or opening could write to a file of a newer format
			OpenFile: func(name string, flag int, mode fs.FileMode) (_ *os.File, err error) {
				f.handle, err = os.OpenFile(name, flag, mode)
				return f.handle, err
			},
		})
		return err
	})
	if errors.Is(err, bolterrors.ErrTimeout) {
		return nil, ErrLocked
	}
	opened := err == nil
	if opened {
		f.db.NoFreelistSync = false
		if err = f.ensureFormat(); err == nil {
			f.anchor(path)
			return f, nil
		}
	}
	// A full disk or a power cut can spoil bbolt's four first pages as they are
	// written. Such a file holds nothing, and would never open again.
	if info, statErr := os.Stat(path); statErr == nil && info.Size() <= 4*pageSize {
		_ = os.Truncate(path, 0)
	}
	if opened || f.wedged.Load() {
		err = errors.Join(err, f.close())
	}
	return nil, err
}

// anchor syncs what a commit does not: the names that lead to the file, and the
// last writes of a killed process, for which a sender may now be told "duplicate".
func (f *file) anchor(path string) {
	_ = f.handle.Sync() // a disk that cannot sync fails the next commit too
	for dir := filepath.Dir(path); dir != path; path, dir = dir, filepath.Dir(dir) {
		syncDirectory(dir)
	}
}

// syncDirectory does what it can: not every system or user may.
func syncDirectory(path string) {
	if directory, err := os.Open(path); err == nil {
		_ = errors.Join(directory.Sync(), directory.Close())
	}
}

func (f *file) view(work func(*bolt.Tx) error) error { return f.transact(f.db.View, work) }

// update syncs. Its callers take turns.
func (f *file) update(work func(*bolt.Tx) error) error {
	return f.transact(f.db.Update, func(tx *bolt.Tx) error {
		f.db.NoFreelistSync = f.db.Stats().FreePageN > maxSyncedFreePages
		f.db.AllocSize = int(min(tx.Size()/4, 64<<20)) // each growth costs a sync
		return work(tx)
	})
}

func (f *file) close() error {
	if f.db != nil && f.db.NoFreelistSync && !f.wedged.Load() {
		f.db.NoFreelistSync = false
		_ = f.transact(f.db.Update, func(*bolt.Tx) error { return nil }) // only the next start's speed is at stake
	}
	if !f.wedged.Load() {
		return shielded(f.db.Close)
	}
	// bbolt's Close would wait for ever. Its mapping is lost, but not the lock.
	return errors.Join(unlock(f.handle), f.handle.Close())
}

// ensureFormat sets up a new file, and raises the version of an older one so
// that earlier releases refuse it from here on.
func (f *file) ensureFormat() error {
	var version string
	complete := true
	err := f.view(func(tx *bolt.Tx) error {
		if meta := tx.Bucket(metaBucket); meta != nil {
			version = string(meta.Get(versionKey))
		}
		for _, name := range buckets {
			complete = complete && tx.Bucket(name) != nil
		}
		f.needsUpgrade = version == "1" || complete && hasOldLanes(tx.Bucket(jobIndexBucket))
		return nil
	})
	if err != nil || complete && version == formatVersion {
		return err
	}
	if version != "" && !isKnownFormat(version) {
		return fmt.Errorf("its format is %s and this build knows %s: %w", version, formatVersion, errNewerFormat)
	}
	return f.update(func(tx *bolt.Tx) error {
		for _, name := range buckets {
			if _, err := tx.CreateBucketIfNotExists(name); err != nil {
				return err
			}
		}
		return tx.Bucket(metaBucket).Put(versionKey, []byte(formatVersion))
	})
}

func sequenceKey(sequence uint64) []byte { return binary.BigEndian.AppendUint64(nil, sequence) }

// get returns an empty receipt for one that has just been swept away.
func (f *file) get(sequence uint64) (*receipt, error) {
	r := new(receipt)
	return r, f.view(func(tx *bolt.Tx) error {
		if raw := tx.Bucket(receiptsBucket).Get(sequenceKey(sequence)); raw != nil {
			return r.decode(raw, true)
		}
		return nil
	})
}

// scan shows receipts to visit, in order and without their facts and replies, until it
// returns false. It returns the sequence number after the last one shown.
func (f *file) scan(from uint64, visit func(uint64, *receipt) bool) (next uint64, err error) {
	next = 1
	err = f.view(func(tx *bolt.Tx) error {
		var r receipt
		cursor := tx.Bucket(receiptsBucket).Cursor()
		for key, raw := cursor.Seek(sequenceKey(from)); key != nil; key, raw = cursor.Next() {
			if err := r.decode(raw, false); err != nil {
				return err
			}
			sequence := binary.BigEndian.Uint64(key)
			if sequence < next || sequence >= 1<<sequenceBits {
				return errDamaged
			}
			next = sequence + 1
			if !visit(sequence, &r) {
				break
			}
		}
		return nil
	})
	return next, err
}

// readAhead brings the file into the page cache, in order, until stop is called.
// bbolt reads a page at a time, so after a reboot a scan would take many times as long.
func (f *file) readAhead() (stop func()) {
	var stopped atomic.Bool
	var reading sync.WaitGroup
	reading.Go(func() {
		piece := make([]byte, 256<<10)
		for at := int64(0); !stopped.Load(); at += int64(len(piece)) {
			if _, err := f.handle.ReadAt(piece, at); err != nil {
				return
			}
		}
	})
	return func() {
		stopped.Store(true)
		reading.Wait()
	}
}

func (f *file) remove(sequences []uint64) error {
	return f.update(func(tx *bolt.Tx) error {
		bucket := tx.Bucket(receiptsBucket)
		for _, sequence := range sequences {
			if err := bucket.Delete(sequenceKey(sequence)); err != nil {
				return err
			}
		}
		return nil
	})
}
