package console

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/caddyhookwall/caddy-hookwall/internal/admin"
	"github.com/caddyhookwall/caddy-hookwall/internal/incident"
)

// headlines name the incidents in a few words, for where their text has no room.
var headlines = map[incident.Type]string{
	incident.Refused:            "Deliveries are refused",
	incident.ApplicationFailing: "The application fails",
	incident.Limited:            "A limit turns deliveries away",
	incident.Silence:            "No delivery comes",
	incident.Backlog:            "A backlog",
	incident.DeadLetter:         "Dead letters",
	incident.SecretExpiring:     "A secret expires soon",
	incident.SecretExpired:      "Every secret has expired",
	incident.SecretPending:      "Waits for its secret",
	incident.NotConfigured:      "Not in the configuration",
}

// incidentsOf returns the first of each type that an endpoint has, or any of those that a directive of this name manages.
func incidentsOf(status admin.Status, name string) (own []incident.Incident) {
	for _, i := range status.Incidents {
		if (i.Endpoint == name || i.Directive == name) && !slices.ContainsFunc(own, func(other incident.Incident) bool { return other.Type == i.Type }) {
			own = append(own, i)
		}
	}
	return own
}

// An alert is an incident as a page shows it.
type alert struct {
	incident.Incident
	// Tone is a CSS class.
	Headline, Tone string
	// Link leads to the evidence, and Label says what that is. A store's incident may have none.
	Link, Label string
}

func (c *console) alert(i incident.Incident) alert {
	a := alert{Incident: i, Headline: cmp.Or(headlines[i.Type], words(string(i.Type))), Tone: "bad"}
	if i.Type.Warns() {
		a.Tone = "warn"
	}
	deliveries := func(state string) string { return c.link("/deliveries", "endpoint", i.Endpoint, "state", state) }
	switch {
	case len(i.Outcomes) > 0:
		var outcomes []string
		for _, outcome := range i.Outcomes {
			outcomes = append(outcomes, string(outcome))
		}
		// A whole minute is easier to read and to edit, and leaves out none of the evidence.
		since := i.Since.Add(-time.Second).Local().Format("2006-01-02 15:04")
		a.Link, a.Label = c.link("/activity", "endpoint", i.Endpoint, "outcome", strings.Join(outcomes, ","), "since", since), "See what happened"
	case i.Type == incident.Silence:
		a.Link, a.Label = c.link("/activity", "endpoint", i.Endpoint), "See its last requests"
	case i.Type == incident.DeadLetter:
		a.Link, a.Label = deliveries("dead"), "See the dead letters"
	case i.Type == incident.Backlog:
		a.Link, a.Label = deliveries("pending"), "See what waits"
	case i.Type == incident.NotConfigured || i.Type == incident.KeyMissing:
		a.Link, a.Label = deliveries("undelivered"), "See the deliveries"
	case i.Endpoint != "":
		a.Link, a.Label = c.link("/endpoints/"+i.Endpoint), "See the endpoint"
	case i.Type == incident.Unavailable:
		a.Link, a.Label = c.link("/endpoints"), "See the endpoints"
	}
	return a
}
