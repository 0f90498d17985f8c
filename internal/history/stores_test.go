package history

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/oklog/ulid/v2"

	"github.com/caddyhookwall/caddy-hookwall/internal/store"
	"github.com/caddyhookwall/caddy-hookwall/internal/store/valkey/valkeytest"
)

func TestDamageToAnyByteCostsOnlyItsBlock(t *testing.T) {
	random, c := rand.New(rand.NewPCG(16, 4)), newClock()
	records := make([]Record, 20)
	for i := range records {
		records[i] = randomRecord(random)
		records[i].At = c.now
	}
	sound := newIndex(nil, nil).encode(records, 0)
	for at := range 2 * len(sound) {
		data := slices.Clone(sound)
		if at < len(sound) {
			data[at] ^= 1 << (at % 8)
		} else {
			data = data[:at-len(sound)]
		}
		s := InMemory()
		must(t, s.Add(t.Context(), "", []store.NewBlock{{Shelf: store.MainShelf, Records: 20, Data: data}}))
		l := c.log(s, "a", 1<<30)
		l.Add(delivered("shop", "sound"))
		must(t, l.flush(t.Context()))
		got := search(t, l, Filter{}, 100)
		if blocks, _ := storedBytes(t, s); len(got) != 1 || blocks != 1 || !strings.Contains(fmt.Sprint(l.Health()), "damaged") {
			t.Fatalf("with damage at %d of %d, %d records are shown from %d blocks, and the health is %v", at, len(sound), len(got), blocks, l.Health())
		}
	}
}

// A release must read what every earlier one has written, so the file is never written anew.
func TestAStoredBlockStillReads(t *testing.T) {
	random, c := rand.New(rand.NewPCG(16, 5)), newClock()
	var want []Record
	for range 50 {
		c.pass(1234)
		r := randomRecord(random)
		r.At, r.Instance, r.Unlisted = c.now.UTC(), "web[1]", random.Int64N(3)
		want = append(want, r)
	}
	data, err := os.ReadFile("testdata/block")
	must(t, err)
	s := InMemory()
	must(t, s.Add(t.Context(), "", []store.NewBlock{{Shelf: store.MainShelf, Records: 50, Data: data}}))
	slices.Reverse(want)
	l := c.log(s, "a", 1<<30)
	if got := search(t, l, Filter{}, 100); !same(got, want) || len(search(t, l, Filter{Endpoint: want[0].Endpoint}, 100)) == 0 {
		t.Errorf("got %+v", got)
	}
}

func TestOfTwoChangesToABlockOneFindsItGone(t *testing.T) {
	onEachStore(t, func(t *testing.T, a, b store.History) {
		must(t, a.Add(t.Context(), "", []store.NewBlock{{Records: 2, Data: []byte("one")}, {Records: 3, Data: []byte("two")}}))
		blocks, err := b.Blocks(t.Context())
		must(t, err)
		slices.SortFunc(blocks, func(a, b store.Block) int { return a.Compare(b.BlockID) })
		one, two := blocks[0].BlockID, blocks[1].BlockID
		must(t, a.Replace(t.Context(), []store.BlockID{two}, store.BlockID{}, nil))
		_, reading := b.Read(t.Context(), two, 3)
		merging := b.Replace(t.Context(), []store.BlockID{one, two}, store.BlockID{First: one.First, End: two.End, Version: 1}, []byte("both"))
		start, err := b.Read(t.Context(), one, 2)
		if count, _ := storedBytes(t, a); !errors.Is(reading, store.ErrNoBlock) || !errors.Is(merging, store.ErrNoBlock) || count != 1 ||
			string(start) != "on" || one.End-one.First != 2 || two.First < one.End {
			t.Errorf("got %v, %v and %q, %v from %v", reading, merging, start, err, blocks)
		}
	})
}

func TestACrashDuringAMergeLeavesEachRecordOnce(t *testing.T) {
	for _, mergedIsWritten := range []bool{false, true} {
		dir, c := t.TempDir(), newClock()
		s := openFiles(t, dir)
		l := c.log(s.History(), "a", 1<<30)
		for n := range mergeAt {
			l.Add(delivered("shop", fmt.Sprint(n)))
			must(t, l.flush(t.Context()))
		}
		crashed := t.TempDir()
		must(t, os.CopyFS(crashed, os.DirFS(dir)))
		old, _ := filepath.Glob(filepath.Join(dir, "history", "*"))
		settle(t, l)
		merged, _ := filepath.Glob(filepath.Join(dir, "history", "*"))
		must(t, s.Close())
		note := ""
		for _, path := range append(merged, old...) {
			note += filepath.Base(path) + "\n"
		}
		must(t, os.WriteFile(filepath.Join(crashed, "history", "replacing"), []byte(note), 0o600))
		name := map[bool]string{false: "draft", true: filepath.Base(merged[0])}[mergedIsWritten]
		must(t, os.Rename(merged[0], filepath.Join(crashed, "history", name)))
		must(t, os.Remove(filepath.Join(crashed, "hookwall.db")))

		s = openFiles(t, crashed)
		left, _ := storedBytes(t, s.History())
		if got := tallied(t, c.log(s.History(), "a", 1<<30), func(Tally) bool { return true }); len(merged) != 1 || got != mergeAt || left == 1 != mergedIsWritten {
			t.Errorf("%d records are left in %d blocks", got, left)
		}
		must(t, s.Close())
	}
}

func TestAFileThatSomeoneDeletesCostsOnlyItsRecords(t *testing.T) {
	dir := t.TempDir()
	s := openFiles(t, dir)
	defer func() { must(t, s.Close()) }()
	l := newClock().log(s.History(), "a", 1<<30)
	for range 30 {
		l.Add(delivered("shop", "deleted"))
		must(t, l.flush(t.Context()))
	}
	search(t, l, Filter{}, 100)
	must(t, os.RemoveAll(filepath.Join(dir, "history")))
	l.Add(delivered("shop", "later"))
	must(t, l.flush(t.Context()))
	if got := search(t, l, Filter{}, 100); len(got) != 1 {
		t.Errorf("got %v", got)
	}
}

func TestABatchWhoseAnswerWasLostIsStoredOnce(t *testing.T) {
	s := &flaky{History: openValkey(t, valkeytest.Start(t)).History(), stores: true, fails: true}
	l := newClock().log(s, "a", 1<<30)
	l.Add(delivered("shop", "1"))
	l.NoteUse("shop", "key", newClock().now)
	if l.flush(t.Context()) == nil || l.uses.save(t.Context(), l.stored) == nil {
		t.Fatal("the store has not failed")
	}
	s.fails = false
	settle(t, l)
	if got := tallied(t, l, func(Tally) bool { return true }); got != 1 {
		t.Errorf("it is stored %d times", got)
	}
}

func TestDeliveriesComeFirstInAFullValkey(t *testing.T) {
	server := valkeytest.Start(t)
	s := openValkey(t, server)
	must(t, s.Health(t.Context()))
	used, err := server.Info("used_memory")
	must(t, err)
	limit := used + 16<<20
	server.Do(t, "CONFIG", "SET", "maxmemory", fmt.Sprint(int64(limit)))
	block := []store.NewBlock{{Shelf: store.MainShelf, Records: 1, Data: make([]byte, 200<<10)}}
	for range 120 {
		must(t, s.History().Add(t.Context(), "", block))
	}
	used, err = server.Info("used_memory")
	if _, size := storedBytes(t, s.History()); err != nil || used > limit*0.8 || size < 6<<20 {
		t.Fatalf("with %d bytes of history the server uses %.0f of %.0f: %v", size, used, limit, err)
	}
	// These take most of the server, which is more than the history has left them.
	for range 110 {
		job := store.Job{ID: store.JobID{Message: ulid.Make()}, Endpoint: "shop", State: store.Pending, Size: 120 << 10}
		must(t, s.Add(t.Context(), store.Addition{Message: make([]byte, job.Size), Jobs: []store.NewJob{{Job: job, MaxSize: 1 << 30}}}))
	}
	if err := s.History().Add(t.Context(), "", block); !errors.Is(err, store.ErrHistoryFull) {
		t.Errorf("the history still grows: %v", err)
	}
	must(t, s.Health(t.Context()))
}
