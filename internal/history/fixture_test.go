package history

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/caddyhookwall/caddy-hookwall/internal/message"
	"github.com/caddyhookwall/caddy-hookwall/internal/store"
	"github.com/caddyhookwall/caddy-hookwall/internal/store/embedded"
	"github.com/caddyhookwall/caddy-hookwall/internal/store/valkey"
	"github.com/caddyhookwall/caddy-hookwall/internal/store/valkey/valkeytest"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func openFiles(t testing.TB, dir string) *embedded.Store {
	s, err := embedded.Open(dir, embedded.Options{Now: time.Now})
	must(t, err)
	return s
}

func openValkey(t testing.TB, server *valkeytest.Server) *valkey.Store {
	s, err := valkey.Open(valkey.Config{URL: server.URL()}, valkey.Options{})
	must(t, err)
	t.Cleanup(func() { _ = s.Close() })
	return s
}

// onEachStore runs a test with two instances' ways into one history.
func onEachStore(t *testing.T, test func(t *testing.T, a, b store.History)) {
	t.Run("memory", func(t *testing.T) {
		s := InMemory()
		test(t, s, s)
	})
	t.Run("files", func(t *testing.T) {
		t.Parallel()
		s := openFiles(t, t.TempDir())
		defer func() { must(t, s.Close()) }()
		test(t, s.History(), s.History())
	})
	t.Run("valkey", func(t *testing.T) {
		t.Parallel()
		server := valkeytest.Start(t)
		test(t, openValkey(t, server).History(), openValkey(t, server).History())
	})
}

// A clock moves only when it is told to.
type clock struct{ now time.Time }

func newClock() *clock { return &clock{time.Unix(1_800_000_000, 0)} }

func (c *clock) pass(d time.Duration) { c.now = c.now.Add(d) }

// log returns a Log that writes and tidies only when it is told to.
func (c *clock) log(s store.History, instance string, size int64) *Log {
	l := newLog(s, Options{Instance: instance, Now: func() time.Time { return c.now }})
	l.Use(Limits{Age: defaultAge, Size: size})
	return l
}

// settle does what a Log does within two seconds.
func settle(t testing.TB, l *Log) {
	t.Helper()
	must(t, l.flush(t.Context()))
	must(t, l.upkeep(t.Context()))
}

// search returns all pages.
func search(t testing.TB, l *Log, f Filter, limit int) (all []Record) {
	t.Helper()
	for after := ""; ; {
		page, next, err := l.Search(t.Context(), f, after, limit)
		must(t, err)
		if all, after = append(all, page...), next; next == "" {
			return all
		}
	}
}

func same(a, b []Record) bool {
	return slices.EqualFunc(a, b, func(x, y Record) bool {
		x.number, y.number = 0, 0
		return x == y
	})
}

func delivered(endpoint, id string) Record {
	return Record{Kind: Request, Endpoint: endpoint, Outcome: message.Delivered, ID: id, Status: 200}
}

func forged(endpoint, address, id string) Record {
	return Record{
		Kind: Request, Endpoint: endpoint, Outcome: message.Refused, Code: "invalid_signature", Cause: "no key matches", ID: id,
		Address: address, Status: 401, Unverified: true, RealLooking: true,
	}
}

func randomRecord(random *rand.Rand) Record {
	pick := func(prefix string, among int) string {
		if n := random.IntN(among + 1); n > 0 {
			return fmt.Sprint(prefix, n)
		}
		return ""
	}
	return Record{
		Kind: []Kind{Request, Attempt, Action}[random.IntN(3)], Endpoint: "e" + pick("", 9), Directive: pick("d", 2), Owner: pick("o", 3),
		Outcome: []message.Result{message.Delivered, message.Refused, Dead}[random.IntN(3)], Code: pick("c", 2), Cause: pick("why \xff", 5),
		ID: pick("id", 200), Event: pick("v", 3), Delivery: pick("D", 200), Kept: pick("K", 200), Address: pick("10.0.0.", 200), Slot: pick("s", 2),
		Unverified: random.IntN(3) == 0, RealLooking: random.IntN(2) == 0, Observed: random.IntN(2) == 0, Test: random.IntN(2) == 0,
		Attempt: random.IntN(3), Status: random.IntN(600), AppStatus: random.IntN(600), AppSeconds: float64(random.IntN(1e7)) / 1e6, Size: random.Int64N(1 << 40),
	}
}

func storedBytes(t testing.TB, s store.History) (blocks int, size int64) {
	all, err := s.Blocks(t.Context())
	must(t, err)
	for _, b := range all {
		size += b.Size
	}
	return len(all), size
}

func tallied(t testing.TB, l *Log, wanted func(Tally) bool) (count int64) {
	tallies, err := l.Tallies(t.Context())
	must(t, err)
	for tally := range tallies {
		if wanted(tally) {
			count += tally.Count
		}
	}
	return count
}
