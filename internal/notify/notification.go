// Package notify announces each incident once, and once more when it is over, by a post
// to each receiver in the format that it takes. It knows nothing of Caddy.
//
// A [Watcher] looks for incidents. For each receiver, a ledger in the store says which
// are announced, and holds the notifications that wait to be posted.
package notify

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"strings"
	"time"

	"github.com/caddyhookwall/caddy-hookwall/internal/incident"
)

// A notification's type is typePrefix and an incident's, or one of the other two.
const (
	typePrefix = "hookwall."
	resolved   = typePrefix + "resolved"
	testType   = typePrefix + "test"
)

// maxNamed is how many endpoints a summary names.
const maxNamed = 10

// A notification has the shape that Standard Webhooks recommends, and a text for people.
type notification struct {
	Type      string    `json:"type"`
	Timestamp time.Time `json:"timestamp"`
	Text      string    `json:"text"`
	Data      facts     `json:"data"`
}

type facts struct {
	Host string `json:"host,omitempty"`
	// Incident is the type of the one that is resolved.
	Incident  string    `json:"incident,omitempty"`
	Endpoint  string    `json:"endpoint,omitempty"`
	Directive string    `json:"directive,omitempty"`
	Owner     string    `json:"owner,omitempty"`
	Since     time.Time `json:"since,omitzero"`
	incident.Facts
	// A summary has the number of its endpoints, and names some.
	EndpointCount int      `json:"endpoint_count,omitempty"`
	Endpoints     []string `json:"endpoints,omitempty"`
}

// warns reports whether a notification is no news of trouble that costs deliveries now.
func (n *notification) warns() bool {
	return n.Type == resolved || n.Type == testType || incident.Type(strings.TrimPrefix(n.Type, typePrefix)).Warns()
}

// stamp completes a notification that is about to be queued or posted.
func (n notification) stamp(host string, now time.Time) notification {
	n.Timestamp, n.Data.Host = now.UTC().Truncate(time.Second), host
	n.Text = "Hookwall on " + cmp.Or(host, "an unnamed host") + ": " + n.Text + "."
	return n
}

func newID() string { return "msg_" + rand.Text() }

// A change is an incident that has started or ended. Of one that has ended, only the key, the directive and Since are known.
type change struct {
	incident.Incident
	over bool
}

func (c *change) notification() notification {
	n := notification{Type: typePrefix + string(c.Type), Text: c.Text, Data: facts{
		Endpoint: c.Endpoint, Directive: c.Directive, Owner: c.Owner, Since: c.Since, Facts: c.Facts,
	}}
	if c.over {
		n.Type, n.Data.Incident, n.Text = resolved, n.Type, "resolved: "+c.Key().Over()
	} else if c.Owner != "" {
		n.Text = fmt.Sprintf("for the owner %q, %s", c.Owner, c.Text)
	}
	return n
}

// summary tells of like changes to a directive's endpoints at once. Total counts those that have the incident now.
func summary(changes []change, total int) notification {
	first := changes[0]
	n := first.notification()
	n.Data = facts{Incident: n.Data.Incident, Endpoint: first.Directive, Directive: first.Directive, EndpointCount: len(changes)}
	for _, c := range changes[:min(len(changes), maxNamed)] {
		n.Data.Endpoints = append(n.Data.Endpoints, c.Endpoint)
	}
	if first.over {
		n.Text = fmt.Sprintf("resolved for %d of the endpoints of %s, such as %s; %d still %s",
			len(changes), first.Directive, first.Endpoint, total, first.Type.Several())
	} else {
		n.Text = fmt.Sprintf("%d of the endpoints of %s %s, and `caddy hookwall status` lists the newest. For one, %s",
			total, first.Directive, first.Type.Several(), first.Text)
	}
	return n
}
