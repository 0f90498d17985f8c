package hookwall

import (
	"net/http"
	"strings"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp"

	"github.com/caddyhookwall/caddy-hookwall/pipeline"
)

const markVar = "hookwall.mark"

// A mark holds the outcome that a request's placeholders show.
type mark struct{ outcome *pipeline.Outcome }

// setMark offers an outcome as placeholders, in place of that of an endpoint that only observed the request.
func setMark(r *http.Request, outcome *pipeline.Outcome) {
	if earlier, marked := caddyhttp.GetVar(r.Context(), markVar).(*mark); marked {
		earlier.outcome = outcome
		return
	}
	m := &mark{outcome}
	caddyhttp.SetVar(r.Context(), markVar, m)
	if replacer, ok := r.Context().Value(caddy.ReplacerCtxKey).(*caddy.Replacer); ok {
		replacer.Map(m.placeholders)
	}
}

// placeholders is a caddy.ReplacerFunc.
func (m *mark) placeholders(key string) (any, bool) {
	if name, ours := strings.CutPrefix(key, "http.hookwall."); ours {
		return placeholder(m.outcome, name)
	}
	return nil, false
}

func placeholder(o *pipeline.Outcome, name string) (string, bool) {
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
		o = &pipeline.Outcome{}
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
