package schemes

import (
	"cmp"
	"crypto"
	"encoding/base64"
	"net/http"
	"slices"
)

const plainText = "text/plain; charset=utf-8"

// A handshake is a request by which a sender checks its webhook URL, and our answer.
type handshake struct {
	// unsigned handshakes are answered before any signature is checked.
	unsigned bool
	// method defaults to POST.
	method string
	// when are the conditions that mark the request. All must hold.
	when   []condition
	answer answer
}

type condition func(*scope) bool

// An answer may be nil, to treat the request as any other.
type answer func(*scope, cryptoKey) *Reply

// Handshake implements Handshaker.
func (e *engine) Handshake(r *Request, verified bool) (*Reply, error) {
	if !verified && len(r.Body) > maxUnsignedHandshake {
		return nil, nil
	}
	s := e.scheme.scope(r)
	for _, h := range e.scheme.handshakes {
		if h.unsigned != verified && h.matches(s) {
			// During a rotation, an answer that proves a key must prove the sender's.
			if verified && !e.signed(r) {
				return nil, nil
			}
			return h.answer(s, e.variants[0].key), nil
		}
	}
	return nil, nil
}

// mayBeLargeHandshake reports whether r was too large to be looked at as an unsigned handshake.
func (d *declared) mayBeLargeHandshake(r *Request) bool {
	return len(r.Body) > maxUnsignedHandshake && slices.ContainsFunc(d.handshakes, func(h handshake) bool {
		return h.unsigned && r.Method == cmp.Or(h.method, http.MethodPost)
	})
}

func (e *engine) signed(r *Request) bool {
	_, err := e.Verify(r)
	return err == nil
}

func (h handshake) matches(s *scope) bool {
	fails := func(holds condition) bool { return !holds(s) }
	return s.Method == cmp.Or(h.method, http.MethodPost) && !slices.ContainsFunc(h.when, fails)
}

// placeholder compiles a preset's own placeholder, which is known to be valid.
func placeholder(text string) part {
	t, err := parseTemplate(text)
	if err != nil {
		panic(err)
	}
	return t[0]
}

func equals(text, want string) condition {
	p := placeholder(text)
	return func(s *scope) bool { return s.value(p) == want }
}

func present(text string) condition {
	p := placeholder(text)
	return func(s *scope) bool { return s.value(p) != "" }
}

func absent(text string) condition { return equals(text, "") }

// hasNoEvents holds for a JSON body whose list of events has no items.
func hasNoEvents(s *scope) bool {
	batch := s.document().Find("events")
	return len(batch) > 0 && batch[0] == '[' && batch.Find("0") == nil
}

func constant(reply *Reply) answer {
	return func(*scope, cryptoKey) *Reply { return reply }
}

// echo answers with a value of the request, as plain text.
func echo(text string) answer {
	p := placeholder(text)
	return func(s *scope, _ cryptoKey) *Reply { return typedReply(plainText, s.value(p)) }
}

func typedReply(contentType, body string) *Reply {
	return &Reply{Status: http.StatusOK, Header: http.Header{"Content-Type": {contentType}}, Body: body}
}

func refuseHandshake(cause string) *Reply { return &Reply{Status: http.StatusForbidden, Cause: cause} }

var emptyOK = &Reply{Status: http.StatusOK}

// answerHead is for senders that only check that the URL is there.
var answerHead = handshake{unsigned: true, method: http.MethodHead, answer: constant(emptyOK)}

// answerEmptyBatch is for senders that check the URL with a signed batch of no events.
var answerEmptyBatch = handshake{when: []condition{hasNoEvents}, answer: constant(emptyOK)}

// answerWebhookChallenge signs text that a stranger may pick. That is safe only
// because it does so with a derived key, which signs no deliveries.
func answerWebhookChallenge(s *scope, key cryptoKey) *Reply {
	if _, isHMAC := key.(hmacKey); !isHMAC {
		return refuseHandshake("a Webhook-Challenge can be answered only with a shared secret, and the endpoint has " +
			"only public keys: add the whsec_ secret, or switch the challenge off at the sender")
	}
	derived, _ := key.sign(message{[]byte("wev-v1")})
	proof, _ := hmacAlgorithm(crypto.SHA256).withSecret(derived).sign(message{[]byte(s.Header.Get("Webhook-Challenge"))})
	return &Reply{
		Status: http.StatusNoContent,
		Header: http.Header{"Webhook-Challenge-Response": {"v1," + base64.StdEncoding.EncodeToString(proof)}},
	}
}
