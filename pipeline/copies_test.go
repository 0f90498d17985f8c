package pipeline_test

import (
	"bytes"
	"compress/gzip"
	"context"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/caddyhookwall/caddy-hookwall/dedupe"
	"github.com/caddyhookwall/caddy-hookwall/internal/store/embedded"
	"github.com/caddyhookwall/caddy-hookwall/pipeline"
	"github.com/caddyhookwall/caddy-hookwall/schemes"
)

const (
	elsewhere = "409 duplicate"
	// fresh dates itself at the start of a test, and firstTime is how a cause spells that.
	fresh     = `{"at":1800000000}`
	firstTime = "2027-01-15T08:00:00Z"
)

// onlyPushesAreDated is what a preset knows of a sender like GitHub.
func onlyPushesAreDated(_ *schemes.Request, event string) bool { return event == "push" }

func idless(signed schemes.Coverage, habits schemes.Habits, c pipeline.Config) pipeline.Config {
	if habits.WithoutID == schemes.HeaderOrRefuse {
		habits.WithoutID = schemes.HeaderOrDigest
	}
	return sender(signed, habits, c)
}

func below(path string) func(*http.Request, *pipeline.Call) {
	return func(_ *http.Request, call *pipeline.Call) { call.Below = path }
}

// leaving has the sender of a step hang up before the application answers.
func leaving(s step) step {
	var hangUp context.CancelFunc
	answer := s.app
	s.change = func(r *http.Request, _ *pipeline.Call) {
		var ctx context.Context
		ctx, hangUp = context.WithCancel(r.Context())
		*r = *r.WithContext(ctx)
	}
	s.app = func(w http.ResponseWriter, r *http.Request) error {
		if hangUp(); answer != nil {
			return answer(w, r)
		}
		w.WriteHeader(http.StatusOK)
		return nil
	}
	return s
}

func (g *gate) forget(id string, want int) {
	g.t.Helper()
	got, err := g.store.Store.(*embedded.Store).Forget(g.t.Context(), dedupe.NewKey(dedupe.IDKind, g.config.Name, id))
	if got != want || err != nil {
		g.t.Errorf("forgetting %s ended %d receipts with error %v, want %d", id, got, err, want)
	}
}

func TestVariantsOfOneID(t *testing.T) {
	habits := schemes.Habits{RetriesDiffer: true, Variant: func(r *schemes.Request) string { return r.JSON("version") }}
	const older, newer = `{"version":"1","k":"x"}`, `{"version":"2","k":"x"}`
	play(t, []scenario{
		{"each is delivered once, even at the same moment", withHabits(habits), []step{
			{want: delivered, id: "a", body: older, during: []step{
				{want: delivered, id: "a", body: newer, got: hasID("a")},
				{want: inProgress, id: "a", body: older},
			}},
			{want: duplicate, id: "a", body: older, cause: "by its id: the first delivery, a, arrived at " + firstTime + " with the same body"},
			{want: duplicate, id: "a", body: `{"version":"2"}`, cause: "with another body"},
			{want: delivered, id: "a", body: `{}`},
		}},
		{"a receipt without one matches any", withHabits(schemes.Habits{}), []step{
			{want: delivered, id: "a", body: older},
			{want: duplicate, id: "a", body: newer, reload: new(withHabits(habits))},
		}},
		{"id_from says by itself what is one delivery", sender(schemes.Body, habits, with(options{IDFrom: &pipeline.IDFrom{JSON: []string{"k"}}})), []step{
			{want: delivered, body: older}, {want: duplicate, body: newer},
		}},
	})
}

func TestUnsignedIDs(t *testing.T) {
	known := schemes.Habits{Dated: onlyPushesAreDated}
	play(t, []scenario{
		{"a repeatable body goes by its id", sender(schemes.Body, known, config{}), []step{
			{want: delivered, id: "a", event: "member", during: []step{{want: delivered, id: "b", event: "member"}}},
			{want: delivered, id: "c", event: "member"},
			{want: duplicate, id: "a", event: "member", cause: "by its id"},
		}},
		{"a dated body is guarded under every type", sender(schemes.Body, known, config{}), []step{
			{want: delivered, id: "a", event: "push", during: []step{{want: inProgress, id: "b", event: "member"}}},
			{want: duplicate, id: "b", event: "push", after: time.Hour, cause: "by the body guard: the first delivery, a, arrived at " + firstTime},
			{want: duplicate, id: "c", event: "member"},
			{want: duplicate, id: "d", event: "push"},
		}},
		{"a replay under a dated type blocks no real repeat", sender(schemes.Body, known, config{}), []step{
			{want: "500 app", id: "a", event: "member", app: crashes},
			{want: delivered, id: "replay", event: "push"},
			{want: delivered, id: "a", event: "member"},
			{want: delivered, id: "b", event: "member", after: 6 * day},
			{want: delivered, id: "late replay", event: "push", after: 6 * day},
			{want: delivered, id: "c", event: "member"},
		}},
		{"a replay under a repeatable type lifts no guard, though the first failed", sender(schemes.Body, known, config{}), []step{
			{want: "500 app", id: "a", event: "push", app: crashes},
			{want: delivered, id: "replay", event: "member"},
			{want: duplicate, id: "b", event: "push"}, {want: duplicate, id: "c", event: "member"},
		}},
		{"or was ignored", sender(schemes.Body, known, with(options{Events: []string{"member"}})), []step{
			{want: "200 ignored", id: "a", event: "push"},
			{want: delivered, id: "replay", event: "member"}, {want: duplicate, id: "b", event: "member"},
		}},
		{"a shared body is guarded per type", sender(schemes.Body, schemes.Habits{Dated: onlyPushesAreDated, SharesBodies: true}, config{}), []step{
			{want: delivered, id: "a", event: "push"},
			{want: delivered, id: "b", event: "member"},
			{want: delivered, id: "c", event: "member"},
			{want: duplicate, id: "d", event: "push"},
			{want: delivered, id: "e", event: "member", body: "{}"},
			{want: delivered, id: "f", event: "push", body: "{}"},
			{want: duplicate, id: "g", event: "push", body: "{}"},
			{want: delivered, id: "h", event: "member", body: "{}"},
		}},
		{"a written body_guard takes every body", sender(schemes.Body, known, config{}), []step{
			{want: delivered, id: "a", event: "member"},
			{want: delivered, id: "b", event: "member", reload: new(sender(schemes.Body, known, with(options{BodyGuard: lasting(time.Hour)})))},
			{want: duplicate, id: "c", event: "member"},
		}},
		{"Idempotency-Key keeps its guard", sender(schemes.Body, known, config{}), []step{
			{want: delivered, header: key("a"), event: "member"}, {want: duplicate, header: key("b"), event: "member"},
		}},
	})
}

func TestBodiesWithoutAnID(t *testing.T) {
	signed, stamped := idless(schemes.Body, schemes.Habits{}, config{}), idless(schemes.Body|schemes.Timestamp, schemes.Habits{}, config{})
	thrice := []step{{want: delivered, body: fresh, times: 3}}
	play(t, []scenario{
		{"one that dates itself is stopped at any age", stamped, []step{
			{want: delivered, body: fresh, got: hasID("")},
			{want: duplicate, body: fresh, header: key("added"), cause: digest(fresh)},
			{want: duplicate, body: fresh, after: 6 * day, cause: "by its body: the first delivery, " + digest(fresh)},
		}},
		{"its first arrival counts, though that failed", signed, []step{
			{want: "500 app", body: fresh, app: crashes},
			{want: delivered, body: fresh, after: time.Hour},
			{want: duplicate, body: fresh},
		}},
		{"a time that was far at first never dates it", signed, []step{
			{want: delivered, body: `{"due":1800003600}`},
			{want: delivered, body: `{"due":1800003600}`, after: time.Hour, times: 2},
		}},
		{"the preset's word replaces the search for a time", idless(schemes.Body, schemes.Habits{Dated: onlyPushesAreDated}, config{}), []step{
			{want: delivered, body: fresh, times: 2},
			{want: delivered, event: "push"}, {want: duplicate, event: "push"}, {want: duplicate, event: "member"},
		}},
		{"a shared one is known per type", idless(schemes.Body, schemes.Habits{SharesBodies: true}, config{}), []step{
			{want: delivered, body: fresh, event: "a"}, {want: delivered, body: fresh, event: "b"}, {want: duplicate, body: fresh, event: "B"},
		}},
		{"one that may repeat is stopped by its timestamp alone", stamped, []step{
			{want: delivered, during: []step{{want: inProgress}}},
			{want: duplicate, cause: "by its signed timestamp and signature"},
			{want: duplicate, header: key("added"), cause: "by its signed timestamp and signature"},
			{want: delivered, body: "{}"},
			{want: delivered, after: time.Second},
		}},
		{"whatever else is signed makes another signature", stamped, []step{
			{want: delivered, header: pairs{"Covers": "Shop", "Shop": "a"}},
			{want: delivered, header: pairs{"Covers": "Shop", "Shop": "b"}},
			{want: duplicate, header: pairs{"Covers": "Shop", "Shop": "b", "Unsigned": "c"}},
		}},
		{"without a timestamp it always passes", signed, []step{
			{want: delivered, during: []step{{want: delivered}}},
			{want: delivered, header: key("added")},
			{want: delivered},
		}},
		{"a token dates nothing", idless(0, schemes.Habits{}, config{}), thrice},
		{"nor does a token with a time", idless(schemes.Timestamp, schemes.Habits{}, config{}), thrice},
		{"nor a sender that repeats bodies", idless(schemes.Body, schemes.Habits{RepeatsBodies: true}, config{}), thrice},
		{"an unchecked sender's copy is stopped by its timestamp", idless(schemes.Body|schemes.Timestamp, schemes.Habits{WithoutID: schemes.Unchecked}, config{}), []step{
			{want: delivered, body: fresh}, {want: duplicate, body: fresh}, {want: delivered, body: fresh, after: time.Second},
		}},
		{"a replay that adds an id blocks none of its repeats", idless(schemes.Body, schemes.Habits{WithoutID: schemes.Unchecked}, config{}), []step{
			{want: delivered}, {want: delivered, id: "added"}, {want: delivered},
		}},
		{"a written body_guard takes every body", idless(0, schemes.Habits{}, with(options{BodyGuard: lasting(time.Hour)})), []step{
			{want: delivered}, {want: duplicate, after: 59 * time.Minute, cause: "by its body: the first delivery, " + digest(`{"n":1}`)},
			{want: delivered, after: 2 * time.Minute},
		}},
		{"and shortens no dated body's receipt", idless(schemes.Body, schemes.Habits{}, with(options{BodyGuard: lasting(time.Hour)})), []step{
			{want: delivered, body: fresh}, {want: duplicate, body: fresh, after: day},
		}},
		{"a method that is not signed makes no other signature", idless(schemes.Body|schemes.Timestamp, schemes.Habits{Methods: []string{"POST", "PUT"}}, config{}), []step{
			{want: delivered}, {want: duplicate, method: "PUT"}, {want: delivered, method: "PUT", header: pairs{"Covers-Method": "yes"}},
		}},
		{"so does id_from body", idless(0, schemes.Habits{}, with(options{IDFrom: &pipeline.IDFrom{Body: true}})), []step{{want: delivered}, {want: duplicate}}},
	})
}

func TestAStoreFailureStopsNoBodyThatMayRepeat(t *testing.T) {
	const refused = "503 unavailable"
	for _, c := range []struct {
		habits schemes.Habits
		steps  []step
	}{
		{schemes.Habits{WithoutID: schemes.Unchecked}, []step{{want: delivered}, {want: refused, id: "a"}}},
		{schemes.Habits{RepeatsBodies: true}, []step{{want: delivered}}},
		{schemes.Habits{Dated: onlyPushesAreDated}, []step{{want: delivered}, {want: refused, event: "push"}}},
		// Only the store knows whether this one held a near time when it first came.
		{schemes.Habits{}, []step{{want: refused}}},
	} {
		g := open(t, idless(schemes.Body, c.habits, config{}))
		g.store.failClaim = true
		g.run(c.steps...)
	}
}

func TestTheRetryAfterAHangUp(t *testing.T) {
	token := func(habits schemes.Habits) config { return idless(0, habits, config{}) }
	gone, retry := leaving(step{want: delivered}), step{want: duplicate, cause: "as the retry after a hang-up: the first delivery, hookwall_"}
	toQuery := func(_ *http.Request, call *pipeline.Call) { call.Target = "/hooks?a=2" }
	var closes context.CancelFunc
	play(t, []scenario{
		{"is one copy", token(schemes.Habits{}), []step{
			gone, {want: delivered, body: "{}"}, {want: delivered, event: "other"}, {want: delivered, change: toQuery}, retry, {want: delivered},
		}},
		{"for each sender that left", token(schemes.Habits{}), []step{
			leaving(step{want: delivered, during: []step{leaving(step{want: delivered})}}), retry, retry, {want: delivered},
		}},
		{"within an hour", token(schemes.Habits{}), []step{
			gone, {want: duplicate, after: 59 * time.Minute}, gone, {want: delivered, after: 61 * time.Minute},
		}},
		{"or the sender's own time", token(schemes.Habits{RetriesFor: day}), []step{gone, {want: duplicate, after: 23 * time.Hour}}},
		{"none from a sender that never retries", token(schemes.Habits{RetriesFor: -1}), []step{gone, {want: delivered}}},
		{"nor of a request that awaits none", token(schemes.Habits{AwaitsNoRetry: func(r *schemes.Request) bool { return r.JSON("n") == "" }}), []step{
			gone, retry, leaving(step{want: delivered, body: "{}"}), {want: delivered, body: "{}"},
		}},
		{"passes if the application failed", token(schemes.Habits{}), []step{leaving(step{want: "500 app", app: crashes}), {want: delivered}}},
		{"is used up by a copy with the same timestamp", idless(schemes.Body|schemes.Timestamp, schemes.Habits{}, config{}), []step{
			gone, {want: duplicate}, {want: delivered, after: time.Second},
		}},
		{"gets the reply that the sender missed", token(schemes.Habits{ReadsReply: true}), []step{
			leaving(step{want: "201 app", app: answers(201, "text/plain", "first")}), {want: "201", text: "first"}, {want: delivered},
		}},
		{"is not expected of a sender that closes after its answer", token(schemes.Habits{}), []step{
			{want: delivered, change: func(r *http.Request, _ *pipeline.Call) {
				var ctx context.Context
				ctx, closes = context.WithCancel(r.Context())
				*r = *r.WithContext(ctx)
			}, app: func(w http.ResponseWriter, _ *http.Request) error {
				w.WriteHeader(http.StatusOK)
				closes()
				return nil
			}},
			{want: delivered},
		}},
	})
}

func TestPathsBelowTheGuardedOne(t *testing.T) {
	byPath := with(options{DuplicatesBy: "path"})
	play(t, []scenario{
		{"a known id at another is refused", config{}, []step{
			{want: delivered, id: "a"},
			{want: elsewhere, id: "a", change: below("eu"), cause: "at another path"},
			{want: elsewhere, id: "a", change: below("eu"), body: "{}", cause: "with another body"},
			{want: duplicate, id: "a"},
			{want: delivered, id: "b", change: below("eu")},
			{want: elsewhere, id: "b", cause: "duplicates_by path"},
		}},
		{"so is a guarded body", sender(schemes.Body, schemes.Habits{}, config{}), []step{
			{want: delivered, id: "a"}, {want: elsewhere, id: "b", change: below("eu"), cause: "body guard"},
		}},
		{"duplicates_by path", sender(schemes.Body, schemes.Habits{}, byPath), []step{
			{want: delivered, id: "a", during: []step{{want: delivered, id: "a", change: below("eu")}}},
			{want: delivered, id: "a", change: below("us"), body: "{}"},
			{want: duplicate, id: "a", change: below("eu")},
			{want: duplicate, id: "b", change: below("eu")},
			{want: duplicate, id: "a"},
		}},
		{"keeps the history from before it was set", config{}, []step{
			{want: delivered, id: "a", change: below("eu")},
			{want: duplicate, id: "a", change: below("eu"), reload: &byPath},
			{want: delivered, id: "a"},
		}},
	})
}

func TestForgetTakesEitherID(t *testing.T) {
	for _, id := range []string{"first", "copy"} {
		g := open(t, sender(schemes.Body, schemes.Habits{}, config{}))
		g.run(step{want: delivered, id: "first"}, step{want: duplicate, id: "copy"})
		g.forget(id, 1)
		g.run(step{want: delivered, id: "copy"}, step{want: duplicate, id: "third", cause: "the first delivery, copy,"})
	}

	g := open(t, idless(schemes.Body|schemes.Timestamp, schemes.Habits{}, config{}))
	first := g.send(leaving(step{})).SenderID
	g.forget(first, 2) // its timestamp, and the retry that was awaited
	g.run(step{want: delivered})
	g.forget(g.send(step{}).SenderID, 1)
	g.run(step{want: delivered}, step{want: duplicate, header: key("added")})
	g.forget("added", 1)
	g.run(step{want: delivered, header: key("added")})
}

func TestAFloodOfCopiesLeavesFewNotes(t *testing.T) {
	g := open(t, sender(schemes.Body, schemes.Habits{}, config{}))
	g.run(step{want: delivered, id: "first"}, step{want: duplicate, id: "#", times: 50})
	g.forget("49", 0)
	g.forget("9", 1)
}

func TestResignedIDs(t *testing.T) {
	scheme, _ := schemes.Preset("standard_webhooks")
	ring, err := schemes.NewKeyring(scheme, []schemes.Key{{Secret: secret}}, 0)
	must(t, err)
	for name, c := range map[string]config{"checked": {}, "dedupe off": {Options: options{Dedupe: lasting(0)}}, "verify_only": {Options: options{VerifyOnly: true}}} {
		t.Run(name, func(t *testing.T) {
			c.Resign = ring
			g := open(t, idless(schemes.Body|schemes.Timestamp, schemes.Habits{}, c))
			idOf := func(s step, after time.Duration) string {
				g.elapsed.Add(int64(after))
				s.app = crashes
				return g.send(s).forwarded.Header.Get("Webhook-Id")
			}
			if first, retry := idOf(step{body: fresh}, 0), idOf(step{body: fresh}, time.Minute); first != digest(fresh) || retry != first {
				t.Errorf("a dated body got the ids %s and %s", first, retry)
			}
			if late := idOf(step{body: fresh}, time.Hour); name == "checked" && late != digest(fresh) {
				t.Errorf("its late retry got the id %s", late)
			}
			if first, same := idOf(step{}, 0), idOf(step{}, 0); first != same {
				t.Errorf("a repeatable body got %s, and with the same timestamp %s", first, same)
			}
			if got := idOf(step{header: key("own")}, 0); got != "own" {
				t.Errorf("a request with an Idempotency-Key got the id %s", got)
			}
			for _, signed := range []schemes.Coverage{schemes.Body | schemes.Timestamp, schemes.Body} {
				g.reload(idless(signed, schemes.Habits{}, c))
				taken := map[string]bool{}
				for range 3 {
					failed := idOf(step{body: "{}"}, time.Second)
					g.elapsed.Add(int64(time.Second))
					retry := g.send(step{body: "{}"}).forwarded.Header.Get("Webhook-Id")
					if taken[retry] || name == "checked" && retry != failed {
						t.Errorf("after %v were taken and %s failed, the next got %s", taken, failed, retry)
					}
					taken[retry] = true
				}
			}
		})
	}

	g := open(t, idless(schemes.Body|schemes.Timestamp, schemes.Habits{}, config{Resign: ring}))
	g.run(step{want: "500 app", app: crashes})
	g.elapsed.Store(int64(time.Second))
	other := g.send(step{}).forwarded.Header.Get("Webhook-Id")
	g.elapsed.Store(0)
	if exactRetry := g.send(step{}).forwarded.Header.Get("Webhook-Id"); exactRetry == other {
		t.Errorf("a retry and the event that overtook it both got %s", other)
	}
}

func TestRepeatsLeaveAQuarterOfTheBudget(t *testing.T) {
	limited := with(options{RateLimit: new(4)})
	flood := func(s step) []step {
		s.want, s.times = delivered, 3
		over := s
		over.want, over.times, over.id = "429 rate_limited", 1, strings.ReplaceAll(s.id, "#", "over")
		over.cause = "three quarters of the budget of 4"
		return []step{s, over, {want: delivered, id: "real", body: "{}"}}
	}
	paths := 0
	play(t, []scenario{
		{"under new ids", sender(schemes.Body, schemes.Habits{Dated: onlyPushesAreDated}, limited), flood(step{id: "#"})},
		{"without an id", idless(schemes.Body, schemes.Habits{}, limited), flood(step{})},
		{"at new paths", sender(schemes.Body|schemes.ID, schemes.Habits{}, with(options{RateLimit: new(4), DuplicatesBy: "path"})),
			flood(step{id: "a", change: func(_ *http.Request, call *pipeline.Call) {
				paths++
				call.Below = fmt.Sprint(paths)
			}})},
		{"real repeats that a timestamp tells apart may use it all", idless(schemes.Body|schemes.Timestamp, schemes.Habits{}, limited), []step{
			{want: delivered}, {want: delivered, after: time.Second}, {want: delivered, after: time.Second}, {want: delivered, after: time.Second},
		}},
	})
}

func TestKeptReplies(t *testing.T) {
	var packed bytes.Buffer
	packer := gzip.NewWriter(&packed)
	_, err := packer.Write([]byte("hello"))
	must(t, err)
	must(t, packer.Close())
	encoded := func(encoding string) handler {
		return func(w http.ResponseWriter, r *http.Request) error {
			w.Header().Set("Content-Encoding", encoding)
			return answers(201, "text/plain", packed.String())(w, r)
		}
	}
	accepts := func(text string) pairs { return pairs{"Accept-Encoding": text} }
	plain, first := pairs{"Content-Encoding": ""}, answers(201, "text/plain", "first")
	sometimes := schemes.Habits{ReadsReply: true, IgnoresReply: func(r *schemes.Request) bool { return r.JSON("ask") == "" }}
	play(t, []scenario{
		{"go by default to the requests whose sender reads them", withHabits(sometimes), []step{
			{want: "201 app", id: "a", app: first}, {want: duplicate, id: "a"},
			{want: "201 app", id: "b", body: `{"ask":1}`, app: first}, {want: "201", id: "b", body: `{"ask":1}`, text: "first"},
			{want: "201 app", id: "c", app: first, reload: new(sender(schemes.Body|schemes.ID, sometimes, with(options{OnDuplicate: "replay"})))},
			{want: "201", id: "c", text: "first"},
		}},
		{"come in an encoding that the client takes", with(options{OnDuplicate: "replay"}), []step{
			{want: "201 app", id: "a", app: encoded("gzip")},
			{want: "201", id: "a", header: accepts("br, GZIP;q=0.5"), text: packed.String(), reply: pairs{"Content-Encoding": "gzip"}},
			{want: "201", id: "a", header: accepts("*"), text: packed.String()},
			{want: "201", id: "a", header: accepts("*, gzip; q=0"), text: "hello", reply: plain},
			{want: "201", id: "a", text: "hello", reply: plain},
			{want: "201 app", id: "b", app: encoded("br")},
			{want: "201", id: "b", header: accepts("br"), text: packed.String()},
			{want: duplicate, id: "b", header: accepts("gzip"), reply: plain},
		}},
	})
}
