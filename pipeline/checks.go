package pipeline

import (
	"cmp"
	"fmt"
	"net/http"
	"net/netip"
	"slices"
	"strings"

	"github.com/caddyhookwall/caddy-hookwall/internal/sender"
	"github.com/caddyhookwall/caddy-hookwall/schemes"
)

// A check returns nil to let the request go on.
type check struct {
	run func(*exchange) *stop
	// counted checks feed the rejection guard with their refusals.
	counted bool
	// essential checks run under verify_only too.
	essential bool
}

// checks are in the order that users are promised. The first stop decides.
var checks = [...]check{
	{run: (*exchange).checkRoute, essential: true},
	{run: (*exchange).checkAddress},
	{run: (*exchange).checkMethod},
	{run: (*exchange).checkStrictGuard},
	{run: (*exchange).readBody, counted: true, essential: true},
	// Again, or a guesser could start any number of requests while it is open, and finish them later.
	{run: (*exchange).checkStrictGuard},
	{run: (*exchange).unsignedHandshake, essential: true},
	{run: (*exchange).checkContentType, counted: true},
	{run: (*exchange).checkBudget},
	{run: (*exchange).checkSignature, counted: true, essential: true},
	{run: (*exchange).checkPayload, counted: true},
	{run: (*exchange).noteToken, essential: true},
	{run: (*exchange).signedHandshake, essential: true},
	{run: (*exchange).checkEvent},
	{run: (*exchange).identify},
	{run: (*exchange).chooseWay},
	{run: (*exchange).rehearse},
	{run: (*exchange).claimDelivery, essential: true},
	{run: (*exchange).sanitize},
	{run: (*exchange).resign, essential: true},
	{run: (*exchange).spendBudget},
}

func (x *exchange) runChecks() *stop {
	for _, c := range checks {
		if x.config.VerifyOnly && !c.essential {
			continue
		}
		s := c.run(x)
		if s == nil {
			continue
		}
		x.refundBudget()
		if s = cmp.Or(x.bindToken(), s); x.isCounted(c, s) {
			return x.countRefusal(s)
		}
		return s
	}
	return nil
}

func (x *exchange) checkRoute() *stop {
	if x.Disguised {
		return disguisedPath
	}
	if x.State == nil {
		return &stop{code: unavailable, cause: "the store is not open: see the error logged before this one"}
	}
	return nil
}

var disguisedPath = &stop{code: notFound, cause: "the path is a disguised spelling of a guarded one, such as one with " +
	"dot segments, a backslash or an inner semicolon: give the sender the plain path"}

func (x *exchange) checkAddress() *stop {
	client := x.Client.Unmap().WithZone("")
	if len(x.config.AllowFrom) == 0 || x.Outcome.Test ||
		slices.ContainsFunc(x.config.AllowFrom, func(allowed netip.Prefix) bool { return allowed.Contains(client) }) {
		return nil
	}
	return &stop{code: addressNotAllowed, cause: "the address is not in allow_from: add it, or set trusted_proxies " +
		"if it is a proxy's"}
}

func (x *exchange) checkMethod() *stop {
	if slices.Contains(x.config.Methods, x.r.Method) {
		return nil
	}
	if s := x.unsignedHandshake(); s != nil {
		return s
	}
	return &stop{code: methodNotAllowed, cause: fmt.Sprintf("the method is %.32q, not %s: if the sender uses it, "+
		"add it to methods", x.r.Method, strings.Join(x.config.Methods, " or "))}
}

func (x *exchange) unsignedHandshake() *stop { return x.handshake(false) }
func (x *exchange) signedHandshake() *stop   { return x.handshake(true) }

func (x *exchange) handshake(verified bool) *stop {
	reply, err := x.keyring.Handshake(&x.request, verified)
	if err != nil {
		return &stop{code: unavailable, cause: "answering the sender's handshake: " + err.Error()}
	}
	if reply == nil {
		return nil
	}
	if reply.Status >= http.StatusBadRequest {
		return &stop{code: handshakeRefused, status: reply.Status, cause: cmp.Or(reply.Cause, "the scheme refused the sender's handshake")}
	}
	x.Outcome.Offer = when(x.config.Pending, reply.Offer)
	return &stop{result: Handshake, reply: reply}
}

// Reads reports whether a request without a body is for the endpoint: a method that it takes, or a handshake.
func (e *Endpoint) Reads(r *http.Request) bool {
	if slices.Contains(e.config.Methods, r.Method) {
		return true
	}
	reply, err := e.keyring.Handshake(&schemes.Request{
		Context: r.Context(), Method: r.Method, URL: sender.URL(r, e.config.PublicURL, ""), Header: r.Header, Now: e.config.Now(),
	}, false)
	return reply != nil || err != nil
}

// bodyless reports whether the request has no body and need not have one.
func (x *exchange) bodyless() bool {
	carriesBody := x.r.Method == http.MethodPost || x.r.Method == http.MethodPut || x.r.Method == http.MethodPatch
	return len(x.request.Body) == 0 && (x.habits.Bodyless || !carriesBody)
}

func (x *exchange) checkContentType() *stop {
	mediaType := x.request.MediaType()
	if x.bodyless() || x.contentTypes.match(mediaType) {
		return nil
	}
	return &stop{code: unsupportedContentType, cause: fmt.Sprintf("the content type is %.80q: have the sender "+
		"send JSON, or add the type to content_types", mediaType)}
}

func (x *exchange) checkPayload() *stop {
	if x.bodyless() || *x.config.AnyPayload {
		return nil
	}
	err := x.request.CheckPayload()
	if err == nil {
		return nil
	}
	fix := ": check that the sender's content type fits what it sends, or set `payload any`"
	if x.r.Header.Get("Content-Encoding") != "" {
		fix = ": it is compressed, and Hookwall inflates nothing, so switch that off at the sender"
	}
	return &stop{code: invalidPayload, cause: err.Error() + fix}
}

func (x *exchange) checkEvent() *stop {
	if len(x.events) == 0 || x.verdict.Event == "" || x.events.match(x.verdict.Event) {
		return nil
	}
	x.noteIgnored()
	return &stop{result: Ignored, code: ignored, reply: x.acknowledgement(ignoredReply), cause: "the event type is not in events"}
}
