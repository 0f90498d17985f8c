package admin

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/oklog/ulid/v2"

	"github.com/caddyhookwall/caddy-hookwall/internal/sender"
	"github.com/caddyhookwall/caddy-hookwall/internal/store"
)

// A Filter picks deliveries. A zero field picks all.
type Filter struct {
	Endpoint Term `json:"endpoint,omitempty"`
	// State is pending, delivered, dead, failed, or undelivered for all but delivered.
	State Term `json:"state,omitempty"`
	Event Term `json:"event,omitempty"`
	// SenderID is the sender's id, or the delivery's own ULID.
	SenderID Term `json:"sender_id,omitempty"`
	// Since and Until bound the time of acceptance. Until is exclusive.
	Since time.Time `json:"since,omitzero"`
	Until time.Time `json:"until,omitzero"`
}

// A Term is a filter's text. In a body it cannot be blank or null, since a
// script's unset variable would then widen a drop.
type Term string

// UnmarshalJSON implements json.Unmarshaler.
func (t *Term) UnmarshalJSON(raw []byte) error {
	err := json.Unmarshal(raw, (*string)(t))
	if err == nil && t.trimmed() == "" {
		return errors.New("it is blank")
	}
	return err
}

func (t Term) trimmed() string { return strings.TrimSpace(string(t)) }

func (s *Server) queueFilter(ctx context.Context, f Filter) (picked store.Filter, err error) {
	picked = store.Filter{
		Event: sender.HeaderSafe(f.Event.trimmed()), SenderID: sender.HeaderSafe(f.SenderID.trimmed()), Since: f.Since, Until: f.Until,
	}
	switch state := store.State(strings.ToLower(f.State.trimmed())); state {
	case "", store.Pending, store.Delivered, store.Dead, store.Failed:
		picked.State = state
	case "undelivered":
		picked.Undelivered = true
	default:
		return picked, invalid("state", "must be pending, delivered, dead, failed or undelivered")
	}
	if !f.Until.IsZero() && !f.Since.Before(f.Until) {
		return picked, invalid("until", "must be later than since")
	}
	if f.Endpoint != "" {
		picked.Endpoint, err = s.findEndpoint(ctx, "endpoint", string(f.Endpoint))
	}
	return picked, err
}

// maxPerMillisecond is more deliveries than a store takes in that time.
const maxPerMillisecond = 10_000

// listJobs is the store's List, where SenderID may also be a delivery's own ULID.
func (s *Server) listJobs(ctx context.Context, filter store.Filter, limit int) ([]store.Job, error) {
	if id, err := ulid.ParseStrict(filter.SenderID); err == nil {
		own := filter
		own.SenderID, own.Since, own.Until = "", id.Timestamp(), id.Timestamp().Add(time.Millisecond)
		jobs, err := s.listReached(ctx, own, maxPerMillisecond)
		jobs = slices.DeleteFunc(jobs, func(job store.Job) bool { return job.ID.Message != id || !filter.Matches(&job) })
		if err != nil || len(jobs) > 0 {
			return jobs, err
		}
	}
	return s.listReached(ctx, filter, limit)
}

// listReached is the store's List, of the endpoints that the grant reaches. The filter's has passed findEndpoint.
func (s *Server) listReached(ctx context.Context, filter store.Filter, limit int) (jobs []store.Job, err error) {
	if s.grant.Owner == "" || filter.Endpoint != "" {
		return s.Gateway.Store.List(ctx, filter, limit)
	}
	ids, err := s.manager().IDs(ctx)
	if err != nil {
		return nil, err
	}
	for _, filter.Endpoint = range ids {
		more, err := s.Gateway.Store.List(ctx, filter, limit)
		if err != nil {
			return nil, err
		}
		jobs = append(jobs, more...)
		slices.SortFunc(jobs, func(a, b store.Job) int { return a.ID.Compare(b.ID) })
		if filter.NewestFirst {
			slices.Reverse(jobs)
		}
		jobs = jobs[:min(len(jobs), limit)]
	}
	return jobs, nil
}

func parseID(field, text string) (id store.JobID, err error) {
	if id.Message, err = ulid.ParseStrict(strings.TrimSpace(text)); err != nil {
		return id, invalid(field, "%.40q is not a delivery's ULID: for the sender's own id there is a filter", text)
	}
	return id, nil
}
