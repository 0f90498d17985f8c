package pipeline

import (
	"cmp"
	"fmt"
	"time"

	"github.com/caddyhookwall/caddy-hookwall/dedupe"
)

// A stoppedCopy is a request that met the receipt of an earlier delivery.
type stoppedCopy struct {
	arrival *arrival
	plan    *plan
	found   dedupe.Result
}

// firstID is empty for a body guard of format 1, which holds none.
func (c stoppedCopy) firstID() string {
	switch {
	case c.found.By == dedupe.ByID:
		return c.plan.id
	case c.found.By == dedupe.BySoughtID:
		return c.plan.soughtID
	case c.found.First.Arrived == 0:
		return ""
	}
	return cmp.Or(c.found.First.Name.String(), c.arrival.datedID())
}

// cameElsewhere reports whether the first delivery came to another path below the guarded one.
func (c stoppedCopy) cameElsewhere() bool { return c.found.First.Path.Differs(c.plan.marks.Path) }

// stoppedBy is the key to forget, for a copy under an id that has no receipt of its own.
func (c stoppedCopy) stoppedBy() dedupe.Key {
	if c.found.By == dedupe.BySoughtID {
		return c.plan.marks.Seek.ID
	}
	return cmp.Or(c.plan.marks.Guard.Key, c.plan.marks.Seek.Guard)
}

// cause names the rule, says whether the body differed, and names the first delivery.
func (c stoppedCopy) cause() string {
	body := "the same body"
	if c.found.State == dedupe.Changed {
		body = "another body"
	}
	first := "the first delivery"
	if id := c.firstID(); id != "" {
		first += ", " + id + ","
	}
	arrived := "before Hookwall was upgraded"
	if at := c.found.First.Arrived; at != 0 {
		arrived = "at " + time.Unix(at, 0).UTC().Format(time.RFC3339)
	}
	return fmt.Sprintf("stopped %s: %s arrived %s with %s", c.rule(), first, arrived, body)
}

func (c stoppedCopy) rule() string {
	switch {
	case c.found.By == dedupe.ByOnce:
		return "as the retry after a hang-up"
	case c.found.By == dedupe.ByGuard:
		return "by the body guard"
	case c.found.By == dedupe.ByID && c.arrival.who.id != "":
		return "by its id"
	case c.firstID() == c.arrival.stampID():
		return "by its signed timestamp and signature"
	}
	return "by its body"
}
