package admin

import (
	"context"
	"net/http"

	"github.com/caddyhookwall/caddy-hookwall/internal/gateway"
)

// TestNotify posts a test notification to each receiver of notify, and says how each has answered.
var TestNotify = Operation[struct{}, NotifyTested]{http.MethodPost, Prefix + "notify/test", http.StatusOK}

// NotifyTested has the receivers in the order of the configuration, and none if that has no notify.
type NotifyTested struct {
	Receivers []gateway.TestedReceiver `json:"receivers"`
}

func (s *Server) testNotify(ctx context.Context, _ struct{}) (NotifyTested, error) {
	return NotifyTested{s.Gateway.TestNotify(ctx)}, nil
}
