package admin

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/caddyhookwall/caddy-hookwall/internal/message"
	"github.com/caddyhookwall/caddy-hookwall/internal/observe"
	"github.com/caddyhookwall/caddy-hookwall/internal/sender"
)

// The operations that read this instance's memory of recent requests.
var (
	ListActivity = Operation[ActivityQuery, Activity]{http.MethodGet, Prefix + "activity", http.StatusOK}
	GetTraffic   = Operation[struct{}, Traffic]{http.MethodGet, Prefix + "traffic", http.StatusOK}
)

// accepted is the outcome that stands for delivered and queued.
const accepted = "accepted"

// Outcomes are the values of ActivityQuery.Outcome.
var Outcomes = []string{
	accepted, string(message.Delivered), string(message.Queued), string(message.Duplicate), string(message.Ignored),
	string(message.Failed), string(message.Refused), string(message.Handshake),
}

// An ActivityQuery asks for one page of requests, newest first. A zero field picks all.
type ActivityQuery struct {
	Endpoint string `json:"endpoint,omitempty"`
	Outcome  string `json:"outcome,omitempty"`
	// Search is a part of the sender's id, the event, the outcome, the code, the
	// delivery's ULID or the client's address, in any letter case.
	Search string `json:"search,omitempty"`
	Limit  int    `json:"limit,omitempty"`
	After  string `json:"after,omitempty"`
}

// Activity is one page. Unless it is the last, Next is the After of the next.
type Activity struct {
	Requests []*observe.Record `json:"requests"`
	Next     string            `json:"next,omitempty"`
}

// Traffic counts the requests of the last hour and day.
type Traffic struct {
	Endpoints []observe.Traffic `json:"endpoints"`
}

func (s *Server) traffic(context.Context, struct{}) (Traffic, error) {
	return Traffic{append([]observe.Traffic{}, s.Gateway.Activity.Traffic(time.Now())...)}, nil
}

func (s *Server) listActivity(ctx context.Context, query ActivityQuery) (Activity, error) {
	page := Activity{Requests: []*observe.Record{}}
	limit, err := pageSize(query.Limit)
	if err != nil {
		return page, err
	}
	outcome := strings.ToLower(strings.TrimSpace(query.Outcome))
	if outcome != "" && !slices.Contains(Outcomes, outcome) {
		return page, invalid("outcome", "must be one of %s", strings.Join(Outcomes, ", "))
	}
	var before uint64
	if query.After != "" {
		if before, err = strconv.ParseUint(strings.TrimSpace(query.After), 10, 64); err != nil {
			return page, badCursor()
		}
	}
	search := strings.Trim(strings.TrimSpace(query.Search), `"`)
	// An id that a header cannot carry is known by its digest.
	part, digest := strings.ToLower(search), sender.HeaderSafe(search)
	records, err := s.recent(ctx, query.Endpoint, before, limit+1, func(r *observe.Record) bool {
		return (outcome == "" || hasOutcome(r, outcome)) && (search == "" || r.SenderID == digest || mentions(r, part))
	})
	if len(records) > limit {
		records, page.Next = records[:limit], strconv.FormatUint(records[limit-1].Number, 10)
	}
	page.Requests = append(page.Requests, records...)
	return page, err
}

// recent returns the wanted records of an endpoint, or of all if none is named.
func (s *Server) recent(ctx context.Context, endpoint string, before uint64, limit int, wanted func(*observe.Record) bool) (_ []*observe.Record, err error) {
	endpoint = strings.TrimSpace(endpoint)
	records := s.Gateway.Activity.Recent(before, limit, func(r *observe.Record) bool {
		return (endpoint == "" || strings.EqualFold(r.Endpoint, endpoint) || strings.EqualFold(r.Directive, endpoint)) && wanted(r)
	})
	// A misspelt name must not pass for an endpoint without requests.
	if len(records) == 0 && endpoint != "" && !s.isManagedDirective(endpoint) {
		_, err = s.findEndpoint(ctx, "endpoint", endpoint)
	}
	return records, err
}

func hasOutcome(r *observe.Record, outcome string) bool {
	return outcome == string(r.Result) || outcome == accepted && (r.Result == message.Delivered || r.Result == message.Queued)
}

// mentions reports whether a record matches a search, which is in lower case.
func mentions(r *observe.Record, part string) bool {
	return hasOutcome(r, part) || slices.ContainsFunc([]string{r.SenderID, r.Event, r.Code, r.Delivery, r.Client}, func(text string) bool {
		return strings.Contains(strings.ToLower(text), part)
	})
}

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
