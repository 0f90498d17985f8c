package pipeline

import (
	"net/netip"
	"time"

	"github.com/caddyhookwall/caddy-hookwall/internal/queue"
	"github.com/caddyhookwall/caddy-hookwall/schemes"
)

// Off switches off a limit or a duration of a Config.
const Off = -1

const (
	defaultRateLimit      = 600
	defaultRejectionLimit = 60
	defaultDedupe         = 7 * 24 * time.Hour
	defaultBackendTimeout = time.Minute
	defaultBodyMemory     = 256 << 20
)

// Config describes an endpoint. A zero field takes the sender's habit, or else
// Hookwall's default. docs/configuration.md explains each option.
type Config struct {
	// Name keys the endpoint's receipts and limits.
	Name       string
	SchemeName string
	Scheme     schemes.Scheme
	Keys       []schemes.Key
	// Pending lets the endpoint wait for a secret that a handshake will offer.
	Pending bool
	// Group, Owner and Handler describe a managed endpoint; see Outcome.
	Group, Owner, Handler string
	// Peers lists the endpoints that may have signed a request, with keys that are not bound to this one.
	Peers     func(*schemes.Request) []*Endpoint
	PublicURL string
	Tolerance time.Duration

	// Methods are in upper case. ContentTypes and Events may hold * and ?.
	Methods        []string
	AllowFrom      []netip.Prefix
	MaxBody        int64
	BodyMemory     int64
	ContentTypes   []string
	RateLimit      int
	RejectionLimit int
	// StrictGuard, unless nil, says whether a closed guard refuses before it looks.
	StrictGuard *bool
	// AnyPayload, unless nil, says whether a signed body that does not parse passes.
	AnyPayload *bool
	Events     []string

	IDFrom              IDSource
	NoIdempotencyHeader bool
	Dedupe              time.Duration
	DuplicatesByPath    bool
	OnDuplicate         Policy
	OnChangedBody       Policy
	OnStoreFailure      Policy
	BodyGuard           time.Duration

	BackendTimeout time.Duration
	Observe        bool
	VerifyOnly     bool
	// Resign, if set, signs each delivery afresh for the application.
	Resign     *schemes.Keyring
	Sanitizers []Sanitizer
	// Queue, if set, has deliveries stored and acknowledged before the application gets them.
	Queue *queue.Policy

	// Now is the clock.
	Now func() time.Time
}

// An IDSource says where a delivery's id is. One field at most is set. Several
// paths or fields make one id together.
type IDSource struct {
	Header string
	JSON   [][]string
	Form   []string
	Body   bool
}

// A Policy is the value of OnDuplicate, OnChangedBody or OnStoreFailure, as the configuration spells it.
type Policy string

// The first three are for OnDuplicate, and the last three for OnChangedBody.
// OnStoreFailure refuses unless it is asNew.
const (
	acceptDuplicate  Policy = "accept"
	replayFirst      Policy = "replay"
	refuseAsConflict Policy = "conflict"
	asDuplicate      Policy = "duplicate"
	asNew            Policy = "deliver"
)
