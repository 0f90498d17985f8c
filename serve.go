package hookwall

import (
	"net/http"
	"net/netip"

	"github.com/caddyserver/caddy/v2/modules/caddyhttp"

	"github.com/caddyhookwall/caddy-hookwall/internal/metrics"
	"github.com/caddyhookwall/caddy-hookwall/internal/routing"
	"github.com/caddyhookwall/caddy-hookwall/pipeline"
)

// newCall describes a request that an endpoint has taken.
func newCall(r *http.Request, arrival routing.Arrival, application caddyhttp.Handler) *pipeline.Call {
	call := &pipeline.Call{
		Client: clientAddress(r), Path: arrival.URL.EscapedPath(), Below: arrival.Below, Disguised: arrival.Disguised,
		Next: answering(application), Explain: explainRefusal,
	}
	if arrival.MayBeRefused {
		call.Rehearse = func(w http.ResponseWriter, r *http.Request) error { return routing.Rehearse(w, r, application) }
	}
	return call
}

// serve takes a request through an endpoint's checks, and reports how it ended.
func (a *App) serve(w http.ResponseWriter, r *http.Request, running *runtime, endpoint *pipeline.Endpoint, series *metrics.Series, call *pipeline.Call) error {
	if original, ok := r.Context().Value(caddyhttp.OriginalRequestCtxKey).(http.Request); ok {
		call.Target = original.RequestURI
	}
	if t := trialOf(r); t != nil && !t.arrive(r, endpoint, call) {
		return nil
	}
	if running != nil {
		call.State, call.Queue = running.state, running.queue
	}
	setMark(r, &call.Outcome)
	defer a.report(running, series, &call.Outcome, call.Client)
	err := endpoint.Serve(w, r, call)
	if call.Outcome.Offer != "" {
		a.saveOffer(call.Outcome.Endpoint, call.Outcome.Offer, call.Client)
	}
	return err
}

// clientAddress is Caddy's client IP, so trusted_proxies applies. It is zero on a Unix socket.
func clientAddress(r *http.Request) netip.Addr {
	text, _ := caddyhttp.GetVar(r.Context(), caddyhttp.ClientIPVarKey).(string)
	address, _ := netip.ParseAddr(text)
	return address
}
