package admin

import (
	"context"
	"net/http"
	"time"

	"github.com/caddyhookwall/caddy-hookwall/internal/store"
)

// Acknowledge clears the store's losses, and returns those that it has cleared.
var Acknowledge = Operation[AcknowledgeRequest, Acknowledged]{http.MethodPost, Prefix + "acknowledge", http.StatusOK}

// An AcknowledgeRequest without UpTo clears all.
type AcknowledgeRequest struct {
	// UpTo is the time of the last loss that the operator has seen. Later ones stay.
	UpTo time.Time `json:"up_to,omitzero"`
}

// Acknowledged are the losses that were cleared, oldest first.
type Acknowledged struct {
	Losses []store.Loss `json:"losses"`
}

func (s *Server) acknowledge(ctx context.Context, request AcknowledgeRequest) (Acknowledged, error) {
	losses, err := s.Gateway.Store.Losses(ctx)
	cleared := Acknowledged{Losses: []store.Loss{}}
	var latest time.Time
	for _, loss := range losses {
		if request.UpTo.IsZero() || !loss.At.After(request.UpTo) {
			cleared.Losses = append(cleared.Losses, loss)
			if loss.At.After(latest) {
				latest = loss.At
			}
		}
	}
	if err != nil || len(cleared.Losses) == 0 {
		return cleared, err
	}
	// Not the present time, which would clear a loss that was noted since they were read.
	return cleared, s.Gateway.Store.Acknowledge(ctx, latest)
}
