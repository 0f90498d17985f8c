package site

import (
	"net/http"
	"strings"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp"

	"github.com/caddyhookwall/caddy-hookwall/internal/message"
)

const shownVar = "hookwall.outcome"

// shown holds the outcome that a request's placeholders show.
type shown struct{ outcome *message.Outcome }

// SetPlaceholders shows an outcome as {http.hookwall.*}, in place of that of an endpoint that only observed the request.
func SetPlaceholders(r *http.Request, outcome *message.Outcome) {
	if earlier, set := caddyhttp.GetVar(r.Context(), shownVar).(*shown); set {
		earlier.outcome = outcome
		return
	}
	s := &shown{outcome}
	caddyhttp.SetVar(r.Context(), shownVar, s)
	if replacer, ok := r.Context().Value(caddy.ReplacerCtxKey).(*caddy.Replacer); ok {
		replacer.Map(s.placeholders)
	}
}

// placeholders is a caddy.ReplacerFunc.
func (s *shown) placeholders(key string) (any, bool) {
	if name, ours := strings.CutPrefix(key, "http.hookwall."); ours {
		return placeholder(s.outcome, name)
	}
	return nil, false
}

func placeholder(o *message.Outcome, name string) (string, bool) {
	switch name {
	case "endpoint":
		return o.Endpoint, true
	case "scheme":
		return o.Scheme, true
	case "refusal":
		return o.Code, true
	}
	// Like the headers, these are withheld from a request that observe mode let through.
	if o.Observed {
		o = &message.Outcome{}
	}
	switch name {
	case "id":
		return o.ID, true
	case "event":
		return o.Event, true
	case "timestamp":
		return o.Timestamp, true
	case "signed":
		return o.Signed, true
	case "slot":
		return o.Slot, true
	case "delivery":
		return o.Delivery, true
	case "attempt":
		return o.Attempt, true
	case "owner":
		return o.Owner, true
	case "handler":
		return o.Handler, true
	}
	return "", false
}
