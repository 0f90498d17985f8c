package endpoints

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"strings"

	"github.com/caddyhookwall/caddy-hookwall/internal/store"
)

// maxTroubled bounds the endpoints that a Survey names, of each kind.
const maxTroubled = 100

// A Filter picks endpoints. Without a state it leaves out the deleted ones.
type Filter struct {
	Owner, Handler string
	State          State
	// Search is a part of the name, the owner or the id, in any letter case.
	Search string
	// After is the last id of the page before.
	After string
}

// each visits the endpoints that match, oldest first, for as long as visit returns true.
func (m *Manager) each(ctx context.Context, f Filter, visit func(*Endpoint) bool) error {
	tag := ""
	if owner := strings.TrimSpace(f.Owner); owner != "" {
		tag = ownerTag(owner)
	}
	// Pages grow, since most callers want only the first few.
	for after, size := f.After, 16; ; size = min(2*size, 1024) {
		records, err := m.store.FindEndpoints(ctx, store.EndpointQuery{Tag: tag, After: after, Limit: size})
		if err != nil {
			return err
		}
		for _, record := range records {
			e, err := decode(record)
			if err != nil || f.matches(e) && !visit(e) {
				return err
			}
			after = e.ID
		}
		if len(records) < size {
			return nil
		}
	}
}

// anyState is for this package's own walks.
const anyState State = "any"

func (f *Filter) matches(e *Endpoint) bool {
	return (f.Search == "" || strings.Contains(strings.ToLower(e.Name+"\n"+e.Owner+"\n"+e.ID), strings.ToLower(f.Search))) &&
		(f.Handler == "" || strings.EqualFold(f.Handler, e.Handler)) &&
		(f.State == e.State() || f.State == anyState || f.State == "" && e.State() != Deleted)
}

// List returns up to limit endpoints, oldest first. The limit must be above zero.
func (m *Manager) List(ctx context.Context, f Filter, limit int) (views []View, err error) {
	if m.Owner != "" && f.Owner != "" && f.Owner != m.Owner {
		return nil, ErrOtherOwner
	}
	f.Owner = cmp.Or(m.Owner, f.Owner)
	// One look at the storage serves all. If it fails, only the endpoints that need it are affected.
	_, unloaded := m.Vault.load(ctx)
	err = m.each(ctx, f, func(e *Endpoint) bool {
		c, _, sealed := m.Vault.openWithKnown(e)
		if sealed != nil {
			sealed = cmp.Or(unloaded, sealed)
		}
		v, _ := m.summarize(e, c, sealed)
		views = append(views, v)
		return len(views) < limit
	})
	return views, err
}

// IDs returns the ids of the endpoints that the manager reaches, in any state.
func (m *Manager) IDs(ctx context.Context) (ids []string, err error) {
	err = m.each(ctx, Filter{Owner: m.Owner, State: anyState}, func(e *Endpoint) bool {
		ids = append(ids, e.ID)
		return true
	})
	return ids, err
}

// CheckKey returns ErrSealed if the vault cannot open the oldest endpoint that is not deleted.
func (m *Manager) CheckKey(ctx context.Context) error {
	var sealed error
	err := m.each(ctx, Filter{}, func(e *Endpoint) bool {
		_, _, sealed = m.Vault.Open(ctx, e)
		return false
	})
	return cmp.Or(err, sealed)
}

// A Survey sums up all endpoints.
type Survey struct {
	Enabled  int `json:"enabled"`
	Disabled int `json:"disabled"`
	Deleted  int `json:"deleted"`
	// OlderKey counts those that a rekey would encrypt again.
	OlderKey int `json:"older_key"`
	// Unavailable counts those that answer 503 or that a repair has disabled, and Troubled names the first of them.
	Unavailable int    `json:"unavailable"`
	Troubled    []View `json:"troubled,omitempty"`
	// Awaiting are the newest of the enabled ones whose secret is pending.
	Awaiting []string `json:"-"`
}

// A Revision stays equal for as long as a Survey would.
type Revision struct {
	changes uint64
	keys    [sha256.Size]byte
}

// Revision reads no endpoint.
func (m *Manager) Revision(ctx context.Context) (Revision, error) {
	keys, err := m.Vault.load(ctx)
	return Revision{m.changes.Load(), sha256.Sum256([]byte(strings.Join(keys, " ")))}, err
}

// HasChanged reports whether any endpoint has changed since a revision. It does not look at the keys.
func (m *Manager) HasChanged(since Revision) bool { return m.changes.Load() != since.changes }

// IsOpen reports whether the operator means the endpoint to take requests. One that a repair has disabled is.
func (v *View) IsOpen() bool { return v.State == Enabled || v.State == Disabled && v.Problem == doubt }

// Survey reads every endpoint, and shows it to visit. Of one that is not open, the view only says what it is and whose.
func (m *Manager) Survey(ctx context.Context, visit func(v *View, open bool)) (s Survey, err error) {
	counts := map[State]*int{Enabled: &s.Enabled, Disabled: &s.Disabled, Deleted: &s.Deleted}
	// One look at the storage serves all, where Open would take one for each that fails.
	if _, err := m.Vault.load(ctx); err != nil {
		return s, err
	}
	err = m.each(ctx, Filter{State: anyState}, func(e *Endpoint) bool {
		*counts[e.State()]++
		c, outdated, sealed := m.Vault.openWithKnown(e)
		if outdated {
			s.OlderKey++
		}
		if e.Disabled || e.State() == Deleted {
			visit(&View{ID: e.ID, Handler: e.Handler, Scheme: e.Scheme, Owner: e.Owner}, false)
			return true
		}
		v, _ := m.summarize(e, c, sealed)
		visit(&v, true)
		if v.Problem == "" {
			if v.AwaitsSecret {
				s.Awaiting = append(s.Awaiting[max(0, len(s.Awaiting)+1-maxTroubled):], e.ID)
			}
		} else if s.Unavailable++; s.Unavailable <= maxTroubled {
			s.Troubled = append(s.Troubled, v)
		}
		return true
	})
	return s, err
}

// A RekeyStep is one stretch of encrypting the endpoints again.
type RekeyStep struct {
	Resealed int `json:"resealed"`
	// Unopened counts those that no known key opens, which are left as they are.
	Unopened int `json:"unopened"`
	// Next is where to go on from, or empty at the end.
	Next string `json:"next,omitempty"`
}

// Rekey encrypts up to limit endpoints after an id with the first key. Where
// none is configured, the first step generates a new one. It can be broken off
// anywhere, since older keys still open.
func (m *Manager) Rekey(ctx context.Context, after string, limit int) (step RekeyStep, err error) {
	if after == "" {
		if err := m.CheckKey(ctx); err != nil {
			return step, err
		}
		if !m.Vault.HasConfiguredKey() {
			if err := m.Vault.generate(ctx, true); err != nil {
				return step, err
			}
		}
	}
	records, err := m.store.FindEndpoints(ctx, store.EndpointQuery{After: after, Limit: limit})
	if err != nil {
		return step, err
	}
	if len(records) == limit {
		step.Next = records[limit-1].ID
	}
	// All at once, so that they share the store's syncs.
	results := make(chan error)
	for _, record := range records {
		go func() { results <- m.rekeyOne(ctx, record.ID) }()
	}
	for range records {
		switch result := <-results; {
		case result == nil:
			step.Resealed++
		case errors.Is(result, ErrSealed):
			step.Unopened++
		case !errors.Is(result, errUpToDate):
			err = result
		}
	}
	return step, err
}

// errUpToDate ends an update that has nothing to write.
var errUpToDate = errors.New("the endpoint is up to date")

func (m *Manager) rekeyOne(ctx context.Context, id string) error {
	_, err := m.update(ctx, id, func(e *Endpoint) error {
		c, outdated, err := m.Vault.Open(ctx, e)
		if err != nil {
			return err
		} else if !outdated {
			return errUpToDate
		}
		return m.Vault.seal(ctx, e, c)
	})
	return err
}
