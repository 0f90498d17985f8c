package pipeline

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"maps"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/caddyhookwall/caddy-hookwall/internal/queue"
	"github.com/caddyhookwall/caddy-hookwall/internal/sender"
	"github.com/caddyhookwall/caddy-hookwall/schemes"
)

// RestoreCredential puts one back into a queued request, and reports whether its path had one.
func RestoreCredential(stored *queue.Request, credential string) bool {
	defer replaceInURLs(stored, keyNotStored, credential)
	return strings.Contains(stored.Path, keyNotStored)
}

// Restore rebuilds a queued request as it arrived, signed afresh. It ends with
// the endpoint's BackendTimeout, or when cancel is called. The tokens that
// signing adds are hidden in answer. It takes the body out of stored.
func (e *Endpoint) Restore(ctx context.Context, d *queue.Delivery, stored *queue.Request, answer *queue.Answer) (_ *http.Request, cancel func(), err error) {
	r := &http.Request{
		Method: stored.Method, Proto: "HTTP/1.1", ProtoMajor: 1, ProtoMinor: 1, Host: stored.Host,
		RequestURI: stored.Target, RemoteAddr: stored.RemoteAddr, Header: http.Header{},
	}
	if r.Host == "" { // only HTTP/1.0 allows that
		r.Proto, r.ProtoMinor = "HTTP/1.0", 0
	}
	maps.Copy(r.Header, stored.Header)
	if r.URL, err = url.ParseRequestURI(stored.Target); err != nil {
		return nil, nil, errors.New("the stored URL does not parse: replay the delivery with another")
	}
	if stored.TLS {
		r.TLS = &tls.ConnectionState{HandshakeComplete: true, ServerName: (&url.URL{Host: r.Host}).Hostname()}
	}
	ctx = context.WithValue(ctx, http.LocalAddrContextKey, localAddress(stored.LocalAddr))
	signing := &schemes.Request{
		Context: ctx, Method: r.Method, URL: sender.URL(r, e.config.PublicURL, stored.Target),
		Header: r.Header, Body: stored.Body, Now: e.config.Now(),
	}
	e.signAsSender(r, signing, stored.Slot)
	for name, values := range stored.Header {
		if token := r.Header.Get(name); slices.Contains(values, queue.NotStored) && token != queue.NotStored {
			answer.HideHeader(name, token)
		}
	}
	var unsigned http.Header
	if e.ResignsWithToken() {
		unsigned = r.Header.Clone()
	}
	id := cmp.Or(d.SenderID, d.ID.String())
	if err := e.signForApplication(r, signing, id, d.Event); err != nil {
		return nil, nil, err
	}
	if unsigned != nil {
		hideAdded(answer, unsigned, r.Header, id, d.Event)
	}
	setBody(r, stored.Body)
	if stored.Lend != nil && len(stored.Body) > 0 {
		r.Body, stored.Body = stored.Lend(stored.Body), nil
	}
	ctx, cancel = context.WithTimeout(ctx, e.config.BackendTimeout)
	return r.WithContext(ctx), cancel, nil
}

// localAddress is never nil, since Caddy's placeholders panic without one.
func localAddress(stored string) net.Addr {
	if address, err := netip.ParseAddrPort(stored); err == nil {
		return net.TCPAddrFromAddrPort(address)
	}
	return &net.UnixAddr{Net: "unix", Name: stored}
}

// AttemptFacts returns the facts of a queued delivery's next attempt.
func (e *Endpoint) AttemptFacts(d *queue.Delivery, stored *queue.Request) Facts {
	return Facts{
		Endpoint: d.Endpoint, Scheme: stored.Scheme, ID: stored.ID, Event: d.Event, Timestamp: stored.Timestamp,
		Signed: stored.Signed, Slot: stored.Slot, Delivery: d.ID.String(), Attempt: strconv.Itoa(d.Attempts + 1),
		Owner: e.config.Owner, Handler: e.config.Handler,
	}
}

// Attempt hands a restored request to the application. Its error says why
// there was no answer, with the likely fix.
func (e *Endpoint) Attempt(w http.ResponseWriter, r *http.Request, call *Call) error {
	StripHeaders(r)
	call.Outcome.setHeaders(r.Header)
	if err := call.Next(w, r); err != nil {
		return errors.New(cmp.Or(call.refusalIn(err), e.backendFailure(err, r.Context().Err() != nil)).cause)
	}
	return nil
}
