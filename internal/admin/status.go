package admin

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/caddyhookwall/caddy-hookwall/internal/gateway"
	"github.com/caddyhookwall/caddy-hookwall/internal/incident"
	"github.com/caddyhookwall/caddy-hookwall/internal/store"
	"github.com/caddyhookwall/caddy-hookwall/internal/store/sealed"
)

// GetStatus describes the store and every endpoint.
var GetStatus = Operation[StatusQuery, Status]{http.MethodGet, Prefix + "status", http.StatusOK}

// A StatusQuery says what GetStatus includes.
type StatusQuery struct {
	// Reveal adds the secrets that were offered to pending endpoints.
	Reveal bool `json:"reveal,omitempty"`
	// Endpoint leaves out all others.
	Endpoint string `json:"endpoint,omitempty"`
}

// Status is the state of a server.
type Status struct {
	Now       time.Time        `json:"now"`
	Store     StoreStatus      `json:"store"`
	Endpoints []EndpointStatus `json:"endpoints"`
	// Managed is nil if there are no managed endpoints, of which Endpoints has only a few.
	Managed *ManagedStatus `json:"managed,omitempty"`
	// Encryption is left out for one endpoint, and for a store that has nothing sealed and no key.
	Encryption sealed.Usage `json:"encryption,omitzero"`
	// Incidents are what the operator must mend. For one endpoint they are its own and the store's.
	Incidents []incident.Incident `json:"incidents"`
	// UnlistedIncidents counts those of managed endpoints that are left out, to keep a status short.
	UnlistedIncidents int `json:"unlisted_incidents,omitempty"`
	// Problems are the incidents' texts.
	Problems []string `json:"problems"`
}

func (s *Status) note(kind incident.Type, endpoint, text string, facts incident.Facts) {
	s.Incidents = append(s.Incidents, incident.Incident{Type: kind, Endpoint: endpoint, Since: s.Now, Text: text, Facts: facts})
	s.Problems = append(s.Problems, text)
}

// StoreStatus is the state of a store.
type StoreStatus struct {
	Type     string `json:"type"`
	Location string `json:"location"`
	// Error is why the store does not work. Unreadable says that the queues' counts are unknown too.
	Error      string `json:"error,omitempty"`
	Unreadable bool   `json:"unreadable,omitempty"`
	// Volatile is why a restart of the store may lose queued deliveries.
	Volatile string `json:"volatile,omitempty"`
	// Losses are those that nobody has acknowledged, oldest first.
	Losses []store.Loss `json:"losses,omitempty"`
}

// EndpointStatus is the state of an endpoint, or of the deliveries that one left behind.
type EndpointStatus struct {
	gateway.Description
	Offers []gateway.OfferedSecret `json:"offers,omitempty"`
	Queue  store.Counts            `json:"queue"`
}

// status answers even if the store has failed, which is when it is needed most.
func (s *Server) status(ctx context.Context, query StatusQuery) (Status, error) {
	g := s.Gateway
	status := Status{
		Now: time.Now().UTC(), Store: StoreStatus{Type: g.Place.Type(), Location: g.Place.Location()},
		Endpoints: []EndpointStatus{}, Incidents: []incident.Incident{}, Problems: []string{},
	}
	queues, err := g.Store.Counts(ctx)
	s.addStore(ctx, &status, err)
	counts := map[string]store.Counts{}
	for _, c := range queues {
		sum := counts[c.Queue.Endpoint]
		sum.Add(c)
		counts[c.Queue.Endpoint] = sum
	}
	var names []string
	if query.Endpoint == "" {
		names = s.summarize(ctx, &status, counts)
		s.addEncryption(ctx, &status)
	} else if name, err := s.findEndpoint(ctx, "endpoint", query.Endpoint); err != nil {
		return status, err
	} else {
		names = []string{name}
	}
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		s.addEndpoint(ctx, &status, name, counts[name], query.Reveal)
	}
	return status, nil
}

// addStore notes what is wrong with the store, given the error of reading its counts.
func (s *Server) addStore(ctx context.Context, status *Status, readErr error) {
	from, shown := s.Gateway.Store, &status.Store
	note := func(kind incident.Type, text string) { status.note(kind, "", text, incident.Facts{}) }
	if err := cmp.Or(from.Health(ctx), readErr); err != nil {
		shown.Error, shown.Unreadable = err.Error(), readErr != nil
		note(incident.StoreFailed, "the store has failed, and new deliveries get 503: "+shown.Error)
	}
	if shown.Volatile = from.Volatile(); shown.Volatile != "" {
		note(incident.StoreVolatile, "the store is volatile, so queued deliveries get no 202: "+shown.Volatile)
	}
	var err error
	if shown.Losses, err = from.Losses(ctx); err != nil && shown.Error == "" {
		note(incident.Unreadable, "the store's losses cannot be read: "+err.Error())
	}
	for _, loss := range shown.Losses {
		note(incident.StoreLoss, "the store had a loss at "+loss.At.UTC().Format(time.RFC3339)+": "+loss.Cause)
	}
	if len(shown.Losses) > 0 {
		note(incident.StoreLoss, "have the senders resend what was lost, then run `caddy hookwall acknowledge`")
	}
}

// addEndpoint gives an endpoint its row, and notes what is wrong with it.
func (s *Server) addEndpoint(ctx context.Context, status *Status, name string, counts store.Counts, reveal bool) {
	catalog := s.Gateway.Catalog
	note := func(holds bool, kind incident.Type, text string) {
		if holds {
			status.note(kind, name, text, incident.Facts{Pending: counts.Pending, Dead: counts.Dead, Oldest: counts.Oldest})
		}
	}
	described, err := catalog.Describe(ctx, name)
	note(err != nil, incident.Unreadable, fmt.Sprintf("%s cannot be read: %v", name, err))
	e, live := EndpointStatus{Description: described, Queue: counts}, false
	for i, slot := range e.Slots {
		e.Slots[i].Expired = !slot.Until.IsZero() && !status.Now.Before(slot.Until)
		live = live || !e.Slots[i].Expired
	}
	if e.AwaitsSecret {
		e.Offers, err = s.offers(name, reveal)
		note(err != nil, incident.Unreadable, fmt.Sprintf("the secrets offered to %s cannot be read: %v", name, err))
	}
	note(!e.Configured && counts.Undelivered() > 0, incident.NotConfigured, name+" has undelivered deliveries but is not in the configuration: "+catalog.HowToRestore(name))
	note(e.Configured && counts.Dead > 0, incident.DeadLetter, name+" has dead letters: mend the application, "+
		"then run `caddy hookwall deliveries replay --endpoint "+name+" --state dead`")
	note(e.AwaitsSecret && !live, incident.SecretPending, name+" waits for its secret: register its URL with the sender, "+
		"then put what `caddy hookwall status --reveal` shows "+catalog.WhereSecretGoes(name))
	note(!e.AwaitsSecret && !live && len(e.Slots) > 0, incident.SecretExpired, "every key of "+name+" has expired, so it refuses all deliveries: give it a new one")
	status.Endpoints = append(status.Endpoints, e)
}

func (s *Server) offers(endpoint string, reveal bool) ([]gateway.OfferedSecret, error) {
	offers, err := gateway.OfferedSecrets(s.Gateway.Place.Directory).List(endpoint)
	for i := range offers {
		if !reveal {
			offers[i].Secret = ""
		}
	}
	return offers, err
}
