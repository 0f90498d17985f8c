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

func counters() map[string]*Counter {
	return map[string]*Counter{"budget": {}, "guard": {Bounded: true}}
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
	for name, c := range counters() {
		for _, s := range steps {
			now, want := epoch.Add(time.Duration(s.second)*time.Second), time.Duration(s.wait)*time.Second
			if looked, took := c.Wait(Key{Name: s.endpoint}, s.limit, now), c.Count(Key{Name: s.endpoint}, s.limit, now); looked != want || took != want {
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
	for name, c := range counters() {
		if got := successes(func() bool { return c.Count(Key{Name: "a"}, 600, epoch) == 0 }); got != 600 {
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
		g := &Counter{Bounded: true}
		g.Count(Key{"a", address(c.a)}, 1, epoch)
		if closed := g.Wait(Key{"a", address(c.b)}, 1, epoch) > 0; closed != c.shared {
			t.Errorf("after a failure from %s, closed to %s is %t", c.a, c.b, closed)
		}
	}
}

func TestGuardStaysClosedForTheWholeMinute(t *testing.T) {
	g, failed := &Counter{Bounded: true}, epoch.Add(900*time.Millisecond)
	g.Count(Key{"a", Source{1}}, 1, failed)
	// A slow request is counted later, with an earlier time.
	g.Count(Key{"a", Source{2}}, 1, failed.Add(-30*time.Second))
	for _, after := range []time.Duration{0, period - time.Millisecond, period} {
		if got, want := g.Wait(Key{"a", Source{1}}, 1, failed.Add(after)), period-after; got != want {
			t.Errorf("%v after the failure the wait is %v, want %v", after, got, want)
		}
	}
}

func TestBudgetsForgetUnusedEndpoints(t *testing.T) {
	var b Counter
	for n := range 1000 {
		b.Count(Key{Name: "spent" + strconv.Itoa(n)}, 1, epoch)
		b.MarkSpent(Key{Name: "marked" + strconv.Itoa(n)}, 1, epoch, time.Second)
		b.Wait(Key{Name: "looked at" + strconv.Itoa(n)}, 1, epoch)
	}
	half, later := epoch.Add(period/2), epoch.Add(period)
	b.Count(Key{Name: "busy"}, 1, half)
	b.MarkSpent(Key{Name: "busy elsewhere"}, 1, half, period)
	b.Count(Key{Name: "new"}, 1, later)
	if len(b.windows) != 3 || b.Wait(Key{Name: "busy"}, 1, later) != period/2 || b.Wait(Key{Name: "busy elsewhere"}, 1, later) != period/2 {
		t.Errorf("%d budgets are left, want the 3 that still count, unchanged", len(b.windows))
	}
}

func TestABudgetThatIsSpentElsewhere(t *testing.T) {
	var b Counter
	b.MarkSpent(Key{Name: "a"}, 10, epoch, 20*time.Second)
	for _, c := range []struct{ limit, second, wait int }{{10, 5, 15}, {9, 5, 15}, {11, 5, 0}, {10, 20, 0}} {
		if got := b.Wait(Key{Name: "a"}, c.limit, epoch.Add(time.Duration(c.second)*time.Second)); got != time.Duration(c.wait)*time.Second {
			t.Errorf("with a limit of %d, after %d s, the wait is %v, want %d s", c.limit, c.second, got, c.wait)
		}
	}
}
