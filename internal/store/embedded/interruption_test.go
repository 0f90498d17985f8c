package embedded

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/caddyhookwall/caddy-hookwall/internal/store"
)

// expectSurvival starts a store on what a kill would leave of f at this moment.
// It checks that the jobs from 1 to count are whole, and returns the losses.
func (f *fixture) expectSurvival(t *testing.T, count int) (losses string) {
	t.Helper()
	next := &fixture{t: t, dir: t.TempDir()}
	must(t, os.CopyFS(next.dir, os.DirFS(f.dir)))
	next.open()
	defer next.close()
	for n := 1; n <= count; n++ {
		if _, _, err := next.Get(t.Context(), queued(n, 0).ID); err != nil {
			t.Fatalf("job %d: %v", n, err)
		}
	}
	expectEqual(t, "the drafts that are left", next.drafts(), nil)
	return fmt.Sprint(next.ledger.entries().Losses)
}

func (f *fixture) drafts() []string {
	drafts, err := filepath.Glob(filepath.Join(f.dir, draftPattern))
	must(f.t, err)
	return drafts
}

// startingStores are closed stores with the jobs 1 to 3.
var startingStores = map[string]func(*testing.T) *fixture{
	"format 1": func(t *testing.T) *fixture { return freshFormat1(t, 3) },
	"format 2": func(t *testing.T) *fixture {
		f := newFixture(t)
		for n := 1; n <= 3; n++ {
			must(t, f.enqueue(n, 10))
		}
		f.close()
		return f
	},
}

func TestKillAtEachStepOfACompaction(t *testing.T) {
	for name, start := range startingStores {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				f, count := start(t), 3
				f.reopenStepwise()
				f.convert(maxUpgradeBatch)
				deliverAndKill := func(size int) {
					count++
					must(t, f.enqueue(count, size))
					expectEqual(t, "the losses", f.expectSurvival(t, count), "[]")
					synctest.Wait()
				}
				for range 3 {
					deliverAndKill(batchBytes)
				}
				// The store's own keeper is idle while the clock stands still.
				k, before := newKeeper(f.Store), f.file
				f.ledger.setErasing(true)
				for k.considerCompaction(); k.compaction != nil; k.compactStep() {
					deliverAndKill(10)
				}
				deliverAndKill(10)
				if f.file == before || count < 10 {
					t.Errorf("no compaction has ended after %d deliveries", count)
				}
			})
		})
	}
}

// A steppedContext calls step each time that it is asked whether it has ended.
type steppedContext struct {
	context.Context
	step func() error
}

func (c steppedContext) Err() error { return c.step() }

func TestKillOrCancelAtEachStepOfARepair(t *testing.T) {
	for name, start := range startingStores {
		t.Run(name, func(t *testing.T) {
			f := start(t)
			f.spoil(t, func(t *testing.T, file *os.File, raw []byte) {
				scramble(t, file, freeListOf(raw), freeListOf(raw)+pageSize)
			})
			kill := func() {
				if losses := f.expectSurvival(t, 3); !strings.Contains(losses, "Nothing was lost") || strings.Contains(losses, "missing") {
					t.Errorf("the losses are %s", losses)
				}
			}
			options := Options{Now: f.now, Reports: store.Reports{Lost: func(store.Loss) { kill() }}}
			for last, err := 1, context.Canceled; err != nil; last++ {
				steps := 0
				ctx := steppedContext{t.Context(), func() error {
					if steps++; steps == last {
						kill()
						return context.Canceled
					}
					return nil
				}}
				held, holdErr := holdStore(FileIn(f.dir))
				must(t, holdErr)
				letGo := func() {
					held.release()
					kill()
				}
				_, _, err = repair{path: FileIn(f.dir), ledger: readLedger(f.dir, options), from: held.source, letGo: letGo}.run(ctx)
				held.release()
				if err != nil && !errors.Is(err, context.Canceled) || err == nil && last < 5 || f.drafts() != nil {
					t.Fatalf("step %d ends with error %v and the drafts %q", last, err, f.drafts())
				}
			}
			kill()
		})
	}
}

func TestReadThatMeetsTheEndOfACompaction(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t)
		first := f.file
		must(t, f.use(t.Context(), func(current *file) error {
			if current == first {
				f.ledger.setErasing(true)
				pass(2 * upkeepEvery)
			}
			return current.view(current.checkOwn)
		}))
	})
}

// A call can find no file during a repair, and then that the repair is over.
func TestCallThatFindsNoFileDoesNotSucceed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t)
		synctest.Wait()
		k, current, loaded := newKeeper(f.Store), f.file, f.index
		k.adopt(nil, nil, 0)
		if f.add(nil, queued(1, 1), []byte{1}, roomy) == nil {
			t.Error("a delivery was acknowledged without a write")
		}
		synctest.Wait()
		k.adopt(current, loaded, 1)
	})
}

func TestChangeDuringWhichTheFileIsMovedCountsOnce(t *testing.T) {
	f := newFixture(t)
	must(t, f.enqueue(1, 10))
	moved := false
	job, err := f.Settle(t.Context(), queued(1, 0).ID, func(job *store.Job) {
		job.Attempts++
		if !moved {
			moved = os.Rename(FileIn(f.dir), FileIn(f.dir)+".moved") == nil
		}
	})
	must(t, err)
	expectEqual(t, "the attempts", job.Attempts, queued(1, 0).Attempts+1)
	f.expectLoss("removed or replaced while in use", "Nothing was lost")
}
