package embedded

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	bolt "go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"

	"github.com/caddyhookwall/caddy-hookwall/dedupe"
	"github.com/caddyhookwall/caddy-hookwall/internal/store"
)

const filled = 1000

// damages each spoil a file of filled receipts, in place, and leave at least so many of them.
var damages = map[string]struct {
	spoil func(t *testing.T, file *os.File, raw []byte)
	left  int
}{
	"cut in the receipts": {func(t *testing.T, file *os.File, _ []byte) { must(t, file.Truncate(8*pageSize)) }, 100},
	"both meta pages":     {func(t *testing.T, file *os.File, _ []byte) { scramble(t, file, 0, 2*pageSize) }, filled},
	"all but the meta pages": {func(t *testing.T, file *os.File, raw []byte) {
		scramble(t, file, 2*pageSize, len(raw))
	}, 0},
	"one page of receipts": {func(t *testing.T, file *os.File, raw []byte) {
		page := receiptOffset(raw) / pageSize * pageSize
		scramble(t, file, page, page+pageSize)
	}, filled - 50},
	"a receipt's flags": {func(t *testing.T, file *os.File, raw []byte) {
		_, err := file.WriteAt([]byte{1 << idMark}, int64(receiptOffset(raw)))
		must(t, err)
	}, filled - 1},
	"a sequence number": {func(t *testing.T, file *os.File, raw []byte) {
		scramble(t, file, receiptOffset(raw)-8, receiptOffset(raw))
	}, filled - 1},
	"the version": {func(t *testing.T, file *os.File, raw []byte) {
		_, err := file.WriteAt(bytes.ReplaceAll(raw, []byte("format_version2"), []byte("format_version3")), 0)
		must(t, err)
	}, filled},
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
	file, err := os.OpenFile(FileIn(f.dir), os.O_WRONLY, 0)
	must(t, err)
	damage(t, file, f.contents())
	must(t, file.Close())
}

// overwrite changes each occurrence of a text in the file, in place.
func (f *fixture) overwrite(t *testing.T, text, with string) {
	f.spoil(t, func(t *testing.T, file *os.File, raw []byte) {
		if !bytes.Contains(raw, []byte(text)) {
			t.Fatalf("the file does not hold %q", text)
		}
		_, err := file.WriteAt(bytes.ReplaceAll(raw, []byte(text), []byte(with)), 0)
		must(t, err)
	})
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

// keptAside returns the files that repairs have left beside the store.
func (f *fixture) keptAside() []string {
	kept, err := filepath.Glob(FileIn(f.dir) + ".*.old")
	must(f.t, err)
	return kept
}

func TestDamageIsRepairedAndReported(t *testing.T) {
	for name, damage := range damages {
		for _, when := range []string{"stopped", "running"} {
			t.Run(name+", "+when, func(t *testing.T) {
				synctest.Test(t, func(t *testing.T) {
					f := newFixture(t)
					f.fill(0, filled, time.Hour)
					held := f.expect(delivery(filled, time.Hour), dedupe.New)
					pass(2 * flushEvery)
					if when == "stopped" {
						f.close()
					}
					f.spoil(t, damage.spoil)
					spoilt := f.contents()
					if when == "stopped" {
						f.open()
						held = f.expect(delivery(filled, time.Hour), dedupe.New)
					}
					pass(2 * upkeepEvery)
					must(t, held.Keep(t.Context(), nil))
					f.expectLoss("was damaged")
					expectEqual(t, "the health reports", f.health, nil)

					f.reopen()
					f.expect(delivery(filled, time.Hour), dedupe.Duplicate)
					if receipts, _, _ := f.counts(); receipts <= damage.left {
						t.Errorf("%d receipts are left, want over %d", receipts, damage.left)
					}
					losses, err := f.Losses(t.Context())
					must(t, err)
					if damage.left < filled && !strings.Contains(losses[0].Cause, "receipts") {
						t.Errorf("the loss is %q", losses[0].Cause)
					}
					if damage.left < filled {
						if kept, err := os.ReadFile(f.keptAside()[0]); err != nil || !bytes.Equal(kept, spoilt) {
							t.Errorf("the damaged file is not kept as it was: %v", err)
						}
					}
					must(t, f.Acknowledge(t.Context(), losses[0].At))
					f.reopen()
					losses, _ = f.Losses(t.Context())
					expectEqual(t, "the losses once acknowledged", len(losses), 0)
				})
			})
		}
	}
}

func TestDamagedMessageIsSetAsideWithoutARepair(t *testing.T) {
	f := newFixture(t)
	for n, body := range []string{"amount 1000", "amount 2000"} {
		must(t, f.add(nil, queued(n, len(body)), []byte(body), roomy))
	}
	f.overwrite(t, "amount 1000", "amount 9000")
	before := f.file
	for range 2 {
		job, stored, err := f.Get(t.Context(), queued(0, 0).ID)
		if !errors.Is(err, store.ErrDamaged) || stored != nil || job.Endpoint != "orders" {
			t.Fatalf("got %q of job %+v, and error %v", stored, job, err)
		}
	}
	f.expectLoss(queued(0, 0).ID.Message.String())
	if _, stored, err := f.Get(t.Context(), queued(1, 0).ID); string(stored) != "amount 2000" || f.file != before {
		t.Errorf("its neighbour is %q, with error %v", stored, err)
	}
	f.reopen()
	f.move(0, store.Dropped)
	expectEqual(t, "the counts", f.firstCounts().Pending, 1)
}

func TestJobWhoseMessageIsLostLetsTheResendThrough(t *testing.T) {
	f := newFixture(t)
	must(t, f.enqueue(1, pieceSize+10))
	id := queued(1, 0).ID
	must(t, f.write(t.Context(), func(c *change) error { return c.messages.delete(pieceKey(id.Message, 1)) }))
	job, _, err := f.Get(t.Context(), id)
	if !errors.Is(err, store.ErrDamaged) || job.State != store.Dead {
		t.Errorf("the job is %s, with error %v", job.State, err)
	}
	f.expectLoss("could not be read", id.Message.String())
	f.expect(delivery(1, time.Hour), dedupe.New)
	f.move(1, store.Dropped)
	expectEqual(t, "what is left", f.dump(messagesTable, jobsTable, jobIndexTable), nil)
}

func TestLostRowsAreRestoredInTheirStates(t *testing.T) {
	f := newFixture(t)
	states := []store.State{store.Pending, store.Delivered, store.Dead}
	for n, state := range states {
		must(t, f.enqueue(n, 10))
		f.move(n, state)
	}
	f.overwrite(t, "\x05\x67pending", "\x05\x67pendinG")
	f.overwrite(t, "\x05\x69delivered", "\x05\x69delivereD")
	f.overwrite(t, "\x05\x64dead", "\x05\x64deaD")
	for n, state := range states {
		job, stored, err := f.Get(t.Context(), queued(n, 0).ID)
		if err != nil || job.State != state || job.Endpoint != "orders" || len(stored) != 10 {
			t.Errorf("the %s job is %+v, with error %v", state, job, err)
		}
	}
	f.expectLoss("may arrive again: 3")
}

// No call reads the key of a paused queue's job, and none would miss it.
func TestSurveyFindsWhatNoCallMeets(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t)
		must(t, f.enqueue(1, 10))
		var ready []store.Queue
		f.Watch(store.Watcher{Ready: func(queue store.Queue) { ready = append(ready, queue) }})
		f.overwrite(t, "dorders\x00", "dordert\x00")
		must(t, f.write(t.Context(), func(c *change) error { return c.jobIndex.put([]byte("a"), nil) }))
		pass(surveyEvery + 2*upkeepEvery)
		f.expectLoss("Nothing was lost")
		expectEqual(t, "the queues that were announced", ready, []store.Queue{orders})
		expectEqual(t, "the leases", f.lease(orders, store.New), []int{1})
		expectEqual(t, "the files kept aside", f.keptAside(), nil)
	})
}

func TestFileThatLosesItsNameIsWrittenBack(t *testing.T) {
	for name, lose := range map[string]func(path string) error{
		"removed":            os.Remove,
		"with its directory": func(path string) error { return os.RemoveAll(filepath.Dir(path)) },
		"moved":              func(path string) error { return os.Rename(path, path+".moved") },
		"replaced": func(path string) error {
			return errors.Join(os.Remove(path), os.WriteFile(path, []byte("other"), 0o600))
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			must(t, f.enqueue(1, 10))
			must(t, lose(FileIn(f.dir)))
			must(t, f.enqueue(2, 10))
			f.expectLoss("removed or replaced while in use", "Nothing was lost")
			f.reopen()
			expectEqual(t, "the jobs", f.lease(orders, store.New), []int{1, 2})
			expectEqual(t, "whether a file was kept aside", len(f.keptAside()) == 1, name == "replaced")
		})
	}
}

func TestFileThatIsNotTheLatestIsALoss(t *testing.T) {
	other := newFixture(t)
	other.fill(0, filled, time.Hour)
	other.close()
	for name, c := range map[string]struct {
		contents func(backup []byte) []byte
		stopped  string
	}{
		"emptied":       {func([]byte) []byte { return nil }, "removed or emptied"},
		"a stump":       {func(backup []byte) []byte { return backup[:pageSize] }, "damaged"},
		"another store": {func([]byte) []byte { return other.contents() }, "another store"},
		"a backup":      {func(backup []byte) []byte { return backup }, "older copy"},
	} {
		for _, running := range []bool{false, true} {
			t.Run(name, func(t *testing.T) {
				f := newFixture(t)
				must(t, f.enqueue(1, 10))
				backup := f.contents()
				must(t, f.enqueue(2, 10))
				if !running {
					f.close()
				}
				must(t, os.WriteFile(FileIn(f.dir), c.contents(backup), 0o600))
				if !running {
					f.open()
					f.expectLoss(c.stopped, "missing")
				}
				must(t, f.add(nil, queued(3, 1), []byte{3}, roomy))
				if running {
					f.expectLoss("missing")
				}
				f.reopen()
				_, _, err := f.Get(t.Context(), queued(3, 0).ID)
				must(t, err)
			})
		}
	}
}

func TestPowerCutWhileTheFileIsCreated(t *testing.T) {
	for lost := range 1 << 4 {
		f := &fixture{t: t, dir: t.TempDir()}
		db, err := bolt.Open(FileIn(f.dir), 0o600, &bolt.Options{PageSize: pageSize})
		must(t, err)
		must(t, db.Close())
		raw := f.contents()
		for page := range 4 {
			if lost>>page&1 == 1 {
				clear(raw[page*pageSize:][:pageSize])
			}
		}
		must(t, os.WriteFile(FileIn(f.dir), raw, 0o600))
		f.open()
		if err := f.enqueue(1, 10); err != nil || len(f.takeLosses()) > 0 {
			t.Errorf("without the pages %04b: %v", lost, err)
		}
		f.close()
	}
}

// limitSize keeps the file from growing past a size, as a full disk does. Zero lifts the limit.
func (f *file) limitSize(t testing.TB, size int) {
	lifted := errors.New("nothing is to be written")
	err := f.transact(true, func(*tables) error {
		f.db.MaxSize = size
		return lifted
	})
	if !errors.Is(err, lifted) {
		t.Fatal(err)
	}
}

func (f *fixture) limitSize(size int) { f.file.limitSize(f.t, size) }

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

func TestStoreThatTakesNoDeliveryIsNotHealthy(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t)
		f.limitSize(256 << 10)
		if f.enqueue(1, 300<<10) == nil {
			t.Fatal("the delivery was taken")
		}
		for range 3 {
			f.keep(delivery(int(time.Now().Unix()), time.Hour)) // a receipt still fits
			pass(upkeepEvery)
			if f.Health(t.Context()) == nil {
				t.Fatal("the store is healthy")
			}
		}
		f.limitSize(0)
		_ = f.expectRecovery()
		expectEqual(t, "what the trial write has left", f.dump(messagesTable), nil)
	})
}
