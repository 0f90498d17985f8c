package limiter

import (
	"net/netip"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

var epoch = time.Unix(1_800_000_000, 0)

func address(text string) Source { return Address(netip.MustParseAddr(text)) }

func newGuard(t *testing.T) *Guard {
	g, err := NewGuard()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(g.Close)
	return g
}

// counter is a budget or a guard, for one source.
type counter struct {
	look, take func(endpoint string, perMinute int, now time.Time) time.Duration
}

func counters(t *testing.T) map[string]counter {
	b, g := new(Budgets), newGuard(t)
	return map[string]counter{
		"budget": {b.Wait, b.Spend},
		"guard": {
			func(endpoint string, n int, now time.Time) time.Duration { return g.Wait(endpoint, Source{}, n, now) },
			func(endpoint string, n int, now time.Time) time.Duration { return g.Count(endpoint, Source{}, n, now) },
		},
	}
}

func TestWindow(t *testing.T) {
	steps := []struct {
		why, endpoint       string
		second, limit, wait int
	}{
		{"the first starts the minute", "a", 10, 2, 0},
		{"looking took nothing", "a", 20, 2, 0},
		{"it is full", "a", 30, 2, 40},
		{"endpoints are apart", "b", 30, 2, 0},
		{"a raised limit counts at once, and the refusal took nothing", "a", 30, 3, 0},
		{"a lowered limit too", "a", 30, 1, 40},
		{"an earlier time waits a minute at most", "a", 5, 2, 60},
		{"refusals do not prolong it", "a", 69, 2, 1},
		{"it opens on time", "a", 70, 1, 0},
		{"and the next minute starts", "a", 71, 1, 59},
		{"a clock set far back does not keep it shut", "a", -3600, 1, 0},
	}
	for name, c := range counters(t) {
		for _, s := range steps {
			now, want := epoch.Add(time.Duration(s.second)*time.Second), time.Duration(s.wait)*time.Second
			if looked, took := c.look(s.endpoint, s.limit, now), c.take(s.endpoint, s.limit, now); looked != want || took != want {
				t.Errorf("%s: %s: the waits are %v and %v, want %v", name, s.why, looked, took, want)
			}
		}
	}
}

// successes makes 3,200 attempts, 32 at a time.
func successes(attempt func() bool) int {
	var count atomic.Int32
	var all sync.WaitGroup
	for range 32 {
		all.Go(func() {
			for range 100 {
				if attempt() {
					count.Add(1)
				}
			}
		})
	}
	all.Wait()
	return int(count.Load())
}

func TestLimitsAreExactUnderConcurrency(t *testing.T) {
	for name, c := range counters(t) {
		if got := successes(func() bool { return c.take("a", 600, epoch) == 0 }); got != 600 {
			t.Errorf("the %s let %d through, want 600", name, got)
		}
	}
}

func TestSources(t *testing.T) {
	for _, c := range []struct {
		a, b   string
		shared bool
	}{
		{"192.0.2.1", "192.0.2.2", false},
		{"192.0.2.1", "::ffff:192.0.2.1", true},
		{"::ffff:192.0.2.1", "::ffff:192.0.2.2", false},
		{"192.0.2.1", "::1", false},
		{"2001:db8:0:2::1", "2001:db8:0:2:ffff:ffff:ffff:ffff", true},
		{"2001:db8:0:2::1", "2001:db8:0:3::1", false},
		{"fe80::1%eth0", "fe80::2", true},
	} {
		g := newGuard(t)
		g.Count("a", address(c.a), 1, epoch)
		if closed := g.Wait("a", address(c.b), 1, epoch) > 0; closed != c.shared {
			t.Errorf("after a failure from %s, closed to %s is %t", c.a, c.b, closed)
		}
	}
}

func TestGuardStaysClosedForTheWholeMinute(t *testing.T) {
	g, failed := newGuard(t), epoch.Add(900*time.Millisecond)
	g.Count("a", Source{1}, 1, failed)
	// A slow request is counted later, with an earlier time.
	g.Count("a", Source{2}, 1, failed.Add(-30*time.Second))
	for _, after := range []time.Duration{0, period - time.Millisecond, period} {
		if got, want := g.Wait("a", Source{1}, 1, failed.Add(after)), period-after; got != want {
			t.Errorf("%v after the failure the wait is %v, want %v", after, got, want)
		}
	}
}

func TestBudgetsForgetUnusedEndpoints(t *testing.T) {
	var b Budgets
	for n := range 1000 {
		b.Spend("spent"+strconv.Itoa(n), 1, epoch)
		b.MarkSpent("marked"+strconv.Itoa(n), 1, epoch, time.Second)
		b.Wait("looked at"+strconv.Itoa(n), 1, epoch)
	}
	half, later := epoch.Add(period/2), epoch.Add(period)
	b.Spend("busy", 1, half)
	b.MarkSpent("busy elsewhere", 1, half, period)
	b.Spend("new", 1, later)
	if len(b.budgets) != 3 || b.Wait("busy", 1, later) != period/2 || b.Wait("busy elsewhere", 1, later) != period/2 {
		t.Errorf("%d budgets are left, want the 3 that still count, unchanged", len(b.budgets))
	}
}

func TestABudgetThatIsSpentElsewhere(t *testing.T) {
	var b Budgets
	b.MarkSpent("a", 10, epoch, 20*time.Second)
	for _, c := range []struct{ limit, second, wait int }{{10, 5, 15}, {9, 5, 15}, {11, 5, 0}, {10, 20, 0}} {
		if got := b.Wait("a", c.limit, epoch.Add(time.Duration(c.second)*time.Second)); got != time.Duration(c.wait)*time.Second {
			t.Errorf("with a limit of %d, after %d s, the wait is %v, want %d s", c.limit, c.second, got, c.wait)
		}
	}
}
