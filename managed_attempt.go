package hookwall

import (
	"context"
	"errors"

	"github.com/caddyhookwall/caddy-hookwall/internal/endpoints"
	"github.com/caddyhookwall/caddy-hookwall/internal/queue"
	"github.com/caddyhookwall/caddy-hookwall/pipeline"
)

// managedTarget returns nil if the endpoint, its handler or its scheme is gone.
// Disabling or deleting it holds back nothing that has been acknowledged.
func (a *App) managedTarget(registry *endpoints.Registry, id string) *queue.Target {
	entry, err := registry.ByID(context.Background(), id)
	if err == nil {
		if handler := a.handlers[entry.Handler]; handler != nil && handler.directive.schemeName(entry.Scheme) != "" {
			return &handler.target
		}
	} else if !errors.Is(err, endpoints.ErrNotFound) {
		// Without a target the deliveries would lie until the next reload. Each attempt looks again.
		for _, handler := range a.handlers {
			return &handler.target
		}
	}
	return nil
}

// sendManaged implements queue.Target.Send.
func (a *App) sendManaged(ctx context.Context, d *queue.Delivery, stored *queue.Request, answer *queue.Answer) error {
	running, err := holdRuntime(&a.place)
	if err != nil {
		return err
	}
	defer running.release()
	entry, handler, built, err := a.managedByID(ctx, running.endpoints, d.Endpoint)
	if err != nil {
		return err
	}
	m := handler.directive
	if !pipeline.RestoreCredential(stored, built.URLKey) {
		move(stored, m.prefix+built.URLKey)
	}
	if err := redirect(stored, d.URL); err != nil {
		return err
	}
	stored.Slot = entry.SlotNow(stored.Slot, d.Accepted())
	answer.Hide(built.URLKey)
	return sendAttempt(ctx, m.server, &m.directive, built.Endpoint, handler.routes, d, stored, answer)
}
