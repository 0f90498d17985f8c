package admin

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/caddyhookwall/caddy-hookwall/internal/endpoints"
	"github.com/caddyhookwall/caddy-hookwall/internal/gateway"
	"github.com/caddyhookwall/caddy-hookwall/internal/suggest"
)

// findEndpoint returns the exact name of an endpoint that is configured or
// managed, or that has left deliveries or a pause behind. For an owner's token only that owner's exist.
func (s *Server) findEndpoint(ctx context.Context, field, given string) (string, error) {
	if given = strings.TrimSpace(given); given == "" {
		return "", invalid(field, "must name an endpoint")
	}
	catalog, id := s.Gateway.Catalog, endpoints.ParseID(given)
	if s.grant.Owner != "" {
		if own, err := s.reaches(ctx, id); own || err != nil {
			return id, err
		}
		return "", notFound(field, "no managed endpoint has this id: `caddy hookwall endpoints list` shows the ids, which start with ep_")
	}
	for _, name := range [...]string{given, id} {
		if _, err := catalog.Find(ctx, name); !errors.Is(err, gateway.ErrNoEndpoint) {
			return name, err
		}
	}
	queues, err := s.Gateway.Store.Counts(ctx)
	if err != nil {
		return "", err
	}
	var names []string
	for e := range catalog.Listed() {
		names = append(names, e.Name)
	}
	for _, c := range queues {
		// One id is as near to a misspelling as the next.
		if name := c.Queue.Endpoint; !catalog.IsManaged(name) || name == id {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	names = slices.Compact(names)
	alike := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !strings.EqualFold(name, given) })
	if slices.Contains(alike, given) {
		return given, nil
	} else if len(alike) == 1 {
		return alike[0], nil
	} else if s.isManagedDirective(given) {
		return "", invalid(field, "%s stands for many managed endpoints: give the id of one", given)
	} else if id != "" {
		return "", notFound(field, "no managed endpoint has the id %s: `caddy hookwall endpoints list` shows them", id)
	} else if nearest := suggest.Nearest(given, names); nearest != "" {
		return "", notFound(field, "no endpoint is named %.128q: did you mean %s?", given, nearest)
	}
	return "", notFound(field, "no endpoint is named %.128q: `caddy hookwall status` lists them", given)
}

func (s *Server) isManagedDirective(name string) bool {
	return slices.ContainsFunc(s.Gateway.Catalog.Handlers(), func(h gateway.Handler) bool { return strings.EqualFold(h.Directive, name) })
}

// isConfigured reports whether an endpoint's deliveries have anywhere to go.
func (s *Server) isConfigured(ctx context.Context, name string) (bool, error) {
	e, err := s.Gateway.Catalog.Find(ctx, name)
	if errors.Is(err, gateway.ErrNoEndpoint) {
		return false, nil
	}
	return err == nil && e.Configured(), err
}
