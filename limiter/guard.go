package limiter

import (
	"fmt"
	"hash/maphash"
	"net/netip"
	"sync"
	"time"

	"github.com/dgraph-io/ristretto/v2"
)

// maxTracked bounds a Guard at about 30 MiB, whatever the number of addresses.
const maxTracked = 100_000

// A Source is who or what a Guard counts against.
type Source [16]byte

// Address returns the source of a client address. An IPv6 user owns a whole
// /64, so that is one source.
func Address(client netip.Addr) Source {
	source := client.Unmap().As16()
	if client.Unmap().Is6() {
		clear(source[8:])
	}
	return source
}

// A Guard counts failures per endpoint and source, in bounded memory. Under a
// flood of sources it forgets the rarest, which errs on the side of letting in.
type Guard struct {
	seed    maphash.Seed
	adding  sync.Mutex
	windows *ristretto.Cache[uint64, *window]
}

// NewGuard returns a Guard, which must be closed.
func NewGuard() (*Guard, error) {
	windows, err := ristretto.NewCache(&ristretto.Config[uint64, *window]{
		NumCounters: 10 * maxTracked, MaxCost: maxTracked, BufferItems: 64, IgnoreInternalCost: true,
	})
	if err != nil {
		return nil, fmt.Errorf("making the rejection guard: %w", err)
	}
	return &Guard{seed: maphash.MakeSeed(), windows: windows}, nil
}

// Close stops the guard's goroutines.
func (g *Guard) Close() { g.windows.Close() }

// Wait returns how long the guard stays closed to a source, or zero if it is open.
func (g *Guard) Wait(endpoint string, source Source, perMinute int, now time.Time) time.Duration {
	if w, tracked := g.windows.Get(g.key(endpoint, source)); tracked {
		return w.wait(perMinute, now)
	}
	return 0
}

// Count notes a failure. If the guard was closed already it returns the wait.
func (g *Guard) Count(endpoint string, source Source, perMinute int, now time.Time) time.Duration {
	key := g.key(endpoint, source)
	w, tracked := g.windows.Get(key)
	if !tracked {
		w = g.track(key)
	}
	return w.take(perMinute, now)
}

// track returns the window under a key, which it adds unless another request just has.
func (g *Guard) track(key uint64) *window {
	g.adding.Lock()
	defer g.adding.Unlock()
	w, tracked := g.windows.Get(key)
	if !tracked {
		w = &window{}
		g.windows.Set(key, w, 1)
		// Set is asynchronous, and the next failure must find this window.
		g.windows.Wait()
	}
	return w
}

func (g *Guard) key(endpoint string, source Source) uint64 {
	return maphash.Comparable(g.seed, struct {
		endpoint string
		source   Source
	}{endpoint, source})
}
