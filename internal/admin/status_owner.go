package admin

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/caddyhookwall/caddy-hookwall/internal/incident"
)

// maxOwnersRows bounds an owner's status, which inspects each endpoint by itself.
const maxOwnersRows = 100

// ownersStatus describes the named endpoints of the grant's owner, or all of them. Of the store it says only whether that works.
func (s *Server) ownersStatus(ctx context.Context, names []string, reveal bool) (status Status, err error) {
	if names == nil {
		if names, err = s.manager().IDs(ctx); err != nil {
			return status, err
		}
	}
	status = Status{
		Now: time.Now().UTC(), Store: StoreStatus{Type: s.Gateway.Place.Type(), Location: hidden},
		Endpoints: []EndpointStatus{}, Incidents: []incident.Incident{}, Problems: []string{},
	}
	for _, name := range names[:min(len(names), maxOwnersRows)] {
		found := s.Gateway.Inspect(ctx, name)
		if failure := found.Store.Failure; failure != nil {
			status.Store.Error, status.Store.Unreadable = s.grant.forOperators(failure.Error()), found.Queues == nil
		}
		status.Incidents = append(status.Incidents, s.ownIncidents(found.Incidents.Incidents, name)...)
		status.Endpoints = append(status.Endpoints, s.endpointStatus(ctx, name, found.Queues[name], status.Now, reveal))
	}
	if status.Store.Error != "" {
		status.Problems = append(status.Problems, status.Store.Error)
	}
	for _, i := range status.Incidents {
		status.Problems = append(status.Problems, i.Text)
	}
	if len(names) > maxOwnersRows {
		status.Problems = append(status.Problems, fmt.Sprintf("this covers the first %d of %d endpoints: ask for each of the others", maxOwnersRows, len(names)))
	}
	return status, nil
}

// ownIncidents returns what the grant may see of the incidents that were found for one of its endpoints.
func (s *Server) ownIncidents(found []incident.Incident, name string) []incident.Incident {
	if s.grant.Owner == "" {
		return found
	}
	own := slices.DeleteFunc(slices.Clone(found), func(i incident.Incident) bool { return i.Endpoint != name })
	for n, i := range own {
		own[n].Text, own[n].Cause = s.withoutOthers(i.Text, name), s.withoutOthers(i.Cause, name)
	}
	return own
}
