package embedded

import (
	"errors"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/caddyhookwall/caddy-hookwall/dedupe"
	"github.com/caddyhookwall/caddy-hookwall/internal/store"
)

// fakeDisk makes every disk seem to have the bytes that it returns, less 1 GiB for each draft on it.
func fakeDisk(t *testing.T) (free *atomic.Int64) {
	free, actual := new(atomic.Int64), diskSpace
	t.Cleanup(func() { diskSpace = actual })
	diskSpace = func(dir string) (int64, error) {
		drafts, err := filepath.Glob(filepath.Join(dir, draftPattern))
		return max(0, free.Load()-int64(len(drafts))<<30), err
	}
	return free
}

func TestDamagedRecordsArePassedOverUntilARepairHasRoom(t *testing.T) {
	for _, when := range []string{"stopped", "running"} {
		t.Run(when, func(t *testing.T) {
			free := fakeDisk(t)
			synctest.Test(t, func(t *testing.T) {
				f := newFixture(t)
				for n := 1; n <= 4; n++ {
					must(t, f.enqueue(n, 10))
				}
				f.move(4, store.Delivered)
				_, err := f.Update(t.Context(), []store.JobID{queued(2, 0).ID, queued(4, 0).ID}, func(job *store.Job) bool {
					job.History = []store.Attempt{{Error: "in the row alone"}}
					return true
				})
				must(t, err)
				f.fill(5, 6, 24*time.Hour)
				if when == "stopped" {
					f.close()
				}
				f.overwrite(t, "in the row alone", "in the row alonE")
				body := delivery(5, 0).Body
				f.overwrite(t, string(body[:8]), "8 others")
				if when == "stopped" {
					f.open()
				}

				expectEqual(t, "the jobs that can be read", f.lease(orders, store.New), []int{1, 3})
				f.expectLoss("no room", "passed over")
				f.keep(delivery(5, time.Hour))
				f.expect(delivery(1, time.Hour), dedupe.Duplicate)
				must(t, f.enqueue(6, 10))
				f.move(1, store.Dead)
				f.Advance(2 * time.Hour)
				pass(2 * retryCopyAfter)
				expectEqual(t, "the dead letters after their expiry", f.firstCounts().Dead, 0)
				expectEqual(t, "the health reports", f.health, nil)
				expectEqual(t, "further losses", f.takeLosses(), nil)

				free.Store(1 << 30)
				pass(2 * retryCopyAfter)
				f.expectLoss("is in a new one")
				expectEqual(t, "the jobs without a lease", f.lease(orders, store.New), []int{2, 6})
			})
		})
	}
}

func TestDraftOfAKilledRepairLeavesRoomForTheNext(t *testing.T) {
	fakeDisk(t).Store(1 << 30)
	for _, byCommand := range []bool{false, true} {
		f := startingStores["format 2"](t)
		f.spoil(t, func(t *testing.T, file *os.File, raw []byte) {
			scramble(t, file, freeListOf(raw), freeListOf(raw)+pageSize)
		})
		_, err := os.CreateTemp(f.dir, draftPattern)
		must(t, err)
		if byCommand {
			_, _, err = Repair(t.Context(), f.dir)
			must(t, err)
		}
		f.open()
		must(t, f.Health(t.Context()))
		f.takeLosses()
	}
}

func TestKeptRequestsStopGrowingOnATightDisk(t *testing.T) {
	free := fakeDisk(t)
	f := newFixture(t)
	keep := func(n int, destination string) error {
		job := queued(n, 100)
		job.ID.Destination, job.State, job.Due = destination, store.Delivered, f.now().Add(time.Hour)
		return f.Add(t.Context(), store.Addition{Message: make([]byte, 100), Jobs: []store.NewJob{{Job: job, MaxSize: roomy, Optional: true}}})
	}
	free.Store(ampleSpace)
	must(t, errors.Join(keep(1, store.Refused), keep(2, store.Refused), keep(3, store.App), keep(4, store.App)))
	free.Store(0)
	if _, full := errors.AsType[store.FullError](keep(5, store.Refused)); !full {
		t.Error("the refused requests have grown")
	}
	_, err := f.Update(t.Context(), []store.JobID{{Message: queued(1, 0).ID.Message, Destination: store.Refused}}, drop)
	must(t, errors.Join(err, keep(5, store.Refused), keep(6, store.App), f.enqueue(7, 100)))
	expectEqual(t, "the kept bodies", f.firstCounts().Delivered, 2)
	free.Store(ampleSpace)
	must(t, errors.Join(keep(8, store.Refused), keep(9, store.App)))
	expectEqual(t, "the kept bodies with room again", f.firstCounts().Delivered, 3)
}

func TestTheHistoryStopsGrowingOnATightDiskAndEndsWithTheStore(t *testing.T) {
	free := fakeDisk(t)
	f := newFixture(t)
	h := f.History()
	add := func(shelf store.Shelf) error {
		return h.Add(t.Context(), "", []store.NewBlock{{Shelf: shelf, Records: 1, Data: []byte("block")}})
	}
	free.Store(ampleSpace)
	must(t, errors.Join(add(store.MainShelf), add(store.FloodShelf), add(store.FloodShelf)))
	free.Store(0)
	must(t, errors.Join(add(store.FloodShelf), add(store.MainShelf), add(store.FloodShelf)))
	blocks, err := h.Blocks(t.Context())
	must(t, err)
	shelves := map[store.Shelf]int{}
	for _, b := range blocks {
		shelves[b.Shelf]++
	}
	expectEqual(t, "the blocks by shelf", shelves, map[store.Shelf]int{store.MainShelf: 2, store.FloodShelf: 1})
	f.close()
	if err := add(store.MainShelf); !errors.Is(err, errClosed) {
		t.Errorf("a write after Close gave %v", err)
	}
	f.open()
}
