package storetest

import (
	"math/rand/v2"
	"net/http"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/caddyhookwall/caddy-hookwall/dedupe"
	"github.com/caddyhookwall/caddy-hookwall/internal/message"
)

// model is the contract in its plainest form: it drops nothing, and has no file.
type model struct {
	*walk
	now time.Duration
	// records are oldest first.
	records []*record
	held    []heldClaim
}

// A record is a receipt, a bound token or a note. Its marks' TTLs are the times at which they end.
type record struct {
	dedupe.Delivery
	reply *message.Reply
	hadID bool
}

type heldClaim struct {
	dedupe.Delivery
	claim dedupe.Claim
}

func (m *model) has(stored dedupe.Mark, key dedupe.Key) bool {
	return stored.Key == key && stored.TTL > m.now
}

// store returns d as it would be stored now.
func (m *model) store(d dedupe.Delivery, reply *message.Reply) *record {
	for _, mark := range [...]*dedupe.Mark{&d.ID, &d.Guard, &d.Nonce, &d.Token, &d.Note.Mark} {
		if mark.TTL > 0 {
			mark.TTL += m.now
		}
	}
	return &record{d, reply, d.ID.TTL > 0}
}

func (m *model) receipt(d dedupe.Delivery, reply *message.Reply) *record {
	d.Token, d.Note = dedupe.Mark{}, dedupe.Note{}
	return m.store(d, reply)
}

func (m *model) meet(d dedupe.Delivery, r *record) (state dedupe.State, by dedupe.By) {
	differ := func(a, b dedupe.Tag) bool { return a != b && a != "" && b != "" }
	apart := differ(d.Variant, r.Variant) || d.ByPath && differ(d.Path, r.Path)
	for _, rule := range [...]struct {
		holds bool
		state dedupe.State
		by    dedupe.By
	}{
		{m.has(r.Nonce, d.Nonce.Used()) || m.has(r.Token, d.Token.Used()) && r.Body != d.Body, dedupe.Replayed, 0},
		{m.has(r.Note.Mark, d.Seek.Note), dedupe.Noted, 0},
		{!apart && m.has(r.ID, d.ID.Used()) && r.Body == d.Body, dedupe.Duplicate, dedupe.ByID},
		{!apart && m.has(r.ID, d.Seek.ID) && r.Body == d.Body, dedupe.Duplicate, dedupe.BySoughtID},
		{!apart && (m.has(r.Guard, d.Guard.Used()) || m.has(r.Guard, d.Seek.Guard)), dedupe.Duplicate, dedupe.ByGuard},
		{m.has(r.ID, d.Seek.Once) && !r.PerBody, dedupe.Duplicate, dedupe.ByOnce},
		{!apart && m.has(r.ID, d.ID.Used()) && !r.PerBody && !d.PerBody, dedupe.Changed, dedupe.ByID},
	} {
		if rule.holds {
			return rule.state, rule.by
		}
	}
	return dedupe.New, 0
}

func (m *model) answer(d dedupe.Delivery) (want dedupe.Result) {
	for _, r := range m.records {
		if state, by := m.meet(d, r); state > want.State {
			want = dedupe.Result{State: state, Match: dedupe.Match{By: by, First: r.Facts, Reply: r.reply}}
		}
	}
	if want.State > dedupe.Duplicate {
		want.Match = dedupe.Match{}
	} else if want.By < dedupe.ByGuard {
		want.First.Name = ""
	}
	for _, h := range m.held {
		if state, _ := m.meet(d, m.receipt(h.Delivery, nil)); state != dedupe.New {
			want.State = max(want.State, dedupe.InProgress)
		}
	}
	return want
}

// randomDelivery draws from few values, so that they meet. Its TTLs end in 5 s
// and the clock moves by tens, so no step falls on an expiry, or on half of a note's.
func randomDelivery(random *rand.Rand, step int) dedupe.Delivery {
	draw := func(kind dedupe.Kind, percentUsed int) dedupe.Mark {
		ttl := time.Duration(5+10*random.IntN(30)) * time.Second
		if random.IntN(100) >= percentUsed {
			ttl = 0
		}
		return mark(kind, strconv.Itoa(random.IntN(6)), ttl)
	}
	tag := func() dedupe.Tag { return pick(random, "", dedupe.NewTag(""), dedupe.NewTag("a"), dedupe.NewTag("b")) }
	d := dedupe.Delivery{
		ID: draw(dedupe.IDKind, 90), Guard: draw(dedupe.GuardKind, 40),
		Nonce: draw(dedupe.NonceKind, 20), Token: draw(dedupe.TokenKind, 20),
		Body: digest(strconv.Itoa(random.IntN(3))), PerBody: random.IntN(4) == 0, ByPath: random.IntN(3) == 0,
		Note: dedupe.Note{Mark: draw(dedupe.IDKind, 30), For: draw(pick(random, dedupe.IDKind, dedupe.GuardKind), 80).Used()},
		Seek: dedupe.Seek{
			ID: draw(dedupe.IDKind, 20).Used(), Guard: draw(dedupe.GuardKind, 20).Used(),
			Note: draw(dedupe.IDKind, 10).Used(),
		},
	}
	// Ids that are sought once have no guard, and so come from values of their own.
	d.Seek.Once = draw(dedupe.HangUpKind, 30).Used()
	if random.IntN(6) == 0 {
		d.ID, d.Guard = draw(dedupe.HangUpKind, 100), dedupe.Mark{}
	}
	if random.IntN(4) > 0 {
		d.Facts = dedupe.Facts{Variant: tag(), Path: tag(), Arrived: int64(1 + step), Name: pick(random, "", dedupe.NewName(strconv.Itoa(step)))}
		d.Endpoint = pick(random, "", dedupe.NewTag(modelIDs[0]), dedupe.NewTag(modelIDs[1]))
	}
	return d
}

func runModel(t *testing.T, open func(*testing.T) Subject) {
	const cases = "by guard, by id, by once, by sought_id, changed, duplicate, edited, in_progress, new, noted, purged, replayed"
	runWalks(t, open, 3, 1200, cases, func(w *walk) func() { return (&model{walk: w}).next })
}

func (m *model) next() {
	switch choice := m.random.IntN(30); {
	case choice < 3:
		m.advanceBy(m.random.IntN(10))
	case choice == 3:
		m.forget(key(dedupe.IDKind, strconv.Itoa(m.random.IntN(6))))
	case choice == 4 && m.random.IntN(4) == 0:
		pick(m.random, m.purge, m.editReplies)()
	case choice < 13 && len(m.held) > 0:
		m.settleClaim()
	default:
		m.claim(randomDelivery(m.random, m.step))
	}
	if m.random.IntN(5) == 0 {
		m.subject.Disturb(len(m.held) == 0)
	}
}

// advanceBy moves the clock by tens of seconds.
func (m *model) advanceBy(tens int) {
	by := time.Duration(tens) * 10 * time.Second
	m.now += by
	m.subject.Advance(by)
}

// compare claims a delivery in the store, and checks the answer.
func (m *model) compare(d dedupe.Delivery) dedupe.Result {
	want, found := m.answer(d), claim(m.T, m.subject, d)
	m.expect("Claim", []any{describe(found), found.By, found.First}, []any{describe(want), want.By, want.First}, nil)
	m.note(stateNames[want.State], true)
	return found
}

// claim claims a delivery, and records what that changes.
func (m *model) claim(d dedupe.Delivery) {
	found := m.compare(d)
	m.note("by "+byNames[found.By], true)
	oldest := func(holds func(*record) bool) int { return slices.IndexFunc(m.records, holds) }
	if once := oldest(func(r *record) bool { return m.has(r.ID, d.Seek.Once) && !r.PerBody }); once >= 0 && found.State == dedupe.Duplicate {
		m.records[once].ID.TTL = 0
	}
	if found.State != dedupe.New {
		return
	}
	m.held = append(m.held, heldClaim{d, found.Claim})
	if oldest(func(r *record) bool { return m.has(r.Token, d.Token.Key) }) < 0 {
		m.records = append(m.records, m.store(dedupe.Delivery{Token: d.Token, Body: d.Body}, nil))
	}
	if oldest(func(r *record) bool {
		return r.Note.Key == d.Note.Key && r.Note.For == d.Note.For && r.Note.TTL > m.now+d.Note.TTL/2
	}) < 0 {
		m.records = append(m.records, m.store(dedupe.Delivery{Note: d.Note}, nil))
	}
}

func (m *model) settleClaim() {
	i := m.random.IntN(len(m.held))
	h := m.held[i]
	m.held = slices.Delete(m.held, i, i+1)
	var reply *message.Reply
	switch m.random.IntN(3) {
	case 0:
		check(m.T, h.claim.Release(m.Context()))
		return
	case 1:
		reply = &message.Reply{Status: 200, Header: http.Header{"Content-Type": {"text/plain"}}, Body: []byte(strconv.Itoa(m.step))}
	}
	check(m.T, h.claim.Keep(m.Context(), reply))
	m.records = append(m.records, m.receipt(h.Delivery, reply))
}

func (m *model) forget(id dedupe.Key) {
	keys, want := []dedupe.Key{id}, 0
	for _, r := range m.records {
		if m.has(r.Note.Mark, id) && r.Note.For != (dedupe.Key{}) {
			keys = append(keys, r.Note.For)
		}
	}
	for _, r := range m.records {
		// An id that has ended still leads to its guard, unless it was never used.
		byID := r.hadID && slices.Contains(keys, r.ID.Key)
		if byID && r.ID.TTL > m.now || (byID || slices.Contains(keys, r.Guard.Key)) && r.Guard.TTL > m.now {
			want++
			r.Guard.TTL = 0
		}
		if byID {
			r.ID.TTL = 0
		}
	}
	got, err := m.subject.Forget(m.Context(), id)
	m.expect("Forget", got, want, err)
}

// purge erases an endpoint's receipts. Its claims, tokens and notes stay.
func (m *model) purge() {
	id, before := pick(m.random, modelIDs[:2]...), len(m.records)
	m.records = slices.DeleteFunc(m.records, func(r *record) bool { return r.Endpoint == dedupe.NewTag(id) })
	m.note("purged", len(m.records) < before)
	check(m.T, m.subject.Purge(m.Context(), id))
}

// editReplies lengthens the bodies that end in an even digit, which leaves one that is shown twice as it is.
func (m *model) editReplies() {
	edit := func(body []byte) []byte {
		if body[len(body)-1]%2 == 1 {
			return nil
		}
		return []byte(string(body) + "-1")
	}
	for _, r := range m.records {
		if r.reply != nil && edit(r.reply.Body) != nil {
			r.reply = &message.Reply{Status: r.reply.Status, Header: r.reply.Header, Body: edit(r.reply.Body)}
			m.note("edited", true)
		}
	}
	check(m.T, m.subject.EditReplies(m.Context(), edit))
}
