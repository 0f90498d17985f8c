package keep

import (
	"hash/maphash"
	"sync"
	"time"

	"github.com/caddyhookwall/caddy-hookwall/limiter"
)

const (
	allowancePeriod = 5 * time.Minute
	// sharedWrites lets one address fill an endpoint's space within a period, but not go on turning it over.
	sharedWrites = 2 * RefusedSpace
	// leastWrites is every address's, until the period's writes have reached maxWrites.
	leastWrites = 1 << 20
	maxWrites   = 2 * sharedWrites
)

// An allowance bounds the bytes of refused requests that are written in a period.
//
// An address may write as much as is still left of sharedWrites. So however hard
// a few of them try, a part stays free for one that has written little.
type allowance struct {
	seed maphash.Seed

	mu    sync.Mutex
	began time.Time
	total int64
	// used goes by a hash of the key, so that no number of addresses takes more memory.
	used [1 << 14]int64
}

// take counts a request's size, if that is allowed.
func (a *allowance) take(key limiter.Key, size int64, now time.Time) bool {
	used := &a.used[maphash.Comparable(a.seed, key)%uint64(len(a.used))]
	a.mu.Lock()
	defer a.mu.Unlock()
	if now.Sub(a.began).Abs() >= allowancePeriod {
		a.began, a.total = now, 0
		clear(a.used[:])
	}
	if *used+size > max(leastWrites, sharedWrites-a.total) || a.total+size > maxWrites {
		return false
	}
	*used, a.total = *used+size, a.total+size
	return true
}
