package admin

import (
	"cmp"
	"context"
	"net/http"
	"strings"
	"time"

	"github.com/caddyhookwall/caddy-hookwall/internal/message"
	"github.com/caddyhookwall/caddy-hookwall/internal/observe"
)

const (
	defaultPage = 100
	maxPage     = 1000
)

// ListRefusals returns recent refusals with their private causes, newest first.
var ListRefusals = Operation[RefusalQuery, Refusals]{http.MethodGet, Prefix + "refusals", http.StatusOK}

// A RefusalQuery picks refusals. A zero field picks all.
type RefusalQuery struct {
	Endpoint string `json:"endpoint,omitempty"`
	Code     string `json:"code,omitempty"`
	Limit    int    `json:"limit,omitempty"`
}

// Refusals are what a RefusalQuery picked.
type Refusals struct {
	Refusals []Refusal `json:"refusals"`
}

// A Refusal is a request that was answered with a problem document.
type Refusal struct {
	At       time.Time `json:"at"`
	Endpoint string    `json:"endpoint"`
	Client   string    `json:"client_ip,omitempty"`
	Status   int       `json:"status"`
	Code     string    `json:"code"`
	Cause    string    `json:"cause"`
	SenderID string    `json:"sender_id,omitempty"`
	Event    string    `json:"event,omitempty"`
	// Observed is set if observe mode let the request through.
	Observed bool `json:"observed,omitempty"`
}

func pageSize(limit int) (int, error) {
	if limit < 0 || limit > maxPage {
		return 0, invalid("limit", "must be from 1 to %d", maxPage)
	}
	return cmp.Or(limit, defaultPage), nil
}

func (s *Server) refusals(ctx context.Context, query RefusalQuery) (Refusals, error) {
	limit, err := pageSize(query.Limit)
	if err != nil {
		return Refusals{}, err
	}
	code := strings.ReplaceAll(strings.TrimSpace(query.Code), "-", "_")
	records, err := s.recent(ctx, query.Endpoint, 0, limit, func(r *observe.Record) bool {
		return r.Code != "" && (r.Result == message.Refused || r.Result == message.Failed) && (code == "" || strings.EqualFold(r.Code, code))
	})
	found := Refusals{[]Refusal{}}
	for _, r := range records {
		found.Refusals = append(found.Refusals, Refusal{
			At: r.At, Endpoint: r.Endpoint, Client: r.Client, Status: r.Status, Code: r.Code, Cause: r.Cause,
			SenderID: r.SenderID, Event: r.Event, Observed: r.Observed,
		})
	}
	return found, err
}
