package admin

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"time"
)

// RetryRefusals checks one batch of kept refused requests again, oldest first, and queues those that pass.
// The caller repeats the request with After until there is no Next.
var RetryRefusals = Operation[RetryRequest, Retried]{http.MethodPost, Prefix + "refusals/retry", http.StatusOK}

// A RetryRequest picks kept requests. A zero field picks all.
type RetryRequest struct {
	// Endpoint may also name a directive, for all that it manages.
	Endpoint Term      `json:"endpoint,omitempty"`
	Since    time.Time `json:"since,omitzero"`
	// ID is one kept request's ULID. It is a 404 if that is kept no longer.
	ID    Term   `json:"id,omitempty"`
	After string `json:"after,omitempty"`
}

// Retried is what became of one batch. All but the Refused are kept no longer.
type Retried struct {
	Queued     int `json:"queued"`
	Duplicates int `json:"duplicates"`
	// Ignored counts the handshakes too.
	Ignored int            `json:"ignored"`
	Refused []StillRefused `json:"refused"`
	// Delivery is the ULID of the delivery that RetryRequest.ID has become.
	Delivery string `json:"delivery,omitempty"`
	Next     string `json:"next,omitempty"`
}

// StillRefused counts an endpoint's requests that failed with one code. Cause is that of the latest.
type StillRefused struct {
	Endpoint string `json:"endpoint"`
	Code     string `json:"code"`
	Count    int    `json:"count"`
	Cause    string `json:"cause"`
}

// Add counts a later batch in, and takes its Next.
func (r *Retried) Add(later Retried) {
	r.Queued, r.Duplicates, r.Ignored = r.Queued+later.Queued, r.Duplicates+later.Duplicates, r.Ignored+later.Ignored
	r.Delivery, r.Next = later.Delivery, later.Next
	for _, more := range later.Refused {
		i := slices.IndexFunc(r.Refused, func(known StillRefused) bool { return known.Endpoint == more.Endpoint && known.Code == more.Code })
		if i < 0 {
			r.Refused = append(r.Refused, more)
		} else {
			r.Refused[i].Count, r.Refused[i].Cause = r.Refused[i].Count+more.Count, more.Cause
		}
	}
}

func (s *Server) retryRefusals(context.Context, RetryRequest) (Retried, error) {
	return Retried{}, errors.ErrUnsupported
}
