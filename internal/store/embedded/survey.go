package embedded

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"sync"
	"sync/atomic"
	"time"

	bolt "go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"

	"github.com/caddyhookwall/caddy-hookwall/internal/store/boltfile"
)

// In a larger file a survey leaves out the messages, which would delay a start. Each is still checked when it is read.
const surveyMessagesUpTo = 256 << 20

// A source is a file as it lies on the disk, which bbolt may not be able to open.
type source struct {
	io.ReaderAt
	size int64
	// disowned is as for a file.
	disowned bool
}

func (s source) pages() *boltfile.File {
	if s.disowned {
		return boltfile.ReadPrevious(s, s.size)
	}
	return boltfile.Read(s, s.size)
}

// identify returns the file's version and identity, as far as its tree leads to them.
func (s source) identify() (version string, id identity, err error) {
	found := map[string][]byte{}
	s.pages().Walk(boltfile.Visitor{
		Scope: func(bucket string) boltfile.Scope { return scopeIf(tableNamed(bucket) == metaTable) },
		Leaf: func(records []boltfile.Record) bool {
			for _, r := range records {
				found[string(r.Key)] = bytes.Clone(r.Value)
			}
			return true
		},
	})
	id, err = identify(found[string(versionKey)], found[string(identityKey)])
	return string(found[string(versionKey)]), id, err
}

func scopeIf(wanted bool) boltfile.Scope {
	if wanted {
		return boltfile.Everything
	}
	return boltfile.Nothing
}

// survey checks a file's pages and records, and shows visit each receipt in order, without its facts and reply.
// If it is lenient, it passes over the spoilt records that the store can do without.
func survey(pages *boltfile.File, s salt, large, lenient bool, visit func(sequence uint64, r *receipt)) error {
	var current tableID
	var seen int
	var r receipt
	pages.Walk(boltfile.Visitor{
		Scope: func(bucket string) boltfile.Scope {
			if current = tableNamed(bucket); current != noTable && current != memosTable {
				seen++
			}
			// Without a free list, bbolt would go through these pages to make one.
			if current == messagesTable && large && pages.HasFreeList {
				return boltfile.Branches
			}
			return scopeIf(current != noTable)
		},
		Leaf: func(records []boltfile.Record) bool {
			for _, record := range records {
				value, _, intact := s.unwrap(current, record.Key, record.Value)
				if !intact && lenient && mayPassOver(current) {
					continue
				}
				if !intact && current != metaTable || current == receiptsTable && (!isSequence(record.Key) || r.decode(value, false) != nil) {
					return false
				}
				if current == receiptsTable {
					visit(binary.BigEndian.Uint64(record.Key), &r)
				}
			}
			return true
		},
	})
	if pages.Fault != nil || seen != len(tableNames[metaTable:memosTable]) {
		return fmt.Errorf("%w: %w", errDamaged, cmp.Or(pages.Fault, errors.New("a table is missing")))
	}
	return nil
}

// A heldFile is a store's file that no other process can write to, and that is not yet trusted.
type heldFile struct {
	source
	handle *os.File
	// lock is nil if bbolt has found no use for the file.
	lock *bolt.DB
}

// hold opens a file with the flags of os.OpenFile, and refuses one of a newer format.
func hold(path string, flag int) (h *heldFile, err error) {
	h = &heldFile{}
	if h.handle, err = os.OpenFile(path, flag, 0o600); err != nil {
		return nil, err
	}
	h.lock, err = lock(path, lockWait)
	if err == nil {
		h.ReaderAt = h.handle
		h.size, err = h.handle.Seek(0, io.SeekEnd)
	}
	if _, _, format := h.identify(); err == nil && errors.Is(format, errNewerFormat) {
		err = format
	}
	if err != nil {
		h.release()
		return nil, err
	}
	return h, nil
}

// lock takes bbolt's lock for readers, or returns ErrLocked. That reads only the meta pages, and returns nil if they are damaged.
func lock(path string, wait time.Duration) (db *bolt.DB, err error) {
	err = shielded(func() error {
		db, err = bolt.Open(path, 0, &bolt.Options{ReadOnly: true, Timeout: wait})
		return err
	})
	if errors.Is(err, bolterrors.ErrTimeout) {
		return nil, ErrLocked
	}
	return db, nil
}

// release may be called again.
func (h *heldFile) release() {
	if h.lock != nil {
		_ = h.lock.Close() // nothing was written
	}
	_ = h.handle.Close()
}

// unfinished reports whether bbolt has written no more than the four pages with which it starts a file.
// A full disk or a power cut can spoil those.
func (h *heldFile) unfinished() bool { return h.size <= 4*pageSize || h.pages().Blank() }

// loadIndex surveys the file, and returns the index of its receipts with the sequence number after the last.
func (h *heldFile) loadIndex(now time.Time, lenient bool) (loaded *index, next uint64, err error) {
	_, id, err := h.identify()
	if err != nil {
		return nil, 0, err
	}
	defer h.readAhead()()
	loaded = newIndex()
	var last uint64
	err = survey(h.pages(), id.Salt, h.size > surveyMessagesUpTo, lenient, func(sequence uint64, r *receipt) {
		loaded.gather(sequence, r, now)
		last = sequence
	})
	loaded.arrange()
	return loaded, last + 1, err
}

// readAhead brings the file into the page cache, in order, until stop is called.
// A survey reads a page at a time, so after a reboot it would take many times as long.
func (s source) readAhead() (stop func()) {
	var stopped atomic.Bool
	var reading sync.WaitGroup
	reading.Go(func() {
		piece := make([]byte, 256<<10)
		for at := int64(0); !stopped.Load(); at += int64(len(piece)) {
			if _, err := s.ReadAt(piece, at); err != nil {
				return
			}
		}
	})
	return func() {
		stopped.Store(true)
		reading.Wait()
	}
}

// resurvey looks for damage that no call has met, such as a job that its index no longer lists.
// The caller holds the lock that writers take, and it is let go once the reading has begun.
func (f *file) resurvey(unlock func(), stop <-chan struct{}) {
	unlock = sync.OnceFunc(unlock)
	defer unlock()
	_ = f.view(func(*tables) error { // which keeps the pages as they are, and notes any damage
		size := f.size.Load()
		pages := boltfile.Read(stoppable{f.handle, stop}, size)
		unlock()
		err := survey(pages, f.salt, size > surveyMessagesUpTo, f.unrepaired != nil, func(uint64, *receipt) {})
		if isClosed(stop) {
			return nil
		}
		return err
	})
}

type stoppable struct {
	io.ReaderAt
	stop <-chan struct{}
}

func (s stoppable) ReadAt(p []byte, at int64) (int, error) {
	if isClosed(s.stop) {
		return 0, fs.ErrClosed
	}
	return s.ReaderAt.ReadAt(p, at)
}

func isClosed(signal <-chan struct{}) bool {
	select {
	case <-signal:
		return true
	default:
		return false
	}
}
