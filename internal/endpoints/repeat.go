package endpoints

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/caddyhookwall/caddy-hookwall/internal/store"
)

const (
	// repeatFor is how long a repeat is shown a generated secret again.
	repeatFor = 24 * time.Hour
	// maxRequests is how many idempotency keys an endpoint remembers.
	maxRequests = 16
)

// The refusals of a request whose idempotency key is known. Neither changes anything.
var (
	ErrKeyReused   = errors.New("was used for a different request: repeat that one exactly, or use a new key")
	ErrAlreadyDone = errors.New("this request has gone through before")
)

// A request is a creation or rotation with an idempotency key. It is stored in the
// same write as its change, so every instance knows both or neither.
type request struct {
	Key string `cbor:"1,keyasint"`
	// Digest is of all its fields.
	Digest [sha256.Size]byte `cbor:"2,keyasint"`
	// Made is the Since of the slot that it filled: a URL key's if OfURL, and else a secret's.
	Made  time.Time `cbor:"3,keyasint"`
	OfURL bool      `cbor:"4,keyasint,omitempty"`
	// Generated says that its answer held that secret.
	Generated bool `cbor:"5,keyasint,omitempty"`
}

// newRequest returns nil for an empty key.
func newRequest[T Creation | Rotation](key string, fields T) (*request, error) {
	if key == "" {
		return nil, nil
	}
	var m mistakes
	m.label("idempotency_key", &key, &key)
	m.noteIf(key == "", "idempotency_key", "is blank")
	encoded, err := json.Marshal(fields)
	return &request{Key: key, Digest: sha256.Sum256(encoded)}, cmp.Or(m.first, err)
}

// slots returns those of the kind that the request has filled.
func (r *request) slots(e *Endpoint) []Slot {
	if r.OfURL {
		return e.URLKeys
	}
	return e.Secrets
}

// remember notes a request, which may be nil, once it has changed e.
func (c *Credentials) remember(r *request, e *Endpoint, ofURL, generated bool) {
	if r != nil {
		r.OfURL, r.Generated = ofURL, generated
		r.Made = r.slots(e)[0].Since
		c.Requests = append(c.Requests[max(0, len(c.Requests)+1-maxRequests):], *r)
	}
}

// doneBefore returns a Repeated view if a request has changed e already, and the zero View if it is new.
func (m *Manager) doneBefore(ctx context.Context, e *Endpoint, c *Credentials, asked *request) (View, error) {
	i := slices.IndexFunc(c.Requests, func(r request) bool { return asked != nil && r.Key == asked.Key })
	if i < 0 {
		return View{}, nil
	}
	first, secret := c.Requests[i], ""
	switch {
	case first.Digest != asked.Digest:
		return View{}, ErrKeyReused
	case e.State() == Deleted || !first.slots(e)[0].Since.Equal(first.Made):
		return View{}, changedSince(e)
	case first.Generated && m.now().Sub(first.Made) > repeatFor:
		return View{}, fmt.Errorf("%w, for %s, and its secret is shown for only a day: rotate that if it is lost", ErrAlreadyDone, e.ID)
	case first.Generated:
		secret = c.Keys[0][0].Secret
	}
	v := m.view(ctx, e, secret)
	v.Repeated = true
	return v, nil
}

func changedSince(e *Endpoint) error {
	return fmt.Errorf("%w, and %s has been changed since: look at it before you go on", ErrAlreadyDone, e.ID)
}

// createdBefore answers a creation whose key has made an endpoint already, or returns ErrNotFound.
func (m *Manager) createdBefore(ctx context.Context, wanted *Endpoint, asked *request) (View, error) {
	e, err := read(ctx, m.store, store.EndpointQuery{Key: wanted.CreatedBy})
	if err != nil {
		return View{}, err
	} else if e.Owner != wanted.Owner {
		return View{}, fmt.Errorf("%w, and its endpoint has been given to another owner", ErrAlreadyDone)
	}
	c, _, err := m.Vault.Open(ctx, e)
	if err != nil {
		return View{}, err
	}
	v, err := m.doneBefore(ctx, e, c, asked)
	if err == nil && !v.Repeated {
		err = changedSince(e) // so often that the creation is forgotten
	}
	return v, err
}
