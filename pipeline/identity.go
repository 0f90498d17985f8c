package pipeline

import (
	"crypto/sha256"
	"net/http"
	"slices"
	"strings"

	"github.com/caddyhookwall/caddy-hookwall/internal/sender"
	"github.com/caddyhookwall/caddy-hookwall/limiter"
	"github.com/caddyhookwall/caddy-hookwall/schemes"
)

const idempotencyHeader = "Idempotency-Key"

// identity is a delivery's id, which is empty if it has none, and whether the signature covers it.
type identity struct {
	id     string
	signed bool
	source idSource
}

type idSource int

const (
	configured idSource = iota
	sendersOwn
	idempotencyKey
)

// identify picks the delivery's id, and the marks that it is remembered by.
func (x *exchange) identify() *stop {
	x.noteArrival()
	who := x.arrival.who
	if who.id != "" || x.habits.WithoutID == schemes.HeaderOrRefuse {
		x.Outcome.ID = who.id
		if who.signed != x.verdict.Signed.Has(schemes.ID) {
			x.Outcome.Signed = (x.verdict.Signed ^ schemes.ID).String()
		}
	}
	if who.id == "" && x.habits.WithoutID == schemes.HeaderOrRefuse && x.config.Dedupe > 0 {
		return &stop{code: missingID, cause: "the delivery has no id and no Idempotency-Key header: " +
			"say where its id is with id_from, or set dedupe off"}
	}
	if p := x.arrival.plan(); x.config.Dedupe > 0 {
		x.follow(p)
	} else {
		x.Outcome.Key = p.id
	}
	return nil
}

func (x *exchange) noteArrival() {
	x.hashBody()
	who := x.findIdentity()
	who.id = sender.HeaderSafe(who.id)
	x.arrival = arrival{
		Endpoint: x.Endpoint, request: &x.request, verdict: &x.verdict, who: who,
		body: x.plan.marks.Body, target: x.Target, below: x.Below,
	}
}

// follow replaces the plan, but for the marks of the signature.
func (x *exchange) follow(p plan) {
	p.marks.Nonce, p.marks.Token = x.plan.marks.Nonce, x.plan.marks.Token
	x.plan, x.Outcome.Key = p, p.id
}

func (x *exchange) hashBody() {
	if x.plan.marks.Body != [sha256.Size]byte{} {
		return
	}
	content := x.request.Body
	if x.verdict.Content != nil {
		content = x.verdict.Content
	} else if len(content) == 0 && x.verdict.Signed.Has(schemes.URL) {
		content = []byte(x.Target)
	}
	x.plan.marks.Body = sha256.Sum256(content)
}

func (x *exchange) bodySource() limiter.Source { return limiter.Source(x.plan.marks.Body[:]) }

func (x *exchange) findIdentity() identity {
	if who := x.configuredIdentity(); who.id != "" {
		return who
	}
	if x.verdict.ID != "" {
		return identity{id: x.verdict.ID, signed: x.verdict.Signed.Has(schemes.ID), source: sendersOwn}
	}
	fallback := x.habits.WithoutID
	if fallback != schemes.Digest && fallback != schemes.Unchecked && !x.config.NoIdempotencyHeader {
		if who := x.headerIdentity(idempotencyHeader); who.id != "" {
			who.source = idempotencyKey
			return who
		}
	}
	return identity{}
}

func (x *exchange) configuredIdentity() identity {
	from := x.config.IDFrom
	if from.Header != "" {
		return x.headerIdentity(from.Header)
	}
	var parts []string
	if from.Body {
		parts = append(parts, sender.DigestID(x.plan.marks.Body))
	}
	for _, path := range from.JSON {
		parts = append(parts, x.request.JSON(path...))
	}
	for _, field := range from.Form {
		parts = append(parts, x.request.Form(field))
	}
	return identity{id: joinID(parts), signed: x.verdict.Signed.Has(schemes.Body)}
}

var escapeIDPart = strings.NewReplacer(`\`, `\\`, ":", `\:`)

// joinID makes one id of several values. If one is missing there is no id,
// since the rest could be shared by different events.
func joinID(parts []string) string {
	if slices.Contains(parts, "") {
		return ""
	}
	if len(parts) > 1 {
		for i, part := range parts {
			parts[i] = escapeIDPart.Replace(part)
		}
	}
	return strings.Join(parts, ":")
}

func (x *exchange) headerIdentity(name string) identity {
	name = http.CanonicalHeaderKey(name)
	id := strings.TrimSpace(x.r.Header.Get(name))
	// The header's specification quotes the key, and most senders do not.
	if name == idempotencyHeader && len(id) >= 2 && id[0] == '"' && id[len(id)-1] == '"' {
		id = unquote.Replace(id[1 : len(id)-1])
	}
	return identity{id: id, signed: slices.Contains(x.verdict.SignedHeaders, name)}
}

var unquote = strings.NewReplacer(`\\`, `\`, `\"`, `"`)
