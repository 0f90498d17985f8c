package console

import (
	"net/http"
	"slices"

	"github.com/caddyhookwall/caddy-hookwall/internal/admin"
	"github.com/caddyhookwall/caddy-hookwall/internal/endpoints"
	"github.com/caddyhookwall/caddy-hookwall/internal/gateway"
	"github.com/caddyhookwall/caddy-hookwall/schemes"
)

// latestRequests is how many an endpoint's own page shows.
const latestRequests = 10

type endpointsPage struct {
	Store      admin.StoreStatus
	Configured []admin.EndpointStatus
	Managed    admin.Endpoints
	CanCreate  bool
	Mistake    *admin.Problem
}

func (c *console) endpoints(r *http.Request) (p endpointsPage, err error) {
	status, err := admin.GetStatus.Call(r.Context(), c.client, admin.StatusQuery{})
	if err != nil {
		return p, err
	}
	p.Store = status.Store
	p.Configured = slices.DeleteFunc(status.Endpoints, func(e admin.EndpointStatus) bool { return endpoints.IsID(e.Name) })
	directives, err := c.directives(r.Context())
	if p.CanCreate = len(directives) > 0; err != nil {
		return p, err
	}
	p.Managed, err = admin.ListEndpoints.Call(r.Context(), c.client, admin.EndpointsQuery{
		Owner: optional(r, "owner"), State: field(r, "state"), After: field(r, "after"), Limit: pageSize,
	})
	if p.Mistake = mistake(err); p.Mistake != nil {
		return p, nil
	}
	return p, err
}

type endpointPage struct {
	card
	// Record is nil unless the endpoint is a managed one.
	Record   *endpoints.View
	Store    admin.StoreStatus
	Problems []string
	Requests []admin.RecentRequest
}

func (c *console) endpoint(r *http.Request) (p endpointPage, err error) {
	ctx, name := r.Context(), r.PathValue("name")
	status, err := admin.GetStatus.Call(ctx, c.client, admin.StatusQuery{Endpoint: name})
	if err != nil {
		return p, err
	}
	traffic, err := admin.GetTraffic.Call(ctx, c.client, struct{}{})
	if err != nil {
		return p, err
	}
	p.card, p.Store, p.Problems = c.card(r, status.Endpoints[0], traffic, status), status.Store, status.Problems
	if endpoints.IsID(p.Name) {
		// Deliveries can outlive their endpoint.
		if record, err := admin.GetEndpoint.Call(ctx, c.client, admin.EndpointID{ID: p.Name}); err == nil {
			p.Record = &record
		} else if mistake(err) == nil {
			return p, err
		}
	}
	recent, err := admin.ListActivity.Call(ctx, c.client, admin.ActivityQuery{Endpoint: p.Name, Limit: latestRequests})
	p.Requests = recent.Requests
	return p, err
}

type creationPage struct {
	Handlers []gateway.Handler
	Schemes  []string
}

func (c *console) creation(r *http.Request) (creationPage, error) {
	list, err := admin.ListHandlers.Call(r.Context(), c.client, struct{}{})
	return creationPage{list.Handlers, schemes.Names()}, err
}
