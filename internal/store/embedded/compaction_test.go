package embedded

import (
	"bytes"
	"io"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/caddyhookwall/caddy-hookwall/dedupe"
	"github.com/caddyhookwall/caddy-hookwall/internal/message"
	"github.com/caddyhookwall/caddy-hookwall/internal/store"
)

func TestFreedSpaceReturnsToTheDisk(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t)
		for n := range 41 {
			must(t, f.enqueue(n, 1<<20))
		}
		for n := range 40 {
			f.move(n, store.Delivered)
		}
		expectEqual(t, "the leases", f.lease(orders, store.New), []int{40})
		f.Advance(61 * time.Minute)
		pass(3 * upkeepEvery)
		if size := len(f.contents()); size > 4<<20 {
			t.Errorf("the file has %d bytes", size)
		}
		expectEqual(t, "the leases beside the running one", f.lease(orders, store.New), nil)
		f.expect(delivery(40, time.Hour), dedupe.Duplicate)
		f.reopen()
		expectEqual(t, "the jobs", f.lease(orders, store.New), []int{40})
		expectEqual(t, "the health reports", f.health, nil)
	})
}

func TestCompactionCopiesWhatChangesMeanwhile(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const count = 60
		f := newFixture(t)
		for n := range count {
			must(t, f.enqueue(n, 100<<10))
		}
		c, err := beginCompaction(f.file)
		must(t, err)
		defer c.abandon()
		steps := 0
		for done := false; !done; steps++ {
			f.move(steps, store.Dropped)
			f.move(count-1-steps, store.Dead)
			// Deliveries that come faster than a step copies must not keep it from ending.
			must(t, f.enqueue(count+steps, 2*batchBytes))
			done, err = c.step()
			must(t, err)
		}
		copied := &fixture{t: t, Store: &Store{file: c.to}}
		if steps < 4 || !slices.Equal(copied.dump(dataTables...), f.dump(dataTables...)) {
			t.Errorf("after %d steps the copy differs", steps)
		}
	})
}

func TestWhatIsErasedLeavesTheFile(t *testing.T) {
	const private = "a private text"
	for name, erase := range map[string]func(*fixture) error{
		"purged": func(f *fixture) error {
			f.move(1, store.Dropped)
			return f.Purge(f.t.Context(), "ep_1")
		},
		"replaced": func(f *fixture) error {
			must(f.t, f.EditReplies(f.t.Context(), func([]byte) []byte { return []byte("sealed") }))
			return f.ReplaceMessage(f.t.Context(), queued(1, 0).ID.Message, []byte("sealed"), func(*store.Job) {})
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				f, d := newFixture(t), delivery(2, time.Hour)
				text := bytes.Repeat([]byte(private), 10_000)
				must(t, f.add(nil, queued(1, len(text)), text, roomy))
				d.Endpoint = dedupe.NewTag("ep_1")
				must(t, f.expect(d, dedupe.New).Keep(t.Context(), &message.Reply{Status: 200, Body: text[:10_000]}))
				must(t, erase(f))
				f.reopen() // before the compaction
				pass(2 * upkeepEvery)
				if bytes.Contains(f.contents(), []byte(private)) || f.ledger.entries().Erasing {
					t.Error("the file still holds the text, or is compacted again and again")
				}
			})
		})
	}
}

func TestSlowBackupDoesNotGrowTheFile(t *testing.T) {
	f := newFixture(t)
	must(t, f.enqueue(0, 10))
	must(t, f.Snapshot(t.Context(), func(int64) io.Writer {
		for n := 1; n <= 200; n++ {
			must(t, f.enqueue(n, 10))
		}
		return io.Discard
	}))
	if size := len(f.contents()); size > 400<<10 {
		t.Errorf("200 small deliveries have left %d bytes", size)
	}
}
