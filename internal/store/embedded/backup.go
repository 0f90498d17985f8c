package embedded

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	bolt "go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"

	"github.com/caddyhookwall/caddy-hookwall/internal/codec"
)

// compactStep bounds the memory that compacting takes.
const compactStep = 32 << 20

// Snapshot writes the file as it is at one moment, to what begin returns. It
// needs no disk space, and holds up no delivery.
func (s *Store) Snapshot(ctx context.Context, begin func(size int64) io.Writer) error {
	f, err := s.loadedFile(ctx)
	if err != nil {
		return err
	}
	_ = s.Flush() // on a full disk, a backup without the last receipts beats none
	return f.view(func(tx *bolt.Tx) error {
		_, err := tx.WriteTo(begin(tx.Size()))
		return err
	})
}

// Contents is what a backup holds. Deliveries counts its jobs.
type Contents struct {
	Bytes      int64 `json:"bytes"`
	Receipts   int   `json:"receipts"`
	Deliveries int   `json:"deliveries"`
}

// SaveBackup puts a snapshot at path, compacted and checked, for its owner's
// eyes alone. The path changes only once all that is on disk.
func SaveBackup(ctx context.Context, path string, snapshot io.Reader) (contents Contents, err error) {
	// Beside the path, so that the last step is a rename.
	work, err := os.MkdirTemp(filepath.Dir(path), ".hookwall-backup-")
	if err != nil {
		return contents, err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(work)) }()
	raw, compacted := filepath.Join(work, "raw"), filepath.Join(work, "compacted")
	for _, step := range []func() error{
		func() error { return saveStream(raw, snapshot) },
		func() (err error) {
			// Compacting would hide a damaged structure by copying what it can reach.
			_, err = check(raw)
			return err
		},
		func() error { return compact(compacted, raw) },
		func() (err error) {
			contents, err = check(compacted)
			return err
		},
		func() error { return replace(path, compacted) },
	} {
		if err = ctx.Err(); err == nil {
			err = shielded(step)
		}
		if err != nil {
			return Contents{}, err
		}
	}
	return contents, nil
}

func saveStream(path string, content io.Reader) error {
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	if _, err = io.Copy(f, content); err != nil {
		err = fmt.Errorf("receiving the snapshot: %w", err)
	}
	return errors.Join(err, f.Close())
}

func readOnly(path string, work func(*bolt.DB) error) (err error) {
	db, err := bolt.Open(path, 0, &bolt.Options{ReadOnly: true, Timeout: time.Millisecond})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, db.Close()) }()
	return work(db)
}

// compact also leaves behind the free pages, which still hold dropped messages.
func compact(to, from string) error {
	return readOnly(from, func(source *bolt.DB) error {
		db, err := bolt.Open(to, 0o600, &bolt.Options{PageSize: pageSize, NoSync: true, NoGrowSync: true})
		if err != nil {
			return err
		}
		return errors.Join(bolt.Compact(db, source, compactStep), db.Sync(), db.Close())
	})
}

// check reads every page, receipt and job of a store's file.
func check(path string) (contents Contents, err error) {
	info, err := os.Stat(path)
	if err != nil {
		return contents, err
	}
	contents.Bytes = info.Size()
	err = readOnly(path, func(db *bolt.DB) error {
		return db.View(func(tx *bolt.Tx) error {
			if info.Size() < tx.Size() {
				return fmt.Errorf("it has %d of its %d bytes", info.Size(), tx.Size())
			}
			if meta := tx.Bucket(metaBucket); meta == nil || !isKnownFormat(string(meta.Get(versionKey))) {
				return errors.New("its format is not this build's: use the binary that the server runs")
			}
			// First, since a fault here can be caught, and one in bbolt's own check cannot.
			err := contents.count(new(openTables(tx)))
			if err == nil {
				for fault := range tx.Check() {
					err = fault
				}
			}
			return err
		})
	})
	if err != nil {
		err = fmt.Errorf("checking the snapshot: %w", err)
	}
	return contents, err
}

func (c *Contents) count(t *tables) error {
	for _, raw := range walk(t.receipts, nil, nil) {
		if err := new(receipt).decode(raw, false); err != nil {
			return err
		}
		c.Receipts++
	}
	for key, raw := range walk(t.jobs, nil, nil) {
		r, err := decodeRow(key, raw)
		if err != nil {
			return err
		}
		stored := t.message(r.Job.ID.Message)
		if int64(len(stored)) != r.Job.Size || codec.Decoding.Wellformed(stored) != nil {
			return fmt.Errorf("%w: the request of delivery %s cannot be read; drop it and try again", errDamaged, r.Job.ID.Message)
		}
		c.Deliveries++
	}
	return nil
}

func replace(path, with string) error {
	// A server would go on writing to the file that lost its name.
	if err := readOnly(path, func(*bolt.DB) error { return nil }); errors.Is(err, bolterrors.ErrTimeout) {
		return &fs.PathError{Op: "replace", Path: path, Err: errors.New("it is the store of a running Caddy")}
	}
	if err := os.Rename(with, path); err != nil {
		return err
	}
	syncDirectory(filepath.Dir(path))
	return nil
}
