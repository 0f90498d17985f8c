package pipeline

import (
	"cmp"
	"crypto/sha256"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/caddyhookwall/caddy-hookwall/dedupe"
	"github.com/caddyhookwall/caddy-hookwall/internal/sender"
	"github.com/caddyhookwall/caddy-hookwall/limiter"
	"github.com/caddyhookwall/caddy-hookwall/schemes"
)

const idempotencyHeader = "Idempotency-Key"

// identity is a delivery's id, and whether the signature covers it.
type identity struct {
	id     string
	signed bool
	// digest marks an id that only stands in for one that the sender lacks.
	digest bool
}

// identify picks the delivery's id, and the marks that it is remembered by.
func (x *exchange) identify() *stop {
	x.hashBody()
	who := x.findIdentity()
	id := sender.HeaderSafe(who.id)
	if x.Outcome.Key = id; !who.digest {
		x.Outcome.ID = id
		if who.signed != x.verdict.Signed.Has(schemes.ID) {
			x.Outcome.Signed = (x.verdict.Signed ^ schemes.ID).String()
		}
	}
	if x.config.Dedupe < 0 || id == "" && x.habits.WithoutID == schemes.Unchecked {
		return nil
	}
	if id == "" {
		return &stop{code: missingID, cause: "the delivery has no id and no Idempotency-Key header: " +
			"say where its id is with id_from, or set dedupe off"}
	}
	keep := x.config.Dedupe
	if who.digest {
		keep = x.digestFor
	}
	x.delivery.ID = x.mark(dedupe.IDKind, id, keep)
	x.delivery.PerBody = x.config.OnChangedBody == asNew
	x.replayProof = who.signed && !who.digest
	// Where the body is not signed, whoever could swap the id could change the body too.
	// A digest is guarded as well, since a replay can add or drop an unsigned id.
	if !x.replayProof && x.verdict.Signed.Has(schemes.Body) {
		// In lower case, since events takes every spelling for the same type.
		event := strings.ToLower(when(x.habits.SharesBodies, x.verdict.Event))
		guarded, window := string(x.delivery.Body[:])+event, cmp.Or(x.config.BodyGuard, x.replayWindow())
		if who.digest {
			window = min(window, keep)
		}
		x.delivery.Guard = x.mark(dedupe.GuardKind, guarded, window)
		x.replayProof = window > 0 && (!x.habits.SharesBodies || x.verdict.Signed.Has(schemes.Event))
	}
	return nil
}

func (x *exchange) hashBody() {
	if x.delivery.Body != [sha256.Size]byte{} {
		return
	}
	content := x.request.Body
	if x.verdict.Content != nil {
		content = x.verdict.Content
	} else if len(content) == 0 && x.verdict.Signed.Has(schemes.URL) {
		content = []byte(x.Target)
	}
	x.delivery.Body = sha256.Sum256(content)
}

func (x *exchange) bodySource() limiter.Source { return limiter.Source(x.delivery.Body[:]) }

func (x *exchange) mark(kind dedupe.Kind, value string, keep time.Duration) dedupe.Mark {
	if value == "" || keep < 0 {
		return dedupe.Mark{}
	}
	return dedupe.Mark{Key: dedupe.NewKey(kind, x.config.Name, value), TTL: keep}
}

// replayWindow is how long a captured request could pass the signature check.
func (x *exchange) replayWindow() time.Duration {
	if tolerance := x.keyring.Tolerance(); tolerance > 0 && x.verdict.Signed.Has(schemes.Timestamp) {
		// The age is compared in whole seconds, which adds one at each end.
		return 2 * (tolerance + time.Second)
	}
	if x.config.Dedupe < 0 {
		return defaultDedupe
	}
	return x.config.Dedupe
}

func (x *exchange) findIdentity() identity {
	if who := x.configuredIdentity(); who.id != "" {
		return who
	}
	if x.verdict.ID != "" {
		return identity{id: x.verdict.ID, signed: x.verdict.Signed.Has(schemes.ID)}
	}
	fallback := x.habits.WithoutID
	if fallback != schemes.Digest && fallback != schemes.Unchecked && !x.config.NoIdempotencyHeader {
		if who := x.headerIdentity(idempotencyHeader); who.id != "" {
			return who
		}
	}
	if fallback == schemes.Digest || fallback == schemes.HeaderOrDigest {
		return identity{id: sender.DigestID(x.delivery.Body), signed: true, digest: true}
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
		parts = append(parts, sender.DigestID(x.delivery.Body))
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
