package pipeline_test

import (
	"io"
	"net/http"
	"net/netip"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/caddyhookwall/caddy-hookwall/internal/message"
	"github.com/caddyhookwall/caddy-hookwall/pipeline"
	"github.com/caddyhookwall/caddy-hookwall/schemes"
)

var (
	plainText = pairs{"Content-Type": "text/plain"}
	form      = pairs{"Content-Type": formType}
	office    = []string{"192.0.2.0/24", "2001:db8::/32"}
)

func nested(depth int) string { return strings.Repeat("[", depth) + strings.Repeat("]", depth) }

// One request has every fault, and loses them one by one.
func TestTheFirstFailureDecides(t *testing.T) {
	g := open(t, with(options{AllowFrom: office, MaxBody: 20, RateLimit: new(1), RejectionLimit: new(5), RejectionMode: "strict"}))
	g.run(step{want: "401 invalid_signature", forged: true, from: "192.0.2.66", times: 5}, step{want: "200 app", id: "used"})
	s := step{from: "198.51.100.1", method: "PUT", body: sized(21), header: plainText, forged: true, id: "used"}
	for _, stage := range []struct {
		want string
		mend func()
	}{
		{"403 address_not_allowed", func() { s.from = "192.0.2.66" }},
		{"405 method_not_allowed", func() { s.method = "POST" }},
		{"429 rate_limited quietly", func() { s.from = "192.0.2.1" }},
		{"413 payload_too_large", func() { s.body = "{" }},
		{"415 unsupported_content_type", func() { s.header = nil }},
		{"429 rate_limited", func() { g.elapsed.Add(int64(time.Minute)) }},
		{"401 invalid_signature", func() { s.forged = false }},
		{"400 invalid_payload", func() { s.body = "{}" }},
		{"409 idempotency_key_reused", func() { s.id = "fresh" }},
		{"200 app", func() {}},
	} {
		s.want = stage.want
		g.run(s)
		stage.mend()
	}
}

func TestEachCheck(t *testing.T) {
	play(t, []scenario{
		{"address", with(options{AllowFrom: office}), []step{
			{want: "403 address_not_allowed", from: "192.0.3.1", cause: "allow_from"},
			{want: "403 address_not_allowed", change: func(_ *http.Request, c *pipeline.Call) { c.Client = netip.Addr{} }},
			{want: "200 app", from: "::ffff:192.0.2.9"},
			{want: "200 app", from: "2001:db8::1%eth0"},
		}},
		{"method", config{}, []step{
			{want: "405 method_not_allowed", method: "GET", noBody: true, reply: pairs{"Allow": "POST"}, cause: "methods"},
			{want: "200 app", method: "PUT", reload: new(with(options{Methods: []string{"PUT", "GET"}}))},
			{want: "405 method_not_allowed", reply: pairs{"Allow": "PUT, GET"}},
		}},
		{"size", config{}, []step{
			{want: "200 app", body: sized(1 << 20)},
			{want: "200 app", body: sized(1 << 20), chunked: true},
			{want: "413 payload_too_large", body: sized(1<<20 + 1), cause: "max_body", reply: pairs{"Connection": "close"}},
			{want: "413 payload_too_large", body: sized(1<<20 + 1), chunked: true, cause: "max_body"},
		}},
		{"a preset's size, unless overridden", config{SchemeName: "github"}, []step{
			{want: "200 app", body: sized(3 << 20)},
			{want: "413 payload_too_large", body: sized(101), reload: &config{SchemeName: "github", Options: options{MaxBody: 100}}},
		}},
		{"content type", config{}, []step{
			{want: "200 app", header: pairs{"Content-Type": "Application/JSON ; charset=UTF-8"}},
			{want: "200 app", header: pairs{"Content-Type": "application/cloudevents+json"}},
			{want: "415 unsupported_content_type", header: pairs{"Content-Type": "application/jsonp"}, cause: "content_types"},
			{want: "415 unsupported_content_type", header: pairs{"Content-Type": "text/plain; x=+json"}},
			{want: "415 unsupported_content_type", header: pairs{"Content-Type": ""}},
			{want: "415 unsupported_content_type", header: form},
			{want: "200 app", header: plainText, body: "not JSON", reload: new(with(options{ContentTypes: []string{"TEXT/*"}}))},
			{want: "415 unsupported_content_type"},
		}},
		{"signature and timestamp", config{}, []step{
			{want: "401 missing_signature", header: pairs{"Webhook-Signature": ""}},
			{want: "401 invalid_signature", forged: true},
			{want: "401 missing_timestamp", header: pairs{"Webhook-Timestamp": ""}},
			{want: "401 invalid_timestamp", header: pairs{"Webhook-Timestamp": "noon"}},
			{want: "401 missing_id", header: pairs{"Webhook-Id": ""}},
			{want: "200 app", age: 300 * time.Second},
			{want: "200 app", age: -300 * time.Second},
			{want: "401 stale_timestamp", age: 301 * time.Second, cause: "301 s ago"},
			{want: "401 stale_timestamp", age: -301 * time.Second, cause: "clock"},
			{want: "200 app", age: day, reload: new(with(options{Tolerance: lasting(0)}))},
		}},
		{"a scheme's own verdicts", withHabits(schemes.Habits{}), []step{
			{want: "401 key_not_bound", header: pairs{"Refuse": "key_not_bound"}},
			{want: "401 invalid_signature", header: pairs{"Refuse": "unheard_of"}},
			{want: "503 unavailable", header: pairs{"Refuse": "outage"}, cause: "key server"},
		}},
		{"payload", with(options{ContentTypes: []string{"application/json", formType}}), []step{
			{want: "200 app", body: " {\n  \"a\" : 1.0\n}\n"},
			{want: "200 app", body: nested(64)},
			{want: "400 invalid_payload", body: nested(65)},
			{want: "400 invalid_payload", body: `"text"`},
			{want: "400 invalid_payload", body: `{} {}`},
			{want: "400 invalid_payload", noBody: true},
			{want: "400 invalid_payload", body: "\x1f\x8b", header: pairs{"Content-Encoding": "gzip"}, cause: "compressed"},
			{want: "200 app", body: "a=1&b=%20", header: form},
			{want: "400 invalid_payload", body: "a=%zz", header: form},
		}},
		{"a sender that sends no body", withHabits(schemes.Habits{Bodyless: true}), []step{
			{want: "200 app", id: "a", noBody: true, header: pairs{"Content-Type": ""}},
			{want: "200 app", id: "b", noBody: true},
			{want: "415 unsupported_content_type", id: "c", header: plainText},
		}},
		{"a refusal uses up no id", with(options{MaxBody: 20}), []step{
			{want: "401 invalid_signature", id: "a", forged: true},
			{want: "400 invalid_payload", id: "a", body: "{"},
			{want: "413 payload_too_large", id: "a", body: sized(21)},
			{want: "200 app", id: "a"},
		}},
		{"route", config{}, []step{
			{want: "404 not_found", change: func(_ *http.Request, c *pipeline.Call) { c.Disguised = true }},
			{want: "503 unavailable", change: func(_ *http.Request, c *pipeline.Call) { c.State = nil }},
		}},
	})
}

func TestRejectionGuard(t *testing.T) {
	const forgery, closed = "401 invalid_signature", "429 rate_limited quietly"
	play(t, []scenario{
		{"60 a minute, and lenient", config{}, []step{
			{want: forgery, forged: true, times: 60},
			{want: closed, forged: true, after: 20500 * time.Millisecond, reply: pairs{"Retry-After": "40"}},
			{want: closed, header: plainText},
			{want: "200 app", id: "a"},
			{want: "200 duplicate", id: "a"},
			{want: forgery, forged: true, after: 39500 * time.Millisecond},
		}},
		{"strict", with(options{RejectionLimit: new(1), RejectionMode: "strict"}), []step{
			{want: forgery, forged: true},
			{want: closed, id: "a", reply: pairs{"Retry-After": "60"}},
			{want: closed, id: "a", after: 59 * time.Second, reply: pairs{"Retry-After": "1"}},
			{want: "200 app", id: "a", after: time.Second},
		}},
		{"counts checks 5, 6, 8 and 9", with(options{RejectionLimit: new(4), MaxBody: 20}), []step{
			{want: "413 payload_too_large", body: sized(21)},
			{want: "415 unsupported_content_type", header: plainText},
			{want: forgery, forged: true},
			{want: "400 invalid_payload", body: "{"},
			{want: closed, forged: true},
		}},
		{"counts nothing else", sender(schemes.Body|schemes.ID, schemes.Habits{}, with(options{RejectionLimit: new(1), RateLimit: new(2)})), []step{
			{want: "405 method_not_allowed", method: "PUT"},
			{want: "400 missing_id"},
			{want: "503 unavailable", header: pairs{"Refuse": "outage"}},
			{want: "200 app", id: "a"},
			{want: "409 idempotency_key_reused", id: "a", body: "{}"},
			{want: "500 app", id: "b", app: crashes},
			{want: "429 rate_limited", id: "c"},
			{want: "415 unsupported_content_type", header: plainText},
		}},
		{"per address, IPv6 by /64, and per endpoint", with(options{RejectionLimit: new(1)}), []step{
			{want: forgery, forged: true, from: "192.0.2.1"},
			{want: closed, forged: true, from: "::ffff:192.0.2.1"},
			{want: forgery, forged: true, from: "192.0.2.2"},
			{want: forgery, forged: true, from: "2001:db8:0:1::1"},
			{want: closed, forged: true, from: "2001:db8:0:1:ffff::2"},
			{want: forgery, forged: true, from: "2001:db8:0:2::1"},
			{want: closed, forged: true, reload: new(with(options{RejectionLimit: new(1)}))},
			{want: forgery, forged: true, reload: &config{Name: "other", Options: options{RejectionLimit: new(1)}}},
		}},
		{"off", with(options{RejectionLimit: new(0), RejectionMode: "strict"}), []step{{want: forgery, forged: true, times: 70}}},
	})
}

// A pausedBody lets something happen between a request's headers and its body.
type pausedBody struct {
	io.ReadCloser
	meanwhile func()
}

func (b pausedBody) Read(p []byte) (int, error) {
	b.meanwhile()
	return b.ReadCloser.Read(p)
}

func TestGuardThatClosesWhileABodyArrives(t *testing.T) {
	for mode, want := range map[string]string{"strict": "429 rate_limited quietly", "lenient": "200 app"} {
		g := open(t, with(options{RejectionLimit: new(1), RejectionMode: mode}))
		g.run(step{want: want, id: "a", change: func(r *http.Request, _ *pipeline.Call) {
			r.Body = pausedBody{r.Body, sync.OnceFunc(func() { g.run(step{want: "401 invalid_signature", forged: true}) })}
		}})
	}
}

func TestDeliveryBudget(t *testing.T) {
	const spent = "429 rate_limited"
	play(t, []scenario{
		{"600 a minute, and a 429 uses up no id", config{}, []step{
			{want: "200 app", id: "a#", times: 600},
			{want: spent, id: "late", from: "192.0.2.2", after: 15 * time.Second, reply: pairs{"Retry-After": "45"}, cause: "rate_limit"},
			{want: "200 app", id: "late", after: 45 * time.Second},
		}},
		{"spent only by what is verified and new", with(options{RateLimit: new(2), Events: []string{"paid"}}), []step{
			{want: "200 app", id: "a", during: []step{{want: "409 in_progress", id: "a", times: 3}}},
			{want: "401 invalid_signature", forged: true, times: 3},
			{want: "400 invalid_payload", body: "{", times: 3},
			{want: "200 duplicate", id: "a", times: 3},
			{want: "409 idempotency_key_reused", id: "a", body: "{}", times: 3},
			{want: "200 ignored", body: `{"type":"viewed"}`, times: 3},
			{want: "200 app", id: "b"},
			{want: spent, id: "c"},
		}},
		{"replays of what the application refuses leave room", with(options{RateLimit: new(8)}), []step{
			{want: "500 app", id: "captured", app: crashes, times: 6},
			{want: spent, id: "captured", times: 20},
			{want: "200 app", id: "real#", body: `{"real":#}`, times: 2},
			{want: "200 app", id: "captured", after: time.Minute},
		}},
		{"replays under made-up event types leave room", config{SchemeName: "shopify", Options: options{RateLimit: new(8)}}, []step{
			{want: "200 app", id: "a#", event: "made/up#", times: 6},
			{want: spent, id: "b#", event: "more/up#", times: 20},
			{want: "200 app", id: "real#", event: "orders/create", body: `{"real":#}`, times: 2},
		}},
		{"replays under new ids leave room without the body guard", config{SchemeName: "github", Options: options{BodyGuard: lasting(0), RateLimit: new(8)}}, []step{
			{want: "200 app", id: "a#", times: 6},
			{want: spent, id: "b#", times: 20},
			{want: "200 app", id: "real#", body: `{"real":#}`, times: 2},
		}},
		{"replays leave room without the duplicate check", with(options{Dedupe: lasting(0), RateLimit: new(8)}), []step{
			{want: "200 app", id: "captured", times: 6},
			{want: spent, id: "captured", times: 20},
			{want: "200 app", id: "real#", body: `{"real":#}`, times: 2},
		}},
		{"goes by name", with(options{RateLimit: new(1)}), []step{
			{want: "200 app"},
			{want: spent, reload: new(with(options{RateLimit: new(1)}))},
			{want: "200 app", reload: &config{Name: "other", Options: options{RateLimit: new(1)}}},
		}},
		{"off", with(options{RateLimit: new(0)}), []step{{want: "200 app", times: 601}}},
		{"none where a 429 would lose the delivery, unless set", config{SchemeName: "github"}, []step{
			{want: "200 app", body: `{"n":#}`, times: 601},
			{want: "200 app", body: `{}`, reload: &config{SchemeName: "github", Options: options{RateLimit: new(1)}}},
			{want: spent, body: `[]`},
		}},
	})
}

func TestTheDefaultBudgetLetsACardAuthorizationThrough(t *testing.T) {
	payment := step{want: "200 app", times: 600, body: `{"id":"evt_#","type":"invoice.paid"}`}
	authorization := step{want: "200 app", body: `{"id":"evt_card","type":"issuing_authorization.request"}`}
	open(t, config{SchemeName: "stripe"}).run(payment, step{want: "429 rate_limited", body: `{"id":"evt_more"}`}, authorization)
	authorization.want = "429 rate_limited"
	open(t, config{SchemeName: "stripe", Options: options{RateLimit: new(600)}}).run(payment, authorization)
}

func TestEvents(t *testing.T) {
	play(t, []scenario{
		{"filter", with(options{Events: []string{"invoice.*", "Charge.Failed"}}), []step{
			{want: "200 app", body: `{"type":"invoice.payment.failed"}`},
			{want: "200 app", body: `{"type":"charge.failed"}`},
			{want: "200 app", body: `[{"type":"batched"}]`},
			{want: "401 invalid_signature", body: `{"type":"other"}`, forged: true},
			{want: "200 ignored", id: "a", body: `{"type":"my.invoice.paid"}`, text: `{"status":"ignored"}`, reply: pairs{"Content-Type": "application/json"}},
			{want: "200 app", id: "a", body: `{"type":"my.invoice.paid"}`, reload: &config{}},
		}},
		{"after the payload check, and across slashes", config{SchemeName: "shopify", Options: options{Events: []string{"ord*"}}}, []step{
			{want: "400 invalid_payload", event: "carts/update", body: "{"},
			{want: "200 ignored", event: "carts/update"},
			{want: "200 app", event: "orders/create"},
		}},
	})
}

func TestSlack(t *testing.T) {
	const challenge = `{"type":"url_verification","challenge":"abc"}`
	unsigned := pairs{"Content-Type": formType, "X-Slack-Signature": ""}
	g := open(t, config{SchemeName: "slack", Options: options{Events: []string{"message"}, RejectionLimit: new(2), OnDuplicate: "accept"}})
	g.run(
		step{want: "200", body: "ssl_check=1&token=x", header: unsigned, times: 3},
		step{want: "200", body: challenge, text: "abc", times: 2, reply: pairs{"X-Content-Type-Options": "nosniff"}},
		step{want: "401 invalid_signature", body: challenge, forged: true},
		step{want: "401 missing_signature", body: "command=/deploy", header: unsigned},
		step{want: "200 app", body: `{"event_id":"Ev1"}`},
	)
	for want, s := range map[message.Result]step{
		message.Handshake: {body: "ssl_check=1", header: unsigned},
		message.Ignored:   {body: `{"event_id":"Ev2","event":{"type":"reaction_added"}}`},
		message.Duplicate: {body: `{"event_id":"Ev1"}`},
	} {
		if res := g.send(s); res.summary() != "200" || res.Body.Len() > 0 || res.Outcome.Result != want {
			t.Errorf("%s: got %s %q as %s, want an empty 200", want, res.summary(), res.Body, res.Outcome.Result)
		}
	}
	g.run(
		step{want: "200 app", body: "command=/deploy", header: form, app: answers(200, "text/plain", "on it"), reload: &config{SchemeName: "slack"}},
		step{want: "200", body: "command=/deploy", header: form, text: "on it"},
	)
}

func TestObserve(t *testing.T) {
	marked := pairs{"Hookwall-Endpoint": "", "Hookwall-Scheme": "", "Hookwall-Id": "", "Hookwall-Signed": "", "Hookwall-Slot": "", "Connection": ""}
	claims := pairs{"Hookwall-Id": "mine", "Hookwall-Refusal": "none", "Connection": "Hookwall-Refusal"}
	play(t, []scenario{
		{"refuses nothing", with(options{Observe: true, AllowFrom: office, MaxBody: 40 * kib, RateLimit: new(2)}), []step{
			{want: "200 app address_not_allowed", from: "198.51.100.1", got: marked},
			{want: "200 app method_not_allowed", method: "PUT", got: marked},
			{want: "200 app payload_too_large", body: sized(100 * kib), got: marked},
			{want: "200 app payload_too_large", body: sized(100 * kib), chunked: true},
			{want: "200 app unsupported_content_type", header: plainText},
			{want: "200 app invalid_signature", forged: true, header: claims, got: marked},
			{want: "500 app invalid_payload", body: "{", app: crashes, got: marked},
			{want: "200 app unavailable", change: func(_ *http.Request, c *pipeline.Call) { c.State = nil }},
			{want: "200 app", id: "a", header: claims, got: pairs{"Hookwall-Id": "a"}},
			{want: "200 app duplicate", id: "a", got: marked},
			{want: "200 app", id: "b"},
			{want: "200 app rate_limited", id: "c"},
		}},
		{"passes a body that memory cannot hold", config{BodyMemory: 4 * kib, Options: options{Observe: true}}, []step{
			{want: "200 app unavailable", body: sized(200 * kib)},
		}},
	})
}

func TestVerifyOnly(t *testing.T) {
	play(t, []scenario{
		{"checks size and signature alone", with(options{VerifyOnly: true, MaxBody: 20}), []step{
			{want: "413 payload_too_large", body: sized(21)},
			{want: "401 invalid_signature", forged: true, times: 70},
			{want: "401 stale_timestamp", age: time.Hour},
			{want: "200 app", method: "PUT", header: plainText},
			{want: "200 app", body: "{", id: "a", times: 601, got: pairs{"Hookwall-Id": "a"}},
		}},
		{"records a nonce at once", sender(schemes.Body, schemes.Habits{}, with(options{VerifyOnly: true})), []step{
			{want: "500 app", header: nonce("n"), app: crashes, during: []step{{want: "401 replayed", header: nonce("n")}}},
			{want: "401 replayed", header: nonce("n")},
			{want: "200 app", header: nonce("m")},
		}},
	})
}
