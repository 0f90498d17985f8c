package embedded

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"runtime/debug"

	"github.com/caddyhookwall/caddy-hookwall/internal/store/boltfile"
)

var (
	// errDamaged is any trouble that copying what is intact to a new file would end.
	errDamaged = errors.New("the file is damaged")
	errMoved   = fmt.Errorf("%w: it has lost its name", errDamaged)
)

// shielded turns bbolt's panics over a damaged file, and faults in its mapping,
// into errors. Otherwise they would stop every site on the server.
func shielded(work func() error) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%w: %v", errDamaged, cause)
		}
	}()
	return work()
}

// enter makes a call into bbolt, and notes if it did not come back in order.
func (f *file) enter(call func() error) error {
	returned := false
	err := shielded(func() error {
		err := call()
		returned = true
		return err
	})
	if !returned {
		f.wedged.Store(true)
	}
	return err
}

// transact runs work in a transaction, unless the file is known to be damaged.
//
// It does without bbolt's Update. After a panic that would walk the whole file on a goroutine which nothing shields.
func (f *file) transact(writable bool, work func(*tables) error) error {
	if damage := f.damage.Load(); damage != nil {
		return *damage
	}
	if err := f.checkSize(); err != nil {
		return f.noteDamage(err)
	}
	return f.noteDamage(f.enter(func() error {
		tx, err := f.db.Begin(writable)
		if err != nil {
			return err
		}
		t := openTables(transaction{tx: tx, file: f, guard: boltfile.NewGuard(tx)})
		err = shielded(func() error {
			err := work(t)
			if err = cmp.Or(t.damage, err); err != nil || !writable {
				return err
			}
			if err := t.guard.CheckFreeList(); err != nil {
				return fmt.Errorf("%w: %w", errDamaged, err)
			}
			return tx.Commit()
		})
		_ = tx.Rollback() // it fails only if Commit has ended the transaction
		return err
	}))
}

// noteDamage returns err, and keeps it if it is the first sign of damage.
func (f *file) noteDamage(err error) error {
	if errors.Is(err, errDamaged) {
		f.damage.CompareAndSwap(nil, new(err))
	}
	return err
}

// checkSize finds a truncated file before bbolt faults on it while holding a lock.
func (f *file) checkSize() error {
	known := f.size.Load()
	// Seeking is the cheapest way to ask, and bbolt makes no use of the offset.
	size, err := f.handle.Seek(0, io.SeekEnd)
	if err != nil {
		return err
	}
	if size < known {
		return fmt.Errorf("%w: it was cut from %d to %d bytes", errDamaged, known, size)
	}
	f.size.CompareAndSwap(known, size)
	return nil
}

// checkName finds that the file was removed or replaced.
func (f *file) checkName() error {
	named, err := os.Stat(f.path)
	if errors.Is(err, fs.ErrNotExist) || err == nil && !os.SameFile(named, f.info) {
		return errMoved
	}
	return err
}

// checkOwn is checkName, and also finds that another store, or an earlier copy, was written over the file.
func (f *file) checkOwn(t *tables) error {
	if id, err := t.identity(); err != nil || id.Salt != f.salt || id.Salt != unchecked && id.Commit < f.commit.Load() {
		return fmt.Errorf("%w: it was overwritten", errDamaged)
	}
	return f.checkName()
}
