package pipeline_test

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/caddyhookwall/caddy-hookwall/pipeline"
	"github.com/caddyhookwall/caddy-hookwall/schemes"
)

const (
	delivered  = "200 app"
	duplicate  = "200 duplicate"
	inProgress = "409 in_progress"
	reused     = "409 idempotency_key_reused"
	replayed   = "401 replayed"
)

func nonce(value string) pairs { return pairs{"Nonce": value} }
func key(value string) pairs   { return pairs{"Idempotency-Key": value} }
func hasID(id string) pairs    { return pairs{"Hookwall-Id": id} }
func digest(of string) string  { return fmt.Sprintf("sha256:%x", sha256.Sum256([]byte(of))) }

func allDated(*schemes.Request, string) bool { return true }

func TestWhereTheIDComesFrom(t *testing.T) {
	from := func(source pipeline.IDFrom) config {
		return with(options{IDFrom: &source, ContentTypes: []string{"*"}})
	}
	longest := strings.Repeat("x", 255)
	play(t, []scenario{
		{"id_from header", from(pipeline.IDFrom{Header: "x-request-id"}), []step{
			{want: delivered, id: "a", header: pairs{"X-Request-Id": "r"}, got: pairs{"Hookwall-Id": "r", "Hookwall-Signed": "body, event, timestamp"}, body: `{"type":"t"}`},
			{want: reused, id: "b", header: pairs{"X-Request-Id": "r"}},
			{want: delivered, id: "a", got: hasID("a")},
		}},
		{"id_from json", from(pipeline.IDFrom{JSON: []string{"a", "b.0"}}), []step{
			{want: delivered, body: `{"a":"x","b":[12345678901234567890]}`, got: hasID("x:12345678901234567890")},
			{want: duplicate, body: `{"a":"x","b":[12345678901234567890]}`},
			{want: delivered, body: `{"a":"x:y","b":["z"]}`},
			{want: delivered, body: `{"a":"x","b":["y:z"]}`},
			{want: delivered, body: `{"a":"x"}`, id: "own", got: hasID("own")},
		}},
		{"id_from form", from(pipeline.IDFrom{Form: []string{"Sid", "Status"}}), []step{
			{want: delivered, header: form, body: "Sid=1&Status=sent"},
			{want: delivered, header: form, body: "Sid=1&Status=delivered"},
			{want: duplicate, header: form, body: "Sid=1&Status=sent"},
		}},
		{"id_from body", from(pipeline.IDFrom{Body: true}), []step{
			{want: delivered, id: "a", body: "{}", got: hasID(digest("{}"))},
			{want: duplicate, id: "b", body: "{}"},
			{want: delivered, id: "a", body: "[]"},
		}},
		{"the scheme's id, then Idempotency-Key", config{SchemeName: "stripe"}, []step{
			{want: delivered, body: `{"id":"evt"}`, header: key("k"), got: hasID("evt")},
			{want: duplicate, body: `{"id":"evt"}`, header: key("other")},
			{want: delivered, header: key(`"k"`), got: pairs{"Hookwall-Id": "k", "Hookwall-Signed": "body, timestamp"}},
			{want: duplicate, header: key("k"), after: day},
			{want: delivered, body: "{}", header: key(`"a\"b\\c"`), got: hasID(`a"b\c`)},
			{want: "400 missing_id", body: "[]", header: key(`""`)},
			{want: "400 missing_id", body: "[]", cause: "id_from"},
			{want: "400 missing_id", body: "[]", header: key("new"), reload: &config{SchemeName: "stripe", Options: options{IdempotencyHeader: new(false)}}},
			{want: delivered, times: 2, reload: &config{SchemeName: "stripe", Options: options{Dedupe: lasting(0)}}},
		}},
		{"a digest, for a sender with no id", withHabits(schemes.Habits{WithoutID: schemes.Digest, DigestFor: time.Hour, Dated: allDated}), []step{
			{want: delivered, header: key("k"), got: hasID("")},
			{want: duplicate, header: key("other"), after: 59 * time.Minute},
			{want: delivered, header: key("k"), body: "{}"},
			{want: delivered, after: 2 * time.Minute},
		}},
		{"no check, for a sender that repeats itself", withHabits(schemes.Habits{WithoutID: schemes.Unchecked}), []step{
			{want: delivered, times: 2},
		}},
		{"long and unprintable ids", config{SchemeName: "openemail"}, []step{
			{want: delivered, body: `{"id":"` + longest + `"}`, got: hasID(longest)},
			{want: delivered, body: `{"id":"` + longest + `1"}`, got: hasID(digest(longest + "1"))},
			{want: delivered, body: `{"id":"` + longest + `2"}`},
			{want: duplicate, body: `{"id":"` + longest + `1"}`},
			{want: delivered, body: `{"id":"a\r\nX: 1"}`, got: hasID(digest("a\r\nX: 1"))},
			{want: delivered, body: `{"id":"a\u0000"}`, got: hasID(digest("a\x00"))},
		}},
	})
}

func TestReceipts(t *testing.T) {
	first := answers(201, "text/xml", "<ok/>")
	play(t, []scenario{
		{"last 7 days", config{}, []step{
			{want: delivered, id: "a"},
			{want: duplicate, id: "a", after: 7*day - time.Second, text: `{"status":"duplicate"}`, reply: pairs{"Content-Type": "application/json"}},
			{want: delivered, id: "a", after: 2 * time.Second},
		}},
		{"last as long as dedupe", with(options{Dedupe: lasting(time.Hour)}), []step{
			{want: delivered, id: "a"}, {want: duplicate, id: "a", after: 59 * time.Minute}, {want: delivered, id: "a", after: 2 * time.Minute},
		}},
		{"go by name", config{}, []step{
			{want: delivered, id: "a"},
			{want: delivered, id: "a", reload: &config{Name: "other"}},
			{want: duplicate, id: "a", reload: &config{}},
		}},
		{"are kept only for a 2xx", config{}, []step{
			{want: "500 app", id: "a", app: crashes, text: "crashed"},
			{want: "400 app", id: "a", app: answers(400, "", "")},
			{want: "302 app", id: "a", app: answers(302, "", "")},
			{want: "299 app", id: "a", app: answers(299, "", "")},
			{want: duplicate, id: "a"},
		}},
		{"a claim lasts until the handler returns", config{}, []step{
			{want: delivered, id: "a", during: []step{
				{want: inProgress, id: "a", reply: pairs{"Retry-After": "1"}},
				{want: inProgress, id: "a", body: "{}", after: time.Hour, reload: &config{}},
				{want: delivered, id: "b"},
			}},
			{want: duplicate, id: "a"},
		}},
		{"503 for a sender that gives up on a 4xx", withHabits(schemes.Habits{GivesUpOn4xx: true}), []step{
			{want: delivered, id: "a", during: []step{{want: "503 in_progress", id: "a", reply: pairs{"Retry-After": "1"}}}},
		}},
		{"on_duplicate conflict", with(options{OnDuplicate: "conflict", OnChangedBody: "duplicate"}), []step{
			{want: delivered, id: "a"}, {want: "409 duplicate", id: "a"}, {want: "409 duplicate", id: "a", body: "{}"},
		}},
		{"on_duplicate replay", with(options{OnDuplicate: "replay", OnChangedBody: "duplicate"}), []step{
			{want: "201 app", id: "a", app: first},
			{want: "201", id: "a", text: "<ok/>", reply: pairs{"Content-Type": "text/xml"}},
			{want: "201", id: "a", body: "{}", text: "<ok/>"},
			{want: delivered, id: "long", app: answers(200, "text/plain", sized(20*kib)), text: sized(20 * kib)},
			{want: duplicate, id: "long"},
			{want: delivered, id: "longest", app: answers(200, "text/plain", sized(16*kib))},
			{want: "200", id: "longest", text: sized(16 * kib)},
			{want: "204 app", id: "empty", app: func(w http.ResponseWriter, _ *http.Request) error { w.WriteHeader(204); return nil }},
			{want: "204", id: "empty", reply: pairs{"Content-Type": "", "Content-Length": ""}},
		}},
		{"replay of a receipt that has no reply", config{}, []step{
			{want: "201 app", id: "a", app: first},
			{want: duplicate, id: "a", reload: new(with(options{OnDuplicate: "replay"}))},
		}},
		{"on_changed_body conflict", config{}, []step{
			{want: delivered, id: "a"}, {want: reused, id: "a", body: `{"n": 1}`, cause: "on_changed_body"}, {want: duplicate, id: "a"},
		}},
		{"on_changed_body deliver", with(options{OnChangedBody: "deliver"}), []step{
			{want: delivered, id: "a", body: `{"n":#}`, times: 3}, {want: duplicate, id: "a", body: `{"n":#}`, times: 3},
		}},
		{"Stripe's retries differ", config{SchemeName: "stripe"}, []step{
			{want: delivered, body: `{"id":"evt","pending_webhooks":2}`},
			{want: duplicate, body: `{"id":"evt","pending_webhooks":1}`},
			{want: reused, body: `{"id":"evt"}`, reload: &config{SchemeName: "stripe", Options: options{OnChangedBody: "conflict"}}},
		}},
		{"two GitHub Apps get one event at once", config{SchemeName: "github"}, []step{
			{want: delivered, id: "guid", body: `{"app":1}`, during: []step{
				{want: delivered, id: "guid", body: `{"app":2}`},
				{want: inProgress, id: "guid", body: `{"app":1}`},
			}},
			{want: duplicate, id: "guid", body: `{"app":1}`},
			{want: duplicate, id: "guid", body: `{"app":2}`},
		}},
	})
}

func TestBodyGuard(t *testing.T) {
	lasts := func(name string, c config, d time.Duration) scenario {
		return scenario{name, c, []step{
			{want: delivered, id: "a"}, {want: duplicate, id: "b", after: d - time.Second}, {want: delivered, id: "c", after: 5 * time.Second},
		}}
	}
	timed := func(c config) config { return sender(schemes.Body|schemes.Timestamp, schemes.Habits{}, c) }
	untimed := func(c config) config { return sender(schemes.Body, schemes.Habits{}, c) }
	twice := []step{{want: delivered, id: "a"}, {want: delivered, id: "b"}, {want: duplicate, id: "a"}}
	play(t, []scenario{
		{"a hit does not record the new id", untimed(config{}), []step{
			{want: delivered, id: "a"}, {want: duplicate, id: "b"}, {want: delivered, id: "b", body: "{}"},
		}},
		{"is claimed and released with the id", untimed(config{}), []step{
			{want: "500 app", id: "a", app: crashes, during: []step{{want: inProgress, id: "b"}}},
			{want: delivered, id: "b"},
		}},
		lasts("as long as the receipt", untimed(config{}), 7*day),
		lasts("twice the tolerance", timed(config{}), 10*time.Minute),
		lasts("twice a chosen tolerance", timed(with(options{Tolerance: lasting(time.Minute)})), 2*time.Minute),
		lasts("the timestamp is not checked", timed(with(options{Tolerance: lasting(0), Dedupe: lasting(day)})), day),
		lasts("as long as body_guard", config{SchemeName: "github", Options: options{BodyGuard: lasting(time.Hour)}}, time.Hour),
		lasts("body_guard overrides a habit", sender(schemes.Body, schemes.Habits{RepeatsBodies: true}, with(options{BodyGuard: lasting(time.Hour)})), time.Hour),
		{"off", config{SchemeName: "github", Options: options{BodyGuard: lasting(0)}}, twice},
		{"off for a sender that repeats bodies", sender(schemes.Body, schemes.Habits{RepeatsBodies: true}, config{}), twice},
		{"none for a signed id", config{}, twice},
		{"none for a signed Idempotency-Key", sender(schemes.Body, schemes.Habits{}, config{}), []step{
			{want: delivered, header: pairs{"Idempotency-Key": "a", "Covers": "Idempotency-Key"}, got: pairs{"Hookwall-Signed": "body, id"}},
			{want: delivered, header: pairs{"Idempotency-Key": "b", "Covers": "Idempotency-Key"}},
		}},
		{"goes by body and type for a sender that shares bodies", sender(schemes.Body, schemes.Habits{SharesBodies: true}, config{}), []step{
			{want: delivered, id: "a", event: "orders/create"},
			{want: delivered, id: "b", event: "orders/paid"},
			{want: duplicate, id: "c", event: "orders/create"},
			{want: duplicate, id: "d", event: "Orders/creatE"},
		}},
		{"and otherwise by body alone", untimed(config{}), []step{
			{want: delivered, id: "a", event: "create"}, {want: duplicate, id: "b", event: "delete"},
		}},
	})
}

func TestNoncesAndTokens(t *testing.T) {
	token := pairs{"Token": "t"}
	play(t, []scenario{
		{"a nonce is recorded with its delivery", sender(schemes.Body|schemes.ID, schemes.Habits{}, with(options{RateLimit: new(4)})), []step{
			{want: "400 invalid_payload", id: "a", header: nonce("n"), body: "{"},
			{want: "400 missing_id", header: nonce("n")},
			{want: "500 app", id: "a", header: nonce("n"), app: crashes},
			{want: delivered, id: "a", header: nonce("n"), during: []step{{want: inProgress, id: "b", header: nonce("n")}}},
			{want: replayed, id: "a", header: nonce("n")},
			{want: replayed, id: "b", header: nonce("n")},
			{want: reused, id: "a", header: nonce("m"), body: "{}"},
			{want: delivered, id: "b", header: nonce("m"), body: "{}"},
		}},
		{"a nonce outlasts dedupe off, and its reuse feeds the guard", sender(schemes.Body, schemes.Habits{}, with(options{Dedupe: lasting(0), RejectionLimit: new(1)})), []step{
			{want: delivered, header: nonce("n")},
			{want: replayed, header: nonce("n"), after: day},
			{want: "429 rate_limited quietly", header: nonce("n")},
		}},
		{"a token stays with its first body, even after a release", sender(schemes.Timestamp, schemes.Habits{}, config{}), []step{
			{want: "500 app", id: "a", header: token, app: crashes},
			{want: replayed, id: "a", header: token, body: "{}"},
			{want: replayed, id: "b", header: token, body: "{}", after: 9 * time.Minute},
			{want: delivered, id: "a", header: token},
			{want: duplicate, id: "a", header: token},
		}},
		{"so does a duplicate's token", sender(schemes.Timestamp, schemes.Habits{}, config{}), []step{
			{want: delivered, id: "a", header: pairs{"Token": "first"}},
			{want: duplicate, id: "a", header: token},
			{want: replayed, id: "b", header: token, body: "{}"},
		}},
	})
}

func TestStoreFailure(t *testing.T) {
	g := open(t, with(options{RejectionLimit: new(1), RateLimit: new(2)}))
	g.store.failClaim = true
	g.run(step{want: "503 unavailable", id: "a", times: 3, cause: errDisk.Error()})

	g.store.failClaim, g.store.failKeep = false, true
	res := g.send(step{id: "a", app: answers(202, "text/plain", "taken")})
	if res.summary() != "202 app" || res.Body.String() != "taken" || !errors.Is(res.StoreError, errDisk) {
		t.Errorf("got %s %q with the store error %v, want the application's 202 and the error", res.summary(), res.Body, res.StoreError)
	}
	g.run(step{want: delivered, id: "a"})
}

func TestOnStoreFailureDeliver(t *testing.T) {
	g := open(t, sender(schemes.Timestamp, schemes.Habits{}, with(options{OnStoreFailure: "deliver", RateLimit: new(2)})))
	g.store.failClaim = true
	g.run(step{want: "503 unavailable", id: "a", header: nonce("n")})
	g.run(step{want: "503 unavailable", id: "a", header: pairs{"Token": "t"}})
	for range 2 {
		if res := g.send(step{id: "a"}); res.summary() != delivered || !errors.Is(res.StoreError, errDisk) {
			t.Errorf("got %s with the store error %v", res.summary(), res.StoreError)
		}
	}
	g.run(step{want: "429 rate_limited", id: "b"})
}
