package pipeline

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/caddyhookwall/caddy-hookwall/dedupe"
	"github.com/caddyhookwall/caddy-hookwall/internal/queue"
	"github.com/caddyhookwall/caddy-hookwall/schemes"
)

// resign signs an inline delivery for the application. A queued one is signed at each attempt.
func (x *exchange) resign() *stop {
	if x.config.Resign != nil && !x.verdict.Signed.Has(schemes.Body) {
		return &stop{code: code(schemes.InvalidSignature), cause: "this signature does not cover the body, " +
			"so resign cannot vouch for it"}
	}
	if x.toQueue || x.config.Resign == nil && !x.sanitized {
		return nil
	}
	if x.sanitized {
		x.signAsSender(x.r, &x.request, x.verdict.Slot)
	}
	if err := x.signForApplication(x.r, &x.request, x.idForApplication(), x.Outcome.Event); err != nil {
		return &stop{code: unavailable, cause: err.Error()}
	}
	return nil
}

// idForApplication is the id that resign signs. Applications go by it, so a
// retry must keep it, and a real repeat must not.
func (x *exchange) idForApplication() string {
	switch {
	case x.config.VerifyOnly:
		x.noteArrival()
		return x.arrival.plan().id
	case x.config.Resign == nil || x.hangUp == nil:
		return x.Outcome.Key
	}
	// The id of a signed timestamp would come back with an exact retry, after another event had taken it over.
	unused := cmp.Or(when(x.plan.marks.ID.TTL == 0, x.plan.id), uniqueID())
	x.retryID = takeRetryID(context.WithoutCancel(x.request.Context), x.State.store, x.arrival.retryMark(dedupe.FailedKind), unused)
	return x.retryID.id
}

// signAsSender renews the sender's signature. Where that would take a private
// key or a change to the body, the old one stays.
func (e *Endpoint) signAsSender(r *http.Request, signing *schemes.Request, slot string) {
	_ = signAfresh(e.keyring.Preferring(slot), r, signing, "", "")
}

func (e *Endpoint) signForApplication(r *http.Request, signing *schemes.Request, id, event string) error {
	if e.config.Resign == nil {
		return nil
	}
	if err := signAfresh(e.config.Resign, r, signing, id, event); err != nil {
		return fmt.Errorf("resign cannot sign this delivery: %w", err)
	}
	return nil
}

// signAfresh changes r, and signing that mirrors it, only if it succeeds.
func signAfresh(keyring *schemes.Keyring, r *http.Request, signing *schemes.Request, id, event string) error {
	trial := *signing
	trial.Header, trial.KeepBody, trial.Offline = signing.Header.Clone(), true, true
	if err := keyring.Sign(&trial, id, event); err != nil {
		return err
	}
	// In place, since copies of the request share the map.
	clear(r.Header)
	maps.Copy(r.Header, trial.Header)
	if trial.URL != signing.URL {
		_, r.URL.RawQuery, _ = strings.Cut(trial.URL, "?")
		r.RequestURI = r.URL.RequestURI()
	}
	signing.URL = trial.URL
	return nil
}

// ResignsWithToken reports whether the application is given a credential that would pass with any body.
func (e *Endpoint) ResignsWithToken() bool {
	return e.config.Resign != nil && !e.config.Resign.SignsBody()
}

// hideAdded hides the headers that signing has added or changed, but for the values that are no secret.
func hideAdded(answer *queue.Answer, before, after http.Header, public ...string) {
	for name := range after {
		if value := after.Get(name); value != before.Get(name) && !slices.Contains(public, value) {
			answer.HideHeader(name, value)
		}
	}
}
