package limiter

import (
	"net/netip"
	"runtime"
	"testing"
)

func heap() int64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.GC() // what a sync.Pool holds goes only with the second
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

func TestMillionAddressesStayBounded(t *testing.T) {
	const bound = 32 << 20
	before, g, persistent := heap(), &Counter{Bounded: true}, address("192.0.2.1")
	var peak int64
	passed := 0
	for n := range 1_000_000 {
		source := Address(netip.AddrFrom4([4]byte{10, byte(n >> 16), byte(n >> 8), byte(n)}))
		if g.Count(Key{"a", source}, 60, epoch) > 0 {
			t.Fatalf("address %d was refused at its first failure", n)
		}
		// This one arrives when the guard is already full.
		if n > 2*maxTracked && n%20 == 0 && g.Count(Key{"a", persistent}, 60, epoch) == 0 {
			passed++
		}
		if (n+1)%100_000 == 0 {
			peak = max(peak, heap()-before)
		}
	}
	t.Logf("the heap grew by %.1f MiB, and %d of the persistent address's 40,000 failures passed", float64(peak)/(1<<20), passed)
	if peak > bound || passed > 1000 {
		t.Fail()
	}
}
