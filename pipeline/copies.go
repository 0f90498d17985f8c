package pipeline

import (
	"cmp"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"strings"
	"time"

	"github.com/caddyhookwall/caddy-hookwall/dedupe"
	"github.com/caddyhookwall/caddy-hookwall/internal/sender"
	"github.com/caddyhookwall/caddy-hookwall/schemes"
)

// An arrival is a verified request, as the rules for copies see it.
// docs/duplicates.md gives the rules.
type arrival struct {
	*Endpoint
	request       *schemes.Request
	verdict       *schemes.Verdict
	who           identity
	body          [sha256.Size]byte
	target, below string
}

// A plan says how the copies of one delivery are recognised.
type plan struct {
	// marks lacks the nonce and the token, which belong to the signature.
	marks dedupe.Delivery
	// id is the sender's, or stands in for it. soughtID is that of marks.Seek.ID.
	id, soughtID string
	// dated says that no real event repeats the body.
	dated bool
	// row notes that the body first arrived as dated. It is needed only if no receipt is left to say so.
	row dedupe.Note
	// replayProof says that the receipt will stop every copy, whatever is changed in one.
	replayProof bool
}

// plan goes by the request alone. The store may know that its body first arrived otherwise.
func (a *arrival) plan() plan {
	// Where the body is not signed, whoever could swap the id could change the body too.
	byIDAlone := a.who.id != "" && (a.who.signed || !a.signsBody() || a.config.BodyGuard < 0)
	if byIDAlone {
		p := a.idPlan()
		p.replayProof = a.who.signed && !a.config.DuplicatesByPath
		return p
	}
	dated, certain := a.isDated()
	p := a.bodyPlan(dated)
	if !certain && a.signsBody() {
		p.marks.Seek.Note = a.noteKey(!dated)
	}
	if certain {
		p.marks.Note, p.row = dedupe.Note{}, dedupe.Note{}
	}
	return p
}

// isDated reports whether no real event repeats the body, and whether every
// copy would get that answer, whatever its age, type and id.
func (a *arrival) isDated() (dated, certain bool) {
	switch {
	case a.who.id == "" && a.habits.WithoutID == schemes.Unchecked:
		return false, a.habits.RepeatsBodies
	case a.config.BodyGuard > 0:
		return true, true
	}
	return a.datesItself(), a.habits.RepeatsBodies
}

// datesItself goes by what the sender is known to do, whatever body_guard says.
func (a *arrival) datesItself() bool {
	switch {
	case a.habits.RepeatsBodies:
		return false
	case a.who.source == idempotencyKey:
		return true
	case a.habits.Dated != nil:
		return a.habits.Dated(a.request, a.verdict.Event)
	}
	return a.who.id != "" || a.signsBody() && holdsTimeNear(a.request, a.request.Now)
}

// mayHaveAged reports whether a body without an id could have been dated by a time that is no longer near.
func (a *arrival) mayHaveAged() bool {
	return a.signsBody() && a.habits.Dated == nil && !a.habits.RepeatsBodies && a.habits.WithoutID != schemes.Unchecked
}

// idPlan knows a delivery by the sender's id, if it has one.
func (a *arrival) idPlan() plan {
	p := plan{id: a.who.id, marks: dedupe.Delivery{
		ID: a.mark(dedupe.IDKind, a.who.id, a.config.Dedupe), Body: a.body,
		PerBody: a.who.id != "" && a.config.OnChangedBody == asNew, ByPath: a.config.DuplicatesByPath,
		Facts: dedupe.Facts{Path: dedupe.NewTag(a.below), Arrived: a.request.Now.Unix()},
	}}
	if a.who.source == sendersOwn && a.habits.Variant != nil {
		p.marks.Variant = dedupe.NewTag(a.habits.Variant(a.request))
	}
	return p
}

// bodyPlan is for a delivery whose id is missing, or could have been swapped.
// It also seeks what the other kind of body would have left, so that a copy
// gains nothing by passing for that kind.
func (a *arrival) bodyPlan(dated bool) plan {
	p, stamp := a.idPlan(), ""
	m := &p.marks
	p.dated = dated
	if !dated {
		stamp = a.stampID()
	}
	window := cmp.Or(a.config.BodyGuard, a.replayWindow(a.verdict))
	switch {
	case a.who.id != "":
		p.soughtID = stamp
	case dated:
		p.id, window = a.datedID(), min(window, a.digestFor)
		m.ID = a.mark(dedupe.IDKind, p.id, cmp.Or(when(a.config.BodyGuard > 0 && !a.datesItself(), window), a.digestFor))
	default:
		p.id = cmp.Or(stamp, uniqueID())
		m.ID = a.mark(dedupe.IDKind, stamp, min(a.replayWindow(a.verdict), a.digestFor))
		m.Seek.Once = a.retryMark(dedupe.HangUpKind).Key
	}
	if digest := sender.DigestID(a.body); a.who.id == "" && p.id != digest {
		p.soughtID = digest
	}
	m.Seek.ID = a.mark(dedupe.IDKind, p.soughtID, a.config.Dedupe).Key
	if !a.signsBody() {
		return p
	}

	// A body without an id is guarded as well, since a replay can add or drop an unsigned one.
	if guard := a.mark(dedupe.GuardKind, a.typedBody(), window); dated {
		m.Guard, m.Name = guard, dedupe.NewName(a.who.id)
	} else {
		m.Seek.Guard = guard.Key
	}
	p.row.Mark = dedupe.Mark{Key: a.noteKey(dated), TTL: cmp.Or(when(a.who.id == "", a.digestFor), a.config.Dedupe)}
	// A dated body's receipt stops its copies by itself, unless it was dated by a time, which ages.
	if !dated || a.habits.Dated == nil && a.who.id == "" {
		m.Note, p.row = p.row, dedupe.Note{}
	}
	p.replayProof = (m.Guard.TTL > 0 || a.who.id == "" && stamp != "") && !a.typeIsFree() && !m.ByPath
	return p
}

func (a *arrival) signsBody() bool { return a.verdict.Signed.Has(schemes.Body) }

// typeIsFree reports whether a copy can pass for a new delivery by changing its type.
func (a *arrival) typeIsFree() bool {
	return a.habits.SharesBodies && !a.verdict.Signed.Has(schemes.Event)
}

// typedBody is the body's digest, with the event type where one body comes under
// several. The type is in lower case, since events takes every spelling for the same.
func (a *arrival) typedBody() string {
	return string(a.body[:]) + strings.ToLower(when(a.habits.SharesBodies, a.verdict.Event))
}

// noteKey goes by type where the guard does, since one body may really be dated under one type and repeat under another.
func (a *arrival) noteKey(dated bool) dedupe.Key {
	return dedupe.NewKey(cmp.Or(when(dated, dedupe.DatedKind), dedupe.RepeatsKind), a.config.Name, a.typedBody())
}

// uniqueID stands in for the id of a delivery that nothing tells from a real repeat.
func uniqueID() string { return "hookwall_" + rand.Text() }

// datedID stands in for the id of a body that no real event repeats.
func (a *arrival) datedID() string {
	if typed := a.typedBody(); len(typed) > len(a.body) {
		return sender.DigestID(sha256.Sum256([]byte(typed)))
	}
	return sender.DigestID(a.body)
}

// stampID stands for a signed timestamp with its signature, and is empty without one.
// It is a digest of what was signed, since a signature has many spellings.
// A token that merely has a time, such as a JWT, may serve many requests and does not count.
func (a *arrival) stampID() string {
	v := a.verdict
	if !v.Signed.Has(schemes.Timestamp) || !a.signsBody() && v.Token == "" {
		return ""
	}
	signed := fmt.Appendf(nil, "%d %s %q %q %q %q", v.Timestamp.UnixNano(), when(v.SignsMethod, a.request.Method),
		when(v.Signed.Has(schemes.URL), a.target), v.Nonce, v.Token, a.typedBody())
	for _, name := range v.SignedHeaders {
		signed = fmt.Appendf(signed, " %q", a.request.Header.Get(name))
	}
	return sender.DigestID(sha256.Sum256(signed))
}

// retryMark is what a request has in common with its retry. It is not used for one that is never retried.
func (a *arrival) retryMark(kind dedupe.Kind) dedupe.Mark {
	const unknownRetries = time.Hour
	if a.habits.AwaitsNoRetry != nil && a.habits.AwaitsNoRetry(a.request) {
		return dedupe.Mark{}
	}
	request := fmt.Sprintf("%s%s %q %s", a.body[:], a.request.Method, a.verdict.Event, a.request.URL)
	return a.mark(kind, request, min(cmp.Or(a.habits.RetriesFor, unknownRetries), a.config.Dedupe))
}

// hangUpMarks await one retry of a request that was planned as p. The variant
// keeps two such requests apart, and the note lets forget find the receipt.
func (a *arrival) hangUpMarks(p *plan) dedupe.Delivery {
	retry := a.retryMark(dedupe.HangUpKind)
	return dedupe.Delivery{
		ID: retry, Body: a.body,
		Facts: dedupe.Facts{Variant: dedupe.NewTag(p.id), Path: p.marks.Path, Arrived: p.marks.Arrived, Name: dedupe.NewName(p.id)},
		Note:  dedupe.Note{Mark: a.mark(dedupe.IDKind, p.id, retry.TTL), For: retry.Key},
	}
}

// mark returns one that is not used for an empty value, or a time that is switched off.
func (e *Endpoint) mark(kind dedupe.Kind, value string, keep time.Duration) dedupe.Mark {
	if value == "" || keep < 0 {
		return dedupe.Mark{}
	}
	return dedupe.Mark{Key: dedupe.NewKey(kind, e.config.Name, value), TTL: keep}
}

// replayWindow is how long a captured request could pass the signature check.
func (e *Endpoint) replayWindow(v *schemes.Verdict) time.Duration {
	if tolerance := e.keyring.Tolerance(); tolerance > 0 && v.Signed.Has(schemes.Timestamp) {
		// The age is compared in whole seconds, which adds one at each end.
		return 2 * (tolerance + time.Second)
	}
	if e.config.Dedupe < 0 {
		return defaultDedupe
	}
	return e.config.Dedupe
}
