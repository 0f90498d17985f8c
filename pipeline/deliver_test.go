package pipeline_test

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/iotest"
	"time"

	"github.com/caddyhookwall/caddy-hookwall/internal/message"
	"github.com/caddyhookwall/caddy-hookwall/pipeline"
	"github.com/caddyhookwall/caddy-hookwall/schemes"
)

func TestWhatTheApplicationReceives(t *testing.T) {
	rotating := []schemes.Key{{Secret: "whsec_b2xkLXNlY3JldC1vZi10aGUtcGlwZWxpbmU=", Slot: "current"}, {Secret: secret, Slot: "next"}}
	play(t, []scenario{
		{"every fact", config{Keys: rotating}, []step{{
			want: delivered, id: "msg_1", body: `{"type":"paid"}`, age: 5 * time.Second, header: pairs{"X-Own": "kept"},
			got: pairs{
				"Hookwall-Endpoint": "orders", "Hookwall-Scheme": "standard_webhooks", "Hookwall-Id": "msg_1",
				"Hookwall-Event": "paid", "Hookwall-Timestamp": "1799999995", "Hookwall-Slot": "next",
				"Hookwall-Signed": "body, id, event, timestamp", "X-Own": "kept", "Webhook-Id": "msg_1",
			},
		}}},
		{"facts that are unsigned or missing", config{SchemeName: "github"}, []step{{
			want: delivered, id: "guid", event: "push",
			got: pairs{"Hookwall-Id": "guid", "Hookwall-Event": "push", "Hookwall-Signed": "body", "Hookwall-Timestamp": ""},
		}}},
		{"a value cannot break out of its header", config{}, []step{{
			want: delivered, body: `{"type":"a\nHookwall-Slot: x"}`, got: pairs{"Hookwall-Event": digest("a\nHookwall-Slot: x")},
		}}},
		{"a client can neither supply nor drop them", config{}, []step{{
			want: delivered, id: "a",
			header: pairs{
				"Hookwall-Id": "x", "Hookwall-Event": "x", "Hookwall-Owner": "x", "Hookwall_slot": "x", "Hookwall.id": "x",
				"Hookwallet": "kept", "Connection": "Hookwall-Id, upgrade", "Upgrade": "websocket",
			},
			got: pairs{
				"Hookwall-Id": "a", "Hookwall-Event": "", "Hookwall-Owner": "", "Hookwall_slot": "", "Hookwall.id": "",
				"Hookwallet": "kept", "Connection": "", "Upgrade": "",
			},
		}}},
	})
}

func TestAChunkedBodyIsForwardedWithItsLength(t *testing.T) {
	r := open(t, config{}).send(step{chunked: true, body: sized(50_000), change: func(r *http.Request, _ *pipeline.Call) {
		r.Trailer = http.Header{"Hookwall-Id": {"x"}}
	}}).forwarded
	if r.ContentLength != 50_000 || r.Header.Get("Content-Length") != "50000" || r.TransferEncoding != nil || len(r.Trailer) > 0 {
		t.Errorf("got length %d, headers %v, encoding %v, trailers %v", r.ContentLength, r.Header, r.TransferEncoding, r.Trailer)
	}
	if r.Method != http.MethodPost || r.URL.RequestURI() != "/hooks?a=1" {
		t.Errorf("got %s %s", r.Method, r.URL)
	}
}

func TestWhenTheApplicationFails(t *testing.T) {
	then := func(first, second handler) handler {
		return func(w http.ResponseWriter, r *http.Request) error { return errors.Join(first(w, r), second(w, r)) }
	}
	aborts := func(http.ResponseWriter, *http.Request) error { panic(http.ErrAbortHandler) }
	hangs := func(_ http.ResponseWriter, r *http.Request) error { <-r.Context().Done(); return r.Context().Err() }
	compresses := func(w http.ResponseWriter, _ *http.Request) error {
		w.Header().Set("Content-Encoding", "gzip")
		return nil
	}
	half := answers(200, "text/plain", "half")
	play(t, []scenario{
		{"before a status, the retry gets through", config{}, []step{
			{want: "502 app backend_failed", id: "a", app: fails(nil), cause: "no handler"},
			{want: "502 app backend_failed", id: "a", app: then(compresses, fails(errors.New("dial app:3000"))), cause: "app:3000", reply: pairs{"Content-Encoding": ""}},
			{want: "504 app backend_timeout", id: "a", app: fails(os.ErrDeadlineExceeded)},
			{want: "aborted app", id: "a", app: aborts},
			{want: "504 app backend_timeout", id: "a", app: hangs, cause: "backend_timeout", reload: new(with(options{BackendTimeout: *lasting(time.Nanosecond)}))},
			{want: delivered, id: "a", reload: &config{}},
		}},
		{"after a status, that status decides", config{}, []step{
			{want: "aborted app", id: "a", app: then(half, aborts)},
			{want: duplicate, id: "a"},
			{want: delivered, id: "b", app: then(half, fails(io.ErrUnexpectedEOF)), text: "half"},
			{want: duplicate, id: "b"},
			{want: "aborted app", id: "c", app: then(crashes, aborts)},
			{want: "500 app", id: "c", app: then(crashes, half)},
			{want: delivered, id: "c", app: func(w http.ResponseWriter, _ *http.Request) error { return http.NewResponseController(w).Flush() }},
			{want: duplicate, id: "c"},
		}},
		{"half a reply is not replayed", with(options{OnDuplicate: "replay"}), []step{
			{want: "aborted app", id: "a", app: then(half, aborts)},
			{want: duplicate, id: "a"},
			{want: delivered, id: "b", app: then(compresses, answers(200, "text/plain", sized(20*kib)))},
			{want: duplicate, id: "b", reply: pairs{"Content-Encoding": ""}},
			{want: delivered, id: "c", app: then(compresses, half)},
			{want: "200", id: "c", header: pairs{"Accept-Encoding": "gzip"}, text: "half", reply: pairs{"Content-Encoding": "gzip"}},
		}},
	})
}

func TestTheApplicationFinishesAfterTheSenderHangsUp(t *testing.T) {
	ctx, hangUp := context.WithCancel(t.Context())
	defer hangUp()
	connected := func(r *http.Request, _ *pipeline.Call) { *r = *r.WithContext(ctx) }
	app := func(w http.ResponseWriter, r *http.Request) error {
		hangUp()
		if _, limited := r.Context().Deadline(); !limited || r.Context().Err() != nil {
			return errors.New("the request was cancelled, or has no time limit")
		}
		w.WriteHeader(http.StatusOK)
		return nil
	}
	open(t, config{}).run(
		step{want: delivered, id: "a", change: connected, app: app},
		step{want: duplicate, id: "a"},
		step{want: delivered, id: "gone before the claim", change: connected, app: app},
	)
}

// A ResponseRecorder takes the first status for the last, so this needs a server.
func TestEarlyHintsAreNoAnswer(t *testing.T) {
	g := open(t, config{})
	for _, c := range []struct{ final, want int }{{0, 502}, {500, 500}, {201, 201}, {201, 200}} {
		signed, call := g.request(step{id: "a"})
		call.Next = func(w http.ResponseWriter, _ *http.Request) error {
			if w.WriteHeader(http.StatusEarlyHints); c.final != 0 {
				w.WriteHeader(c.final)
			}
			return nil
		}
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			_ = g.endpoint.Serve(w, signed, *call, new(message.Outcome))
		}))
		response, err := server.Client().Get(server.URL)
		must(t, err)
		must(t, response.Body.Close())
		server.Close()
		if response.StatusCode != c.want {
			t.Errorf("103 then %d: got %d, want %d", c.final, response.StatusCode, c.want)
		}
	}
}

func TestConcurrentRequests(t *testing.T) {
	for name, c := range map[string]struct {
		id   string
		want int
	}{"copies are delivered once": {"a", 1}, "the budget is spent atomically": {"", 10}} {
		t.Run(name, func(t *testing.T) {
			g, results := open(t, with(options{RateLimit: new(10)})), make([]*result, 200)
			var senders sync.WaitGroup
			for i := range results {
				senders.Go(func() { results[i] = g.send(step{id: c.id}) })
			}
			senders.Wait()
			if got := len(slices.DeleteFunc(results, func(r *result) bool { return r.forwarded == nil })); got != c.want {
				t.Errorf("the application got %d requests, want %d", got, c.want)
			}
		})
	}
}

func reading(body io.Reader) func(*http.Request, *pipeline.Call) {
	return func(r *http.Request, _ *pipeline.Call) { r.Body = io.NopCloser(body) }
}

func TestReadingTheBody(t *testing.T) {
	g := open(t, with(options{MaxBody: 100, RejectionLimit: new(3)}))
	if got := g.send(step{}).deadlines; len(got) != 2 || !got[0].Equal(start.Add(30*time.Second)) || !got[1].IsZero() {
		t.Errorf("the read deadlines were %v, want 30 s and then none", got)
	}
	breaks := func(err error) func(*http.Request, *pipeline.Call) {
		return reading(io.MultiReader(strings.NewReader(`{"n":1}`), iotest.ErrReader(err)))
	}
	long := strings.NewReader(sized(1000))
	g.run(
		step{want: delivered, change: reading(iotest.DataErrReader(iotest.OneByteReader(strings.NewReader(`{"n":1}`))))},
		step{want: "408 body_timeout", change: breaks(os.ErrDeadlineExceeded), reply: pairs{"Connection": "close"}},
		step{want: "408 body_timeout", change: breaks(io.ErrUnexpectedEOF)},
		step{want: "413 payload_too_large", change: breaks(&http.MaxBytesError{Limit: 7}), cause: "request_body"},
		step{want: "413 payload_too_large", body: sized(1000), change: reading(long)},
		step{want: "413 payload_too_large", chunked: true, change: reading(long)},
	)
	if read := 1000 - long.Len(); read != 101 {
		t.Errorf("%d bytes of oversized bodies were read, want none of the declared one and 101 of the other", read)
	}
}
