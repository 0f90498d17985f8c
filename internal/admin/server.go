package admin

import (
	"context"
	"io"

	"github.com/caddyhookwall/caddy-hookwall/dedupe"
	"github.com/caddyhookwall/caddy-hookwall/internal/activity"
	"github.com/caddyhookwall/caddy-hookwall/internal/endpoints"
	"github.com/caddyhookwall/caddy-hookwall/internal/queue"
)

// A Server is a running Hookwall, as the API sees it.
type Server struct {
	Config   Config
	Store    Store
	Queue    *queue.Queue
	Activity *activity.Log
	Managed  *endpoints.Manager
	Surveys  *SurveyCache
	Test     Tester
	Check    Checker
}

// Config is the configuration in force.
type Config interface {
	// Endpoints describes the endpoints, apart from their queues and offers.
	Endpoints() []EndpointStatus
	// Offers returns the secrets that handshakes brought, newest first.
	Offers(endpoint string) ([]Offer, error)
	// Handlers describes those of the managed endpoints, by name.
	Handlers() map[string]Handler
}

// A Handler is where managed endpoints deliver.
type Handler struct {
	// Directive is the name that stands for all of its directive's endpoints.
	Directive string
	Queued    bool
}

// Store is what the API needs of a store, beside the queue.
type Store interface {
	Status(context.Context) StoreStatus
	// Forget ends the id and the body guard of each receipt that has this id,
	// and returns how many there were. Nonces and tokens stay.
	Forget(ctx context.Context, id dedupe.Key) (receipts int, err error)
}

// A Snapshotter is a Store that can be backed up through the API.
type Snapshotter interface {
	// Snapshot writes the store as it is at one moment, to what begin returns.
	Snapshot(ctx context.Context, begin func(size int64) io.Writer) error
}
