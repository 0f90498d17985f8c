package pipeline

import (
	"net/http"
	"net/netip"

	"github.com/caddyhookwall/caddy-hookwall/internal/queue"
)

// A Call is one request's place in the server.
type Call struct {
	// State is nil if the store could not be opened.
	State  *State
	Client netip.Addr
	// Target is the request target as it arrived, before any rewrite.
	Target string
	// Below is the part of the path below the guarded one, in a normal spelling
	// such as "eu/orders". It is empty for the guarded path itself, and without one.
	Below string
	// Disguised marks a spelling of a guarded path that an application might
	// route elsewhere than the server does. It is refused.
	Disguised bool
	// Credential is a part of the URL that is a secret, and is neither stored nor reported.
	Credential string
	// Queue takes the deliveries of an endpoint that has Config.Queue.
	Queue *queue.Queue
	// Next is the application.
	Next func(http.ResponseWriter, *http.Request) error
	// Outcome is filled in as the request goes, so that Next can read its facts
	// and a deferred function can report it even after a panic.
	Outcome Outcome
}
