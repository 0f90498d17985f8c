package history

import (
	"fmt"
	"math/rand/v2"
	"os"
	"runtime"
	"testing"
	"time"

	"github.com/caddyhookwall/caddy-hookwall/internal/store"
)

func heapInUse() int64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

// The forgeries come for hours, each from a new address and with the longest id that is kept, at the smallest history.
func TestAFloodPushesOutNoRealRecord(t *testing.T) {
	forgeries := 100_000
	if os.Getenv("HOOKWALL_LONG") != "" {
		forgeries = 1_000_000
	}
	onEachStore(t, func(t *testing.T, s, _ store.History) {
		random, c := rand.New(rand.NewPCG(16, 3)), newClock()
		l := c.log(s, "a", minSize)
		for n := range 130 {
			l.Add(delivered("shop", fmt.Sprint("real-", n)))
			l.Add(forged("blog", "192.0.2.1", fmt.Sprint("wrongly-signed-", n)))
		}
		before := heapInUse()
		for n := range forgeries {
			c.pass(10 * time.Millisecond)
			id := make([]byte, 255)
			for i := range id {
				id[i] = byte('a' + random.IntN(26))
			}
			if l.Add(forged("shop", fmt.Sprintf("2001:db8::%x", n), string(id))); n%2000 == 1999 {
				settle(t, l)
			}
		}
		_, size := storedBytes(t, s)
		if grown := heapInUse() - before; size > minSize/2 || grown > 32<<20 {
			t.Errorf("the history takes %d bytes, and the heap has grown by %d", size, grown)
		}
		real, refused := search(t, l, Filter{Part: "real-"}, 1000), search(t, l, Filter{Endpoint: "blog"}, 1000)
		if len(real) != 130 || len(refused) != 130 || refused[0].Cause != "no key matches" {
			t.Errorf("%d deliveries and %d of another endpoint's refusals are left", len(real), len(refused))
		}
		if got := tallied(t, l, func(t Tally) bool { return t.Endpoint == "shop" }); got != int64(forgeries) {
			t.Errorf("%d of %d forgeries are counted", got, forgeries)
		}
	})
}

func TestAFloodIsCountedExactlyAndHidesNoOtherAddress(t *testing.T) {
	c := newClock()
	l := c.log(InMemory(), "a", 1<<30)
	for n := range 5000 {
		r := forged("shop", "203.0.113.9", "forged")
		if n%5 == 0 {
			r.Code, r.Cause = "stale_timestamp", fmt.Sprint(n, " seconds old")
		}
		if l.Add(r); n%1000 == 0 {
			settle(t, l)
		}
	}
	for range 130 {
		l.Add(forged("shop", "192.0.2.1", "real"))
	}
	listed, counted := 0, map[string]int64{}
	for _, r := range search(t, l, Filter{}, 1000) {
		if counted[r.Code] += max(1, r.Unlisted); r.Unlisted == 0 {
			listed++
		} else if r.ID != "" || r.Address != "203.0.113.9" || r.Unlisted > 1 && (r.Cause == "") != (r.Code == "stale_timestamp") {
			t.Errorf("a count has %+v", r)
		}
	}
	real := len(search(t, l, Filter{ID: "real"}, 1000))
	if real != 130 || listed != calmBurst+listedPerAddress+real || counted["invalid_signature"] != 4130 || counted["stale_timestamp"] != 1000 {
		t.Errorf("%d are listed, %d of them from the sender, and the totals are %v", listed, real, counted)
	}
	if got := tallied(t, l, func(t Tally) bool { return t.Code == "stale_timestamp" }); got != 1000 {
		t.Errorf("%d are tallied", got)
	}
	c.pass(floodLingers + 2*calmEvery)
	if r := (Record{Endpoint: "shop", RealLooking: true, At: c.now}); l.floods.shelfFor(&r) != store.RefusalShelf {
		t.Error("the endpoint has not calmed down")
	}
}
