package admin

import (
	"context"
	"net/http"

	"github.com/caddyhookwall/caddy-hookwall/internal/store"
)

// Pause stops an endpoint's attempts, and Resume starts them again. It accepts deliveries all the while.
var (
	Pause  = Operation[PauseRequest, Paused]{http.MethodPost, Prefix + "pause", http.StatusOK}
	Resume = Operation[PauseRequest, Paused]{http.MethodPost, Prefix + "resume", http.StatusOK}
)

// A PauseRequest names the endpoint to pause or resume.
type PauseRequest struct {
	Endpoint string `json:"endpoint"`
}

// Paused is an endpoint's state after Pause or Resume.
type Paused struct {
	Endpoint string `json:"endpoint"`
	Paused   bool   `json:"paused"`
}

func (s *Server) pause(ctx context.Context, request PauseRequest) (Paused, error) {
	endpoint, err := s.findEndpoint(ctx, "endpoint", request.Endpoint)
	if err != nil {
		return Paused{}, err
	}
	e, err := s.Gateway.Catalog.Describe(ctx, endpoint)
	if err != nil {
		return Paused{}, err
	}
	// An operator who took an inline endpoint for paused would stop the application.
	if e.Configured && !e.Queued {
		left, err := s.Gateway.Store.List(ctx, store.Filter{Endpoint: endpoint, State: store.Pending}, 1)
		if err != nil {
			return Paused{}, err
		} else if len(left) == 0 {
			return Paused{}, invalid("endpoint", "%s delivers inline, which cannot be paused: add `queue` to it first", endpoint)
		}
	}
	return Paused{endpoint, true}, s.Gateway.Workers.SetPaused(ctx, store.Queue{Endpoint: endpoint}, true)
}

func (s *Server) resume(ctx context.Context, request PauseRequest) (Paused, error) {
	endpoint, err := s.findEndpoint(ctx, "endpoint", request.Endpoint)
	if err != nil {
		return Paused{}, err
	}
	return Paused{endpoint, false}, s.Gateway.Workers.SetPaused(ctx, store.Queue{Endpoint: endpoint}, false)
}
