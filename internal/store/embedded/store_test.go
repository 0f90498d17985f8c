package embedded

import (
	"bytes"
	"errors"
	"flag"
	"os"
	"path/filepath"
	"runtime"
	"testing"
	"testing/synctest"
	"time"

	bolt "go.etcd.io/bbolt"

	"github.com/caddyhookwall/caddy-hookwall/dedupe"
	"github.com/caddyhookwall/caddy-hookwall/internal/message"
)

// pass lets the store's own goroutine work for a while, on synctest's clock.
func pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

func (f *fixture) contents() []byte {
	raw, err := os.ReadFile(FileIn(f.dir))
	must(f.t, err)
	return raw
}

// counts returns the receipts and bytes that the file holds, and the keys in the index.
func (f *fixture) counts() (receipts int, size int64, keys int) {
	must(f.t, f.file.view(func(t *tables) error {
		receipts, size = t.receipts.at(nil).Stats().KeyN, t.tx.Size()
		return nil
	}))
	f.mu.Lock()
	defer f.mu.Unlock()
	for i := range f.index.shards {
		keys += f.index.shards[i].used
	}
	return receipts, size, keys
}

func TestReceiptIsInTheFileWithin100ms(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f, crashed := newFixture(t), newFixture(t)
		for n := range 3 {
			f.keep(delivery(n, time.Hour))
			f.expect(delivery(100+n, time.Hour), dedupe.New)
			pass(100 * time.Millisecond)
			crashed.close()
			crashed.dir = t.TempDir()
			must(t, os.WriteFile(FileIn(crashed.dir), f.contents(), 0o600))
			crashed.open()
			crashed.expect(delivery(n, time.Hour), dedupe.Duplicate)
			crashed.expect(delivery(100+n, time.Hour), dedupe.New) // a claim dies with its process
		}
	})
}

func TestExpiryIsRoundedUp(t *testing.T) {
	f := newFixture(t)
	f.Advance(300 * time.Millisecond)
	f.keep(delivery(1, time.Second))
	f.keep(delivery(2, 200*365*24*time.Hour)) // past what 32 bits hold
	f.Advance(1699 * time.Millisecond)
	f.expect(delivery(1, time.Second), dedupe.Duplicate)
	f.Advance(time.Millisecond)
	f.expect(delivery(1, time.Second), dedupe.New)
	f.Advance(70 * 365 * 24 * time.Hour)
	f.expect(delivery(2, time.Second), dedupe.Duplicate)
}

func TestExpiredReceiptsGoAndTheirSpaceIsReused(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		// The lasting ones fill more than one stretch, and stand in front.
		const lasting, brief = sweepStretch + 100, sweepStretch + 1000
		f := newFixture(t)
		f.fill(0, lasting, 24*time.Hour)
		var firstSize int64
		for round := range 5 {
			f.fill(lasting+round*brief, lasting+(round+1)*brief, time.Minute)
			f.Advance(2 * time.Minute)
			pass(5 * upkeepEvery)
			receipts, size, keys := f.counts()
			if round == 0 {
				firstSize = size
			}
			if receipts != lasting || keys != 2*lasting || size > firstSize*11/10 {
				t.Fatalf("round %d left %d receipts, %d keys and %d bytes, from %d at first", round, receipts, keys, size, firstSize)
			}
		}
		f.reopen()
		for n := range lasting {
			f.expect(delivery(n, time.Hour), dedupe.Duplicate)
		}
	})
}

func TestRepeatedBodyLeavesNoChain(t *testing.T) {
	f := newFixture(t)
	guard := delivery(0, time.Second).Guard
	for n := range 100 {
		d := delivery(n, time.Hour)
		d.Guard = guard
		f.keep(d)
		f.Advance(2 * time.Second)
	}
	for _, when := range []string{"running", "reopened"} {
		if _, _, keys := f.counts(); keys > 101 {
			t.Errorf("%s: the index has %d keys for 100 ids and one guard", when, keys)
		}
		f.reopen()
	}
}

func TestNewerFormatIsRefusedUntouched(t *testing.T) {
	f := newFixture(t)
	f.fill(0, 10, time.Hour)
	f.close()
	// A file without a freelist is one that bbolt would write to on opening.
	db, err := bolt.Open(FileIn(f.dir), 0o600, &bolt.Options{NoFreelistSync: true})
	must(t, err)
	must(t, db.Update(func(tx *bolt.Tx) error {
		meta := tx.Bucket([]byte("meta"))
		return errors.Join(meta.Put(versionKey, []byte("3")), meta.Put(identityKey, (identitySalt+1).wrap(metaTable, 9, identityKey, []byte("salt"))))
	}))
	must(t, db.Close())
	before := f.contents()
	for range 2 { // the first refusal must not keep the lock
		if _, err := Open(f.dir, Options{}); !errors.Is(err, errNewerFormat) {
			t.Fatalf("got %v", err)
		}
	}
	if !bytes.Equal(before, f.contents()) {
		t.Error("the file was changed")
	}
}

func TestLockedDirectory(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t)
		if _, err := Open(f.dir, Options{}); !errors.Is(err, ErrLocked) {
			t.Fatalf("got %v", err)
		}
		f.keep(delivery(1, time.Hour))
		f.reopen()
		f.expect(delivery(1, time.Hour), dedupe.Duplicate)
	})
}

func TestDirectoryThatIsAFile(t *testing.T) {
	path := filepath.Join(t.TempDir(), "taken")
	must(t, os.WriteFile(path, nil, 0o600))
	if _, err := Open(path, Options{}); !needsOperator(err) {
		t.Errorf("got %v", err)
	}
}

func TestClosedStoreGivesErrors(t *testing.T) {
	f := newFixture(t)
	s, held := f.Store, f.expect(delivery(1, time.Hour), dedupe.New)
	f.close()
	_, claimErr := s.Claim(t.Context(), delivery(2, time.Hour))
	if keepErr := held.Keep(t.Context(), nil); !errors.Is(claimErr, errClosed) || !errors.Is(keepErr, errClosed) {
		t.Errorf("Claim gave %v, and Keep %v", claimErr, keepErr)
	}
}

func TestDeliveryWithoutMarksNeedsNoStore(t *testing.T) { synctest.Test(t, deliveryWithoutMarks) }

func deliveryWithoutMarks(t *testing.T) {
	f := newFixture(t)
	f.limitSize(1)
	defer f.limitSize(0)
	must(t, f.expect(delivery(1, time.Hour), dedupe.New).Keep(t.Context(), &message.Reply{Body: make([]byte, 1<<20)}))
	pass(upkeepEvery)
	f.expectRefusal()
	budgeted := dedupe.Delivery{Budget: dedupe.Budget{Endpoint: "orders", PerMinute: 1}}
	must(t, f.expect(budgeted, dedupe.New).Keep(t.Context(), nil))
	claim := f.expect(budgeted, dedupe.New)
	must(t, errors.Join(claim.Refund(t.Context()), claim.Release(t.Context())))
}

var benchmarkReceipts = flag.Int("receipts", 100_000, "how many receipts BenchmarkLoad stores")

// BenchmarkLoad opens a full store. A busy endpoint's week is
//
//	go test ./internal/store/embedded -run - -bench Load -benchtime 3x -receipts 6000000
func BenchmarkLoad(b *testing.B) {
	const week = 7 * 24 * time.Hour
	heap := func() float64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.GC() // the second empties the pools
		runtime.ReadMemStats(&stats)
		return float64(stats.HeapAlloc)
	}
	count, before := float64(*benchmarkReceipts), heap()
	f, start := newFixture(b), time.Now()
	f.fill(0, *benchmarkReceipts, week)
	filling := time.Since(start)
	for b.Loop() {
		f.reopen()
	}
	f.expect(delivery(*benchmarkReceipts-1, week), dedupe.Duplicate)
	info, err := os.Stat(FileIn(f.dir))
	must(b, err)
	b.ReportMetric(float64(filling)/count, "fill-ns/receipt")
	b.ReportMetric((heap()-before)/count, "heap-B/receipt")
	b.ReportMetric(float64(info.Size())/count, "disk-B/receipt")
}
