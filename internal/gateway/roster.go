package gateway

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/caddyhookwall/caddy-hookwall/internal/endpoints"
	"github.com/caddyhookwall/caddy-hookwall/internal/observe"
)

const (
	// rosterFor bounds a roster's age, even if no change is heard of.
	rosterFor = time.Minute
	// Past maxResurveyed endpoints a survey is too slow to repeat after each change.
	maxResurveyed = 10_000
	// Unless an operator asks, a survey is repeated no sooner than rosterRest times as long as it took, and awaited for rosterPatience.
	rosterRest     = 100
	rosterPatience = 2 * time.Second
)

var errNoRosterYet = errors.New("the managed endpoints are still being read")

// A roster has what the incidents' rules need of every managed endpoint, so that a look for incidents reads none.
type roster struct {
	endpoints.Survey
	// members are in the order of their ids.
	members  []member
	revision endpoints.Revision
	taken    time.Time
	took     time.Duration
}

// A member is small, since there may be 100,000.
type member struct {
	id, owner, handler string
	created            int64 // Unix milliseconds
	open, configured   bool
	// rare is nil for an endpoint that works, and has one secret.
	rare *rareFacts
}

type rareFacts struct {
	problem      string
	awaitsSecret bool
	slots        []observe.Slot
	rotated      time.Time
}

// memberOf reads a view. One of an endpoint that is not open needs only its first few fields.
func (c *Catalog) memberOf(v *endpoints.View, open bool) member {
	m := member{id: v.ID, owner: v.Owner, handler: v.Handler, created: v.Created.UnixMilli(), open: open}
	m.configured = slices.ContainsFunc(c.handlers[v.Handler], func(d *Managed) bool { return d.schemeName(v.Scheme) != "" })
	if open && (v.Problem != "" || v.AwaitsSecret || len(v.Secrets) > 1) {
		m.rare = &rareFacts{problem: v.Problem, awaitsSecret: v.AwaitsSecret, slots: managedSlots(v)}
		if len(v.Secrets) > 0 {
			m.rare.rotated = v.Secrets[0].Since
		}
	}
	return m
}

func (r *roster) find(id string) (member, bool) {
	i, found := slices.BinarySearchFunc(r.members, id, func(m member, id string) int { return strings.Compare(m.id, id) })
	if !found {
		return member{}, false
	}
	return r.members[i], true
}

func (r *roster) isLarge() bool { return r.Enabled+r.Disabled+r.Deleted > maxResurveyed }

func (r *roster) serves(now time.Time, unchanged bool) bool {
	return r != nil && now.Sub(r.taken) < rosterFor && (unchanged || r.isLarge())
}

// A rosterCache holds one configuration's latest roster.
type rosterCache struct {
	surveying sync.Mutex
	latest    atomic.Pointer[roster]
	// behind is set while a survey runs that nobody need wait for.
	behind atomic.Bool
}

// get returns a roster that serves, and waits for a survey if that takes one.
func (rc *rosterCache) get(ctx context.Context, c *Catalog) (*roster, error) {
	rc.surveying.Lock()
	defer rc.surveying.Unlock()
	m, began := c.Manager(), time.Now()
	// Read first, so that a change during the survey makes it stale.
	revision, err := m.Revision(ctx)
	if err != nil {
		return nil, err
	} else if r := rc.latest.Load(); r != nil && r.serves(began, revision == r.revision) {
		return r, nil
	}
	r := &roster{revision: revision}
	if r.Survey, err = m.Survey(ctx, func(v *endpoints.View, open bool) { r.members = append(r.members, c.memberOf(v, open)) }); err != nil {
		return nil, err
	}
	r.taken, r.took = time.Now(), time.Since(began)
	rc.latest.Store(r)
	return r, nil
}

// getSoon is get for those who come back by themselves. It makes do with an older roster rather than wait long. Its surveys end with life.
func (rc *rosterCache) getSoon(life context.Context, c *Catalog) (*roster, error) {
	r := rc.latest.Load()
	if r != nil && (r.serves(time.Now(), !c.Manager().HasChanged(r.revision)) || r.isLarge() && time.Since(r.taken) < rosterRest*r.took) {
		return r, nil
	}
	done := make(chan error, 1)
	if !rc.behind.Swap(true) {
		go func() {
			_, err := rc.get(life, c)
			rc.behind.Store(false)
			done <- err
		}()
		select {
		case err := <-done:
			return rc.latest.Load(), err
		case <-time.After(rosterPatience):
		}
	}
	if r == nil {
		return nil, errNoRosterYet
	}
	return r, nil
}
