package admin

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/caddyhookwall/caddy-hookwall/internal/endpoints"
	"github.com/caddyhookwall/caddy-hookwall/internal/store"
)

const (
	// surveyFor bounds a survey's age, even if no change is heard of.
	surveyFor = time.Minute
	// Past maxResurveyed endpoints a survey is too slow to repeat after each change.
	maxResurveyed = 10_000
	// maxManagedRows keeps a status short, however many endpoints there are.
	maxManagedRows = 20
)

// ManagedStatus sums up the managed endpoints.
type ManagedStatus struct {
	endpoints.Survey
	// Queue is the sum of their queues, and is paused if any is.
	Queue store.Counts `json:"queue"`
	// Unlisted counts those that have undelivered deliveries or are paused, and are left out of Status.Endpoints.
	Unlisted int `json:"unlisted"`
}

// A SurveyCache spares a polled status from reading every endpoint. Each
// configuration has its own, and the zero value is ready.
type SurveyCache struct {
	mu       sync.Mutex
	survey   endpoints.Survey
	revision endpoints.Revision
	expires  time.Time
}

func (c *SurveyCache) get(ctx context.Context, m *endpoints.Manager) (endpoints.Survey, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	// Read first, so that a change during the survey makes it stale.
	revision, err := m.Revision(ctx)
	if err != nil {
		return endpoints.Survey{}, err
	} else if c.serves(time.Now(), revision == c.revision) {
		return c.survey, nil
	}
	survey, err := m.Survey(ctx)
	if err == nil {
		c.survey, c.revision, c.expires = survey, revision, time.Now().Add(surveyFor)
	}
	return survey, err
}

func (c *SurveyCache) serves(now time.Time, unchanged bool) bool {
	return now.Before(c.expires) && (unchanged || c.survey.Enabled+c.survey.Disabled+c.survey.Deleted > maxResurveyed)
}

// summarize sums up the managed endpoints, and returns the names that get a
// row: all others, and those of the managed ones that most need a look.
func (s *Server) summarize(ctx context.Context, status *Status, counts map[string]store.Counts) (listed []string) {
	for e := range s.Gateway.Catalog.Listed() {
		listed = append(listed, e.Name)
	}
	var all ManagedStatus
	var busy []string
	for name, c := range counts {
		if !s.Gateway.Catalog.IsManaged(name) {
			listed = append(listed, name)
			continue
		}
		all.Queue.Add(c)
		if c.Undelivered() > 0 || c.Paused {
			busy = append(busy, name)
		}
	}
	slices.SortFunc(busy, func(x, y string) int {
		a, b := counts[x], counts[y]
		return cmp.Or(cmp.Compare(b.Dead, a.Dead), cmp.Or(a.Oldest, status.Now).Compare(cmp.Or(b.Oldest, status.Now)), cmp.Compare(x, y))
	})
	all.Unlisted = max(0, len(busy)-maxManagedRows)
	var err error
	if all.Survey, err = s.Surveys.get(ctx, s.Gateway.Catalog.Manager()); err != nil && status.Store.Error == "" {
		status.Problems = append(status.Problems, "the managed endpoints cannot be read: "+err.Error())
	} else if len(all.Troubled) > 0 {
		status.Problems = append(status.Problems, fmt.Sprintf("%d of the managed endpoints cannot take deliveries, such as %s: %s",
			all.Unavailable, all.Troubled[0].ID, all.Troubled[0].Problem))
	}
	if all.Enabled+all.Disabled+all.Deleted+len(busy) > 0 {
		status.Managed = &all
	}
	// Until a handshake has come, it is the customer's turn and not the operator's.
	for _, id := range all.Awaiting {
		if offers, err := s.offers(id, false); err != nil || len(offers) > 0 {
			listed = append(listed, id)
		}
	}
	return append(listed, busy[:len(busy)-all.Unlisted]...)
}
