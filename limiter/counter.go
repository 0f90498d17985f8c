package limiter

import (
	"maps"
	"math"
	"net/netip"
	"sync"
	"time"
)

const (
	period = time.Minute
	// maxTracked keeps a bounded Counter under 30 MiB, whatever the number of keys.
	maxTracked = 100_000
	// evictionSample is how many keys a full Counter compares to find a rare one.
	evictionSample = 5
)

// A Source is who or what is counted: a client's address, or the start of a body's digest.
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

// A Key names a count: usually an endpoint, with a source if each is counted by itself.
type Key struct {
	Name   string
	Source Source
}

// A Counter limits the events a minute under each key. The zero value is ready.
// It takes memory only for the keys that have had events in the last few minutes.
type Counter struct {
	// Bounded is for keys that strangers can make up. Under a flood of them the
	// counter forgets the rarest, which errs on the side of letting in.
	Bounded bool

	mu      sync.Mutex
	windows map[Key]*window
	swept   time.Time
}

// A window counts events during the minute that the first of them starts.
type window struct {
	start time.Time
	count int
	// spentLimit and any lower limit are used up elsewhere until spentUntil.
	spentLimit int
	spentUntil time.Time
}

func (w *window) isOver(now time.Time) bool { return now.Sub(w.start).Abs() >= period }

// wait returns how long the window stays full, or zero if it has room.
func (w *window) wait(limit int, now time.Time) time.Duration {
	if w.isOver(now) || w.count < limit {
		return 0
	}
	return min(period, period-now.Sub(w.start))
}

// Wait returns how long a key stays at its limit, here or elsewhere, or zero.
func (c *Counter) Wait(key Key, perMinute int, now time.Time) time.Duration {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch w := c.windows[key]; {
	case w == nil:
		return 0
	case perMinute <= w.spentLimit && now.Before(w.spentUntil):
		return w.spentUntil.Sub(now)
	default:
		return w.wait(perMinute, now)
	}
}

// Count counts an event if the limit has room for it here, and otherwise returns the wait.
func (c *Counter) Count(key Key, perMinute int, now time.Time) time.Duration {
	c.mu.Lock()
	defer c.mu.Unlock()
	w := c.track(key, now)
	if w.isOver(now) {
		w.start, w.count = now, 0
	}
	wait := w.wait(perMinute, now)
	if wait == 0 {
		w.count++
	}
	return wait
}

// MarkSpent notes that a key which is also counted elsewhere has reached a limit there, and for how long.
func (c *Counter) MarkSpent(key Key, perMinute int, now time.Time, wait time.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	w := c.track(key, now)
	w.spentLimit, w.spentUntil = perMinute, now.Add(wait)
}

// track returns a key's window, which it adds if need be. Once a minute it drops those that are over.
func (c *Counter) track(key Key, now time.Time) *window {
	if c.windows == nil {
		c.windows = map[Key]*window{}
	}
	if now.Sub(c.swept).Abs() >= period {
		c.swept = now
		maps.DeleteFunc(c.windows, func(_ Key, w *window) bool { return now.Sub(w.start) >= period && !now.Before(w.spentUntil) })
	}
	if c.windows[key] == nil {
		if c.Bounded && len(c.windows) >= maxTracked {
			delete(c.windows, c.rareKey())
		}
		c.windows[key] = &window{}
	}
	return c.windows[key]
}

// rareKey returns the key with the lowest count among a few. A map is iterated from a random place.
func (c *Counter) rareKey() (rarest Key) {
	lowest, seen := math.MaxInt, 0
	for key, w := range c.windows {
		if w.count < lowest {
			rarest, lowest = key, w.count
		}
		seen++
		if seen == evictionSample {
			break
		}
	}
	return rarest
}
