package admin

import (
	"context"
	"net/http"

	"github.com/caddyhookwall/caddy-hookwall/internal/gateway"
)

// Check has the server take an unsigned POST through its routes, to each endpoint's own URL.
var Check = Operation[struct{}, CheckResult]{http.MethodPost, Prefix + "check", http.StatusOK}

// A CheckResult has an entry for each URL.
type CheckResult struct {
	Checks []gateway.Checked `json:"checks"`
}

func (s *Server) check(ctx context.Context, _ struct{}) (CheckResult, error) {
	return CheckResult{s.Gateway.Check(ctx)}, nil
}
