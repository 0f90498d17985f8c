package embedded

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"os"
	"testing"
	"testing/synctest"
	"time"

	bolt "go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"

	"github.com/caddyhookwall/caddy-hookwall/dedupe"
)

const filled = 1000

// damages each spoil a file of filled receipts, in place.
var damages = map[string]func(t *testing.T, file *os.File, raw []byte){
	"cut in the receipts": func(t *testing.T, file *os.File, _ []byte) { must(t, file.Truncate(8*pageSize)) },
	"both meta pages":     func(t *testing.T, file *os.File, _ []byte) { scramble(t, file, 0, 2*pageSize) },
	"all but the meta pages": func(t *testing.T, file *os.File, raw []byte) {
		scramble(t, file, 2*pageSize, len(raw))
	},
	"one page of receipts": func(t *testing.T, file *os.File, raw []byte) {
		page := receiptOffset(raw) / pageSize * pageSize
		scramble(t, file, page, page+pageSize)
	},
	"a receipt's flags": func(t *testing.T, file *os.File, raw []byte) {
		_, err := file.WriteAt([]byte{1 << idMark}, int64(receiptOffset(raw)))
		must(t, err)
	},
	"a sequence number": func(t *testing.T, file *os.File, raw []byte) {
		scramble(t, file, receiptOffset(raw)-8, receiptOffset(raw))
	},
}

func receiptOffset(raw []byte) int {
	body := delivery(filled/2, time.Hour).Body
	return bytes.Index(raw, body[:len(digest{})]) - 1
}

func scramble(t *testing.T, file *os.File, from, to int) {
	noise := make([]byte, to-from)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise) // it never fails
	_, err := file.WriteAt(noise, int64(from))
	must(t, err)
}

func (f *fixture) spoil(t *testing.T, damage func(*testing.T, *os.File, []byte)) {
	file, err := os.OpenFile(filePath(f.dir), os.O_WRONLY, 0)
	must(t, err)
	damage(t, file, f.contents())
	must(t, file.Close())
}

func (f *fixture) expectRefusal() {
	f.t.Helper()
	if result, err := f.Claim(f.t.Context(), delivery(-1, time.Hour)); err == nil {
		f.t.Fatalf("got state %d, want an error", result.State)
	}
}

// expectRecovery checks that one failure was reported, and then its end.
func (f *fixture) expectRecovery() (failure error) {
	f.t.Helper()
	pass(3 * upkeepEvery)
	f.keep(delivery(-1, time.Hour))
	f.reportsMu.Lock()
	defer f.reportsMu.Unlock()
	if len(f.health) != 2 || f.health[0] == nil || f.health[1] != nil {
		f.t.Fatalf("the health reports are %v", f.health)
	}
	return f.health[0]
}

func TestDamageFoundOnOpening(t *testing.T) {
	for name, damage := range damages {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				f := newFixture(t)
				f.fill(0, filled, time.Hour)
				f.close()
				backup := f.contents()
				f.spoil(t, damage)
				spoilt := f.contents()
				f.open()
				pass(rereadEvery + upkeepEvery)
				f.expectRefusal()
				if !bytes.Equal(spoilt, f.contents()) {
					t.Error("the damaged file was changed")
				}

				// This is the same file, so no failed attempt may have kept its lock.
				must(t, os.WriteFile(filePath(f.dir), backup, 0o600))
				must(t, os.Chtimes(filePath(f.dir), epoch, epoch))
				_ = f.expectRecovery()
				f.expect(delivery(filled/2, time.Hour), dedupe.Duplicate)
			})
		})
	}
}

func TestDamageWhileRunning(t *testing.T) {
	for name, damage := range damages {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				f := newFixture(t)
				f.fill(0, filled, time.Hour)
				held := f.expect(delivery(filled, time.Hour), dedupe.New)
				pass(2 * flushEvery)
				f.spoil(t, damage)
				pass(3 * upkeepEvery)
				f.expectRefusal()
				if held.Keep(t.Context(), nil) == nil {
					t.Error("Keep hid the failure")
				}
				pass(upkeepEvery)
				f.expectRefusal()

				must(t, os.Rename(filePath(f.dir), filePath(f.dir)+".damaged"))
				if failure := f.expectRecovery(); !errors.Is(failure, errDamaged) {
					t.Errorf("the failure is %v", failure)
				}
				f.expect(delivery(0, time.Hour), dedupe.New)
				f.expect(delivery(filled, time.Hour), dedupe.Duplicate)
				f.reopen()
				f.expect(delivery(filled, time.Hour), dedupe.Duplicate)
			})
		})
	}
}

// Too little is left of these files to hold a receipt, so the store starts afresh.
func TestFileCutToAStump(t *testing.T) {
	for _, size := range []int64{1, pageSize, 2 * pageSize, 4*pageSize - 1} {
		for _, running := range []bool{false, true} {
			synctest.Test(t, func(t *testing.T) {
				f := newFixture(t)
				f.fill(0, filled, time.Hour)
				if !running {
					f.close()
				}
				must(t, os.Truncate(filePath(f.dir), size))
				if !running {
					f.open()
				}
				if _, err := f.Claim(t.Context(), delivery(0, time.Hour)); err == nil {
					t.Errorf("a file of %d bytes gave no error", size)
				}
				_ = f.expectRecovery()
			})
		}
	}
}

func TestPowerCutWhileTheFileIsCreated(t *testing.T) {
	for lost := range 1 << 4 {
		synctest.Test(t, func(t *testing.T) {
			f := &fixture{t: t, dir: t.TempDir()}
			db, err := bolt.Open(filePath(f.dir), 0o600, &bolt.Options{PageSize: pageSize})
			must(t, err)
			must(t, db.Close())
			raw := f.contents()
			for page := range 4 {
				if lost>>page&1 == 1 {
					clear(raw[page*pageSize:][:pageSize])
				}
			}
			must(t, os.WriteFile(filePath(f.dir), raw, 0o600))
			f.open()
			defer f.close()
			pass(3 * upkeepEvery)
			if err := f.enqueue(1, 10); err != nil {
				t.Errorf("without the pages %04b: %v", lost, err)
			}
		})
	}
}

// limitSize keeps the file from growing past a size, as a full disk does. Zero lifts the limit.
func (f *fixture) limitSize(size int) {
	must(f.t, f.file.update(func(tx *bolt.Tx) error {
		tx.DB().MaxSize = size
		return nil
	}))
}

func TestFailingWrite(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t)
		f.limitSize(len(f.contents()))
		held := f.expect(delivery(filled, time.Hour), dedupe.New)
		for n := range filled {
			f.keep(delivery(n, time.Hour))
		}
		pass(3 * upkeepEvery)
		f.expectRefusal()
		f.expect(delivery(0, time.Hour), dedupe.Duplicate)
		if held.Keep(t.Context(), nil) == nil {
			t.Error("Keep hid the failure")
		}

		f.limitSize(0)
		if failure := f.expectRecovery(); !errors.Is(failure, bolterrors.ErrMaxSizeReached) {
			t.Errorf("the failure is %v", failure)
		}
		f.reopen()
		for n := range filled + 1 {
			f.expect(delivery(n, time.Hour), dedupe.Duplicate)
		}
	})
}
