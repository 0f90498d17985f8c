package admin

import (
	"context"
	"net/http"

	"github.com/caddyhookwall/caddy-hookwall/internal/gateway"
)

// ListHandlers returns what a managed endpoint can deliver to.
var ListHandlers = Operation[struct{}, Handlers]{http.MethodGet, Prefix + "handlers", http.StatusOK}

// Handlers are those of every hookwall_managed, by name.
type Handlers struct {
	Handlers []gateway.Handler `json:"handlers"`
}

func (s *Server) listHandlers(context.Context, struct{}) (Handlers, error) {
	return Handlers{s.Gateway.Catalog.Handlers()}, nil
}
