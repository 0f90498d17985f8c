package console

import (
	"slices"
	"time"

	"github.com/dustin/go-humanize/english"

	"github.com/caddyhookwall/caddy-hookwall/internal/admin"
	"github.com/caddyhookwall/caddy-hookwall/internal/observe"
)

const (
	expiryWarning  = 7 * 24 * time.Hour
	backlogWarning = 15 * time.Minute
	// refusalsInARow is how many raise a warning. Fewer may be a passing scanner.
	refusalsInARow = 3
)

// A warning links to the page that tells more. Its Tone is a CSS class.
type warning struct{ Tone, Text, Link string }

func (c *console) warnings(e admin.EndpointStatus, hour observe.Series, now time.Time) (found []warning) {
	note := func(holds bool, tone, text, link string) {
		if holds {
			found = append(found, warning{tone, text, link})
		}
	}
	q, own := e.Queue, c.link("/endpoints/"+e.Name)
	note(q.Dead > 0, "bad", english.Plural(int(q.Dead), "dead letter", "dead letters"), c.link("/deliveries", "endpoint", e.Name, "state", "dead"))
	refused := latestRefusals(hour)
	note(refused >= refusalsInARow, "bad", "The last "+english.Plural(int(refused), "request", "requests")+" were all refused",
		c.link("/activity", "endpoint", e.Name, "outcome", "refused"))
	note(q.Paused, "warn", "Paused: deliveries wait in the queue", own)
	note(!q.Oldest.IsZero() && now.Sub(q.Oldest) > backlogWarning, "warn", "A delivery has waited for "+between(q.Oldest, now),
		c.link("/deliveries", "endpoint", e.Name, "state", "pending"))
	live := false
	for _, slot := range e.Slots {
		live = live || !slot.Expired
		note(!slot.Expired && !slot.Until.IsZero() && slot.Until.Sub(now) < expiryWarning, "warn",
			"Secret “"+slot.Name+"” expires in "+between(now, slot.Until), own)
	}
	note(!live && len(e.Slots) > 0, "bad", "Every secret has expired", own)
	note(!live && e.AwaitsSecret, "warn", "Waits for its secret", own)
	return found
}

// latestRefusals counts the refusals since the last minute in which a request ended any other way.
func latestRefusals(hour observe.Series) (n int64) {
	for _, step := range slices.Backward(hour.Steps) {
		if total(step) > step.Refused {
			break
		}
		n += step.Refused
	}
	return n
}
