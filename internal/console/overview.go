package console

import (
	"cmp"
	"context"
	"net/http"
	"slices"

	"github.com/caddyhookwall/caddy-hookwall/internal/admin"
	"github.com/caddyhookwall/caddy-hookwall/internal/endpoints"
	"github.com/caddyhookwall/caddy-hookwall/internal/gateway"
	"github.com/caddyhookwall/caddy-hookwall/internal/incident"
	"github.com/caddyhookwall/caddy-hookwall/internal/observe"
	"github.com/caddyhookwall/caddy-hookwall/internal/store"
)

// maxCards bounds the overview, which is fetched every few seconds.
const maxCards = 48

// A card sums up an endpoint, or all that one directive manages.
type card struct {
	admin.EndpointStatus
	Link    string
	Managed bool
	// Chart is nil for a managed endpoint, which is counted with its directive, and if the traffic cannot be read.
	Chart     *chart
	Incidents []incident.Incident
}

type overviewPage struct {
	admin.Status
	Cards []card
	// More counts the cards that are left out.
	More int
	// Sum is the traffic of all endpoints, if that could be Counted, and Queue their deliveries.
	Counted bool
	Sum     observe.Step
	Queue   store.Counts
	// Since is the period as a list's filter.
	Since string
}

func wantsDay(r *http.Request) bool { return r.FormValue("span") == "day" }

func (c *console) overview(r *http.Request) (p overviewPage, err error) {
	if p.Status, err = admin.GetStatus.Call(r.Context(), c.client, admin.StatusQuery{}); err != nil {
		return p, err
	}
	traffic := c.traffic(r.Context())
	directives, err := c.directives(r.Context())
	if p.Managed != nil {
		p.Queue = p.Managed.Queue
	}
	for _, e := range p.Endpoints {
		if !endpoints.IsID(e.Name) {
			p.Queue.Add(e.Queue)
		}
		if e.Configured || e.Queue.Undelivered() > 0 {
			p.Cards = append(p.Cards, c.card(r, e, traffic, p.Status))
		}
	}
	for _, name := range directives {
		all := c.card(r, admin.EndpointStatus{Description: gateway.Description{Name: name, Configured: true}}, traffic, p.Status)
		all.Link, all.Managed = c.link("/endpoints"), true
		p.Cards = append(p.Cards, all)
	}
	if p.Counted = traffic != nil; p.Counted {
		p.addUp(traffic, wantsDay(r))
	}
	p.Since = chartOf(observe.Traffic{}, wantsDay(r)).Since
	slices.SortStableFunc(p.Cards, func(a, b card) int { return cmp.Compare(a.rank(), b.rank()) })
	p.Cards, p.More = p.Cards[:min(len(p.Cards), maxCards)], max(0, len(p.Cards)-maxCards)
	return p, err
}

// rank puts cards with incidents first, and those without a chart last.
func (c card) rank() int {
	if len(c.Incidents) > 0 {
		return 0
	} else if c.Chart != nil {
		return 1
	}
	return 2
}

func (p *overviewPage) addUp(traffic *admin.Traffic, wholeDay bool) {
	for _, t := range traffic.Endpoints {
		series := t.Hour
		if wholeDay {
			series = t.Day
		}
		for _, step := range series.Steps {
			p.Sum.Accepted, p.Sum.Refused = p.Sum.Accepted+step.Accepted, p.Sum.Refused+step.Refused
		}
	}
}

// traffic is nil if it cannot be read. The page goes on without it, since it is needed most when the store has failed.
func (c *console) traffic(ctx context.Context) *admin.Traffic {
	traffic, err := admin.GetTraffic.Call(ctx, c.client, struct{}{})
	if err != nil {
		return nil
	}
	return &traffic
}

func (c *console) card(r *http.Request, e admin.EndpointStatus, traffic *admin.Traffic, status admin.Status) card {
	made := card{EndpointStatus: e, Link: c.link("/endpoints/" + e.Name), Incidents: incidentsOf(status, e.Name)}
	if traffic == nil || endpoints.IsID(e.Name) {
		return made
	}
	own := observe.Traffic{Endpoint: e.Name}
	if i := slices.IndexFunc(traffic.Endpoints, func(t observe.Traffic) bool { return t.Endpoint == e.Name }); i >= 0 {
		own = traffic.Endpoints[i]
	}
	made.Chart = chartOf(own, wantsDay(r))
	return made
}

// directives names each hookwall_managed.
func (c *console) directives(ctx context.Context) (names []string, err error) {
	list, err := admin.ListHandlers.Call(ctx, c.client, struct{}{})
	for _, h := range list.Handlers {
		names = append(names, h.Directive)
	}
	slices.Sort(names)
	return slices.Compact(names), err
}
