package endpoints

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"time"

	"github.com/caddyhookwall/caddy-hookwall/internal/store"
	"github.com/caddyhookwall/caddy-hookwall/schemes"
)

// ErrDeleted refuses a change to an endpoint that must be restored first.
var ErrDeleted = errors.New("the endpoint is deleted: restore it first")

// A Host is the configuration that serves the endpoints.
type Host interface {
	// Locate spells the endpoint's handler and scheme as the configuration does,
	// and returns its URL up to the key. If either is unknown it returns a FieldError.
	Locate(*Endpoint) (base string, err error)
	// Try returns a FieldError if the scheme cannot work with these credentials.
	Try(*Endpoint, *Credentials) error
	// Updated follows a change to an endpoint's handler, scheme or keys.
	Updated(id string)
}

// A Manager makes the changes that the API offers. Each is checked before
// anything is written, and applies to the next request.
type Manager struct {
	*Registry
	Vault *Vault
	Host  Host
}

// A View is an endpoint as the API shows it.
type View struct {
	ID string `json:"id"`
	// URL is left out of lists, and where Problem keeps it from being known.
	URL string `json:"url,omitempty"`
	// Secret is shown once, when it has been generated.
	Secret  string `json:"secret,omitempty"`
	State   State  `json:"state"`
	Handler string `json:"handler"`
	Scheme  string `json:"scheme"`
	Name    string `json:"name,omitempty"`
	Owner   string `json:"owner,omitempty"`
	Limits
	Secrets []Slot    `json:"secrets,omitempty"`
	Keys    []Slot    `json:"keys"`
	Created time.Time `json:"created"`
	Updated time.Time `json:"updated"`
	Deleted time.Time `json:"deleted,omitzero"`
	// AwaitsSecret is set while the secret is "pending". Lists leave it out.
	AwaitsSecret bool `json:"awaits_secret,omitempty"`
	// Problem says why the endpoint answers 503, or why a repair has disabled it.
	Problem string `json:"problem,omitempty"`
}

func (m *Manager) summarize(e *Endpoint) (v View, base string) {
	m.addUses(e)
	v = View{
		ID: e.ID, State: e.State(), Handler: e.Handler, Scheme: e.Scheme, Name: e.Name, Owner: e.Owner, Limits: e.Limits,
		Secrets: e.Secrets, Keys: e.URLKeys, Created: e.Created, Updated: e.Updated, Deleted: e.Deleted,
	}
	base, err := m.Host.Locate(e)
	if err != nil {
		v.Problem = err.Error()
	}
	if e.doubtful {
		v.Problem = doubt
	}
	return v, base
}

func (m *Manager) view(ctx context.Context, e *Endpoint, secret string) View {
	v, base := m.summarize(e)
	c, _, err := m.Vault.Open(ctx, e)
	v.Secret, v.AwaitsSecret = secret, err == nil && c.AwaitsSecret()
	if err == nil && base != "" {
		v.URL, err = base+c.URLKey, m.Host.Try(e, c)
	}
	if err != nil {
		v.Problem = cmp.Or(v.Problem, err.Error())
	}
	return v
}

// Create makes an endpoint, with a generated secret if its scheme needs one and none is given.
func (m *Manager) Create(ctx context.Context, change Change) (View, error) {
	now := m.now().UTC()
	e, c := &Endpoint{ID: newID(), Created: now, Updated: now}, new(Credentials)
	keys, keysErr := change.keys()
	if err := cmp.Or(change.applyTo(e, c), keysErr, setURLKey(e, c, change.Key, now, nil)); err != nil {
		return View{}, err
	}
	e.Scheme = cmp.Or(e.Scheme, defaultScheme)
	if _, err := m.Host.Locate(e); err != nil {
		return View{}, err
	}
	var secret string
	// Schemes that fetch the sender's keys need none.
	if keys == nil && m.Host.Try(e, c) != nil {
		secret, keys = generateSecret()
	}
	if keys != nil {
		setKeys(e, c, keys, now, nil)
	}
	if err := m.try(e, c, secret); err != nil {
		return View{}, err
	}
	// With a mistyped key, the new endpoint would be lost once that is mended.
	if err := m.CheckKey(ctx); err != nil {
		return View{}, err
	}
	if err := m.Vault.seal(ctx, e, c); err != nil {
		return View{}, err
	}
	if err := m.save(ctx, e); err != nil {
		return View{}, err
	}
	return m.view(ctx, e, secret), nil
}

func generateSecret() (string, []schemes.Key) {
	secret := "whsec_" + randomText()
	return secret, []schemes.Key{{Secret: secret}}
}

func (m *Manager) try(e *Endpoint, c *Credentials, generated string) error {
	err := m.Host.Try(e, c)
	if wrong, ok := errors.AsType[*FieldError](err); ok && generated != "" && wrong.Field == "secret" {
		return &FieldError{"secret", "is required, since this scheme cannot use a generated one: " + wrong.Problem}
	}
	return err
}

// Get returns an endpoint in any state.
func (m *Manager) Get(ctx context.Context, id string) (View, error) {
	e, err := read(ctx, m.store, store.EndpointQuery{ID: ParseID(id)})
	if err != nil {
		return View{}, err
	}
	return m.view(ctx, e, ""), nil
}

// Update changes an endpoint. A secret or URL key that it gives has no overlap.
func (m *Manager) Update(ctx context.Context, id string, change Change) (View, error) {
	keys, err := change.keys()
	if err != nil {
		return View{}, err
	}
	return m.reseal(ctx, id, "", func(e *Endpoint, c *Credentials) error {
		if keys != nil {
			setKeys(e, c, keys, e.Updated, nil)
		}
		if change.Key != nil {
			if err := setURLKey(e, c, change.Key, e.Updated, nil); err != nil {
				return err
			}
		}
		return change.applyTo(e, c)
	})
}

// Rotate replaces the secret or the URL key. One still in the previous slot stops working.
func (m *Manager) Rotate(ctx context.Context, id string, r Rotation) (View, error) {
	keys, err := r.keys()
	mistakes, seconds := mistakes{err}, int(defaultOverlap/time.Second)
	within(&mistakes, "overlap", r.Overlap, &seconds, 0, maxOverlap, "seconds")
	what := strings.ToLower(strings.TrimSpace(r.What))
	ofURL := what == "key" || what == "" && r.Key != nil
	mistakes.noteIf(what != "" && what != "key" && what != "secret", "what", "must be secret or key")
	mistakes.noteIf(ofURL && keys != nil || !ofURL && r.Key != nil, "key", "the secret and the URL key are rotated one at a time")
	if mistakes.first != nil {
		return View{}, mistakes.first
	}
	var secret string
	if !ofURL && keys == nil {
		secret, keys = generateSecret()
	}
	return m.reseal(ctx, id, secret, func(e *Endpoint, c *Credentials) error {
		overlap := time.Duration(seconds) * time.Second
		// What a doubtful endpoint has may have been retired, so by default it gets no overlap.
		if e.doubtful && r.Overlap == nil {
			overlap = 0
		}
		e.doubtful = false
		switch {
		case ofURL:
			return setURLKey(e, c, r.Key, e.Updated, &overlap)
		case secret != "" && len(c.Keys) > 0 && c.Keys[0][0].Secret == "":
			// The sender could not sign with a generated secret, and would be refused after the overlap.
			return &FieldError{"public_keys", "are required, since this endpoint has no secret: give the sender's new public key"}
		case c.AwaitsSecret():
			setKeys(e, c, keys, e.Updated, nil)
		default:
			setKeys(e, c, keys, e.Updated, &overlap)
		}
		return nil
	})
}

// reseal makes a change that needs the credentials.
func (m *Manager) reseal(ctx context.Context, id, generated string, change func(*Endpoint, *Credentials) error) (View, error) {
	e, err := m.update(ctx, ParseID(id), func(e *Endpoint) error {
		if e.State() == Deleted {
			return ErrDeleted
		}
		c, _, err := m.Vault.Open(ctx, e)
		if err != nil {
			return err
		}
		e.Updated = m.now().UTC()
		// A secret past its overlap must not keep the scheme from changing.
		if len(e.Secrets) > 1 && !e.Secrets[1].live(e.Updated) {
			e.Secrets, c.Keys = e.Secrets[:1], c.Keys[:1]
		}
		if err := change(e, c); err != nil {
			return err
		}
		if _, err := m.Host.Locate(e); err != nil {
			return err
		}
		if err := m.try(e, c, generated); err != nil {
			return err
		}
		return m.Vault.seal(ctx, e, c)
	})
	if err != nil {
		return View{}, err
	}
	m.Host.Updated(e.ID)
	return m.view(ctx, e, generated), nil
}

// SetDisabled disables or enables an endpoint. Like SetDeleted it needs no encryption key.
func (m *Manager) SetDisabled(ctx context.Context, id string, disabled bool) (View, error) {
	return m.setState(ctx, id, func(e *Endpoint) error {
		if e.State() == Deleted {
			return ErrDeleted
		}
		e.Disabled, e.doubtful = disabled, e.doubtful && disabled
		return nil
	})
}

// SetDeleted deletes or restores an endpoint. Its URL key stays its own, and
// what it has queued is still delivered.
func (m *Manager) SetDeleted(ctx context.Context, id string, deleted bool) (View, error) {
	return m.setState(ctx, id, func(e *Endpoint) error {
		if !deleted && e.Purging {
			return ErrPurging
		} else if !deleted {
			e.Deleted = time.Time{}
		} else if e.Deleted.IsZero() {
			e.Deleted = e.Updated
		}
		return nil
	})
}

func (m *Manager) setState(ctx context.Context, id string, change func(*Endpoint) error) (View, error) {
	e, err := m.update(ctx, ParseID(id), func(e *Endpoint) error {
		e.Updated = m.now().UTC()
		return change(e)
	})
	if err != nil {
		return View{}, err
	}
	return m.view(ctx, e, ""), nil
}
