package pipeline

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"net/http"
	"time"

	"github.com/caddyhookwall/caddy-hookwall/internal/sender"
	"github.com/caddyhookwall/caddy-hookwall/schemes"
)

// An Endpoint guards one webhook route, and is safe for concurrent use.
type Endpoint struct {
	config       Config // with the defaults filled in, but for those that depend on the request
	habits       schemes.Habits
	keyring      *schemes.Keyring
	strictGuard  bool
	contentTypes globs
	events       globs
	digestFor    time.Duration
	// hasDefaultBudget says that no rate limit was written.
	hasDefaultBudget bool
}

// New prepares an endpoint. It starts nothing and touches no store.
func New(c Config) (*Endpoint, error) {
	habits, keys := schemes.HabitsOf(c.Scheme), c.Keys
	if c.Pending && !habits.OffersSecret {
		return nil, fmt.Errorf("`secret pending` is for senders whose handshake brings the secret, "+
			"and that of %s does not: give the real secret", c.SchemeName)
	}
	if c.Pending && len(keys) == 0 {
		// Handshakes are answered through a key. This one never verifies anything.
		keys = []schemes.Key{{Secret: rand.Text()}}
	}
	keyring, err := schemes.NewKeyring(c.Scheme, keys, c.Tolerance)
	if err != nil {
		return nil, fmt.Errorf("scheme %s: %w", c.SchemeName, err)
	}
	if c.Resign != nil && !keyring.SignsBody() {
		return nil, fmt.Errorf("resign would vouch for a body that %s does not sign: remove it", c.SchemeName)
	}
	e := &Endpoint{
		habits:           habits,
		keyring:          keyring,
		strictGuard:      *cmp.Or(c.StrictGuard, &habits.Guessable),
		contentTypes:     newGlobs(firstList(c.ContentTypes, habits.ContentTypes, []string{"application/json", "*+json"})),
		hasDefaultBudget: c.RateLimit == 0,
		events:           newGlobs(c.Events),
		digestFor:        cmp.Or(c.Dedupe, habits.DigestFor, defaultDedupe),
	}
	c.AnyPayload = cmp.Or(c.AnyPayload, &habits.AnyPayload)
	c.Methods = firstList(c.Methods, habits.Methods, []string{http.MethodPost})
	c.MaxBody = cmp.Or(c.MaxBody, habits.MaxBody, sender.DefaultMaxBody)
	c.BodyMemory = cmp.Or(c.BodyMemory, defaultBodyMemory)
	c.RateLimit = cmp.Or(c.RateLimit, when(habits.NoBudget || c.Queue != nil, Off), defaultRateLimit)
	c.RejectionLimit = cmp.Or(c.RejectionLimit, defaultRejectionLimit)
	c.Dedupe = cmp.Or(c.Dedupe, defaultDedupe)
	c.OnChangedBody = cmp.Or(c.OnChangedBody, when(habits.ReusesIDs, asNew), when(habits.RetriesDiffer, asDuplicate), refuseAsConflict)
	c.BackendTimeout = cmp.Or(c.BackendTimeout, defaultBackendTimeout)
	if c.VerifyOnly {
		c.RateLimit, c.RejectionLimit, c.Dedupe = Off, Off, Off
	}
	if c.Now == nil {
		c.Now = time.Now
	}
	e.config = c
	return e, nil
}

// Name returns Config.Name.
func (e *Endpoint) Name() string { return e.config.Name }

// Slots yields the name of each key, and its expiry or zero.
func (e *Endpoint) Slots(yield func(name string, until time.Time) bool) {
	for _, key := range e.config.Keys {
		if !yield(key.Slot, key.Until) {
			return
		}
	}
}

// when returns value if the habit holds, and otherwise the zero that cmp.Or skips.
func when[T comparable](habit bool, value T) (zero T) {
	if habit {
		return value
	}
	return zero
}

func firstList(lists ...[]string) []string {
	for _, list := range lists {
		if len(list) > 0 {
			return list
		}
	}
	return nil
}
