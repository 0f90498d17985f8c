// Package notify tells an operator of each incident once, by a post to a URL.
// It knows nothing of Caddy.
package notify

import (
	"fmt"
	"time"

	"github.com/dustin/go-humanize/english"

	"github.com/caddyhookwall/caddy-hookwall/internal/observe"
)

const (
	// A backlog ends well below where it starts, so that one that hovers is one incident.
	backlogStarts = 15 * time.Minute
	backlogEnds   = 5 * time.Minute
	expiryWarning = 7 * 24 * time.Hour
)

// The types of notification.
const (
	deadLetter     = "hookwall.dead_letter"
	backlog        = "hookwall.backlog"
	secretExpiring = "hookwall.secret_expiring"
	storeLoss      = "hookwall.store_loss"
	storeVolatile  = "hookwall.store_volatile"
)

// A notification has the shape that Standard Webhooks recommends, and a text for chat tools.
type notification struct {
	Type      string    `json:"type"`
	Timestamp time.Time `json:"timestamp"`
	Text      string    `json:"text"`
	Data      facts     `json:"data"`
}

type facts struct {
	Host     string    `json:"host,omitempty"`
	Endpoint string    `json:"endpoint,omitempty"`
	Pending  int64     `json:"pending,omitempty"`
	Dead     int64     `json:"dead,omitempty"`
	Oldest   time.Time `json:"oldest,omitzero"`
	Slot     string    `json:"slot,omitempty"`
	Until    time.Time `json:"until,omitzero"`
	LastUsed time.Time `json:"last_used,omitzero"`
	Losses   int       `json:"losses,omitempty"`
	Cause    string    `json:"cause,omitempty"`
}

// A key tells one incident from another. A secret whose expiry is moved makes a new one, as does each further loss.
type key struct {
	kind, endpoint, slot string
	at                   int64
}

// findIncidents returns a notification for each thing that is wrong. Open says which incidents are under way.
func findIncidents(s *observe.Survey, open func(key) bool) map[key]notification {
	found := map[key]notification{}
	if count := len(s.Losses); count > 0 {
		last := s.Losses[count-1]
		found[key{kind: storeLoss, at: last.At.UnixNano()}] = notification{
			Data: facts{Losses: count, Cause: last.Cause},
			Text: fmt.Sprintf("the store had a loss at %s: %s. `caddy hookwall status` lists all losses.", last.At.UTC().Format(time.RFC3339), last.Cause),
		}
	}
	if s.Volatile != "" {
		found[key{kind: storeVolatile}] = notification{
			Data: facts{Cause: s.Volatile}, Text: "the store is volatile, so queued deliveries get no 202: " + s.Volatile + ".",
		}
	}
	for label, queues := range s.Queues {
		q, _ := observe.Sum(queues)
		about := facts{Endpoint: label, Pending: q.Pending, Dead: q.Dead, Oldest: q.Oldest}
		if q.Dead > 0 {
			found[key{kind: deadLetter, endpoint: label}] = notification{Data: about, Text: fmt.Sprintf("%s has %s. Mend the application, then "+
				"replay them: `caddy hookwall status` gives the command.", label, english.Plural(int(q.Dead), "dead letter", "dead letters"))}
		}
		k, age := key{kind: backlog, endpoint: label}, s.Age(q)
		if age > backlogStarts || age > backlogEnds && open(k) {
			advice := "Check the application."
			if q.Paused {
				advice = "Its queue is paused."
			}
			found[k] = notification{Data: about, Text: fmt.Sprintf("%s has %s waiting, the oldest for %d minutes. %s",
				label, english.Plural(int(q.Pending), "delivery", "deliveries"), age/time.Minute, advice)}
		}
	}
	for label, slots := range s.Slots {
		for _, slot := range observe.FirstToExpire(slots) {
			if left := slot.Until.Sub(s.Now); left > 0 && left <= expiryWarning {
				found[key{secretExpiring, label, slot.Name, slot.Until.Unix()}] = expiring(label, slot)
			}
		}
	}
	return found
}

// covers reports whether a survey would show an incident of a kind. A store that cannot be read ends none.
func covers(s *observe.Survey, kind string) bool {
	switch kind {
	case secretExpiring:
		return true
	case storeLoss:
		return s.Losses != nil
	}
	return s.Queues != nil
}

func expiring(label string, slot observe.Slot) notification {
	use := "It has not been used since Caddy started."
	if !slot.LastUsed.IsZero() {
		use = "It was last used at " + slot.LastUsed.UTC().Format(time.RFC3339) + "."
	}
	return notification{
		Data: facts{Endpoint: label, Slot: slot.Name, Until: slot.Until.UTC(), LastUsed: slot.LastUsed.UTC()},
		Text: fmt.Sprintf("the secret in slot %s of %s expires at %s. %s", slot.Name, label, slot.Until.UTC().Format(time.RFC3339), use),
	}
}
