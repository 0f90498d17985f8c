package pipeline_test

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/caddyhookwall/caddy-hookwall/internal/forward"
	"github.com/caddyhookwall/caddy-hookwall/internal/message"
	"github.com/caddyhookwall/caddy-hookwall/pipeline"
)

func TestMistakesInOptions(t *testing.T) {
	list := func(items ...string) []string { return items }
	for want, o := range map[string]options{
		"tolerance cannot be negative":             {Tolerance: lasting(-1)},
		"rate_limit cannot be negative":            {RateLimit: new(-1)},
		"rejection_limit cannot be negative":       {RejectionLimit: new(-1)},
		"dedupe cannot be negative":                {Dedupe: lasting(-1)},
		"body_guard cannot be negative":            {BodyGuard: lasting(-1)},
		"backend_timeout cannot be negative":       {BackendTimeout: -1},
		"max_body must be between":                 {MaxBody: 1<<30 + 1},
		"methods: item 2 is not a method":          {Methods: list("post", "*")},
		"allow_from: item 2 is not an address":     {AllowFrom: list("Private-Ranges", "192.0.2.0/33")},
		"allow_from: item 1 is not an address":     {AllowFrom: list("fe80::1%eth0/64")},
		"content_types: item 1 is not a type":      {ContentTypes: list("json")},
		"content_types: item 1 holds an invisible": {ContentTypes: list("text/\u200bplain")},
		`events: "all" is no event type`:           {Events: list("ALL")},
		"events: item 2 is not one type":           {Events: list("Push Hook", "a.b c.d")},
		"events: item 2 ":                          {Events: list("a", "“b”")},
		"id_from takes exactly one":                {IDFrom: &pipeline.IDFrom{Header: "A", Body: true}},
		"id_from header needs a header's name":     {IDFrom: &pipeline.IDFrom{Header: "A B"}},
		"the JSON path":                            {IDFrom: &pipeline.IDFrom{JSON: list("a..b")}},
		"duplicates_by must be one of":             {DuplicatesBy: "host"},
		"on_duplicate must be one of":              {OnDuplicate: "deliver"},
		"on_changed_body must be one of":           {OnChangedBody: "accept"},
		"on_store_failure must be one of":          {OnStoreFailure: "accept"},
		"the rejection guard's mode must be one":   {RejectionMode: "off"},
		"payload must be one of":                   {Payload: "json"},
	} {
		_, fromNew := pipeline.New(with(o))
		for _, err := range []error{o.Check(), fromNew} {
			if err == nil || !strings.HasPrefix(err.Error(), want) {
				t.Errorf("got %v, want %s", err, want)
			}
		}
	}
}

// A managed endpoint adds a strict guard, and its own limits, to a directive's options.
func TestOnlyCheckRefusesWhatVerifyOnlyIgnores(t *testing.T) {
	o := options{VerifyOnly: true, RateLimit: new(1), RejectionMode: "strict"}
	if err := o.Check(); err == nil || !strings.Contains(err.Error(), "would ignore rate_limit") {
		t.Errorf("got %v", err)
	}
	open(t, with(o)).run(step{want: delivered, times: 2})
}

func TestOptionsInLooseSpellings(t *testing.T) {
	o := options{
		Methods: []string{" put"}, ContentTypes: []string{"+json; charset=utf-8"}, AllowFrom: []string{"private_ranges", " 192.0.2.1"},
		OnDuplicate: "Conflict", Payload: " ANY",
	}
	s := step{want: delivered, method: "PUT", body: "{", header: pairs{"Content-Type": "application/a+json"}}
	g := open(t, with(o))
	for _, s.from = range []string{"192.168.9.9", "172.31.0.1", "10.1.1.1", "127.9.9.9", "fd12::1", "::1", "192.0.2.1"} {
		s.id = s.from
		g.run(s)
	}
	s.want = "409 duplicate"
	g.run(s, step{want: "403 address_not_allowed", from: "172.32.0.1"}, step{want: "403 address_not_allowed", from: "192.0.2.2"})
	if o.Methods[0] != " put" || g.endpoint.BackendTimeout() != time.Minute {
		t.Errorf("the caller's methods are %q, and the timeout is %s", o.Methods, g.endpoint.BackendTimeout())
	}
}

func TestATestDeliveryPassesFromAnyAddress(t *testing.T) {
	g := open(t, with(options{AllowFrom: office, IDFrom: &pipeline.IDFrom{JSON: []string{"data.key"}}}))
	r, call := g.request(step{from: "198.51.100.1", forged: true})
	call.Target, call.Next = "/hooks", answers(204, "", "")
	reply, o := forward.NewRecorder(nil, kib), new(message.Outcome)
	must(t, g.endpoint.SignTest(r, call, "paid", reply))
	must(t, g.endpoint.Serve(reply, r, *call, o))
	if o.Result != message.Delivered || !o.Test || o.Event != "paid" || o.Client != call.Client || o.Directive != "orders" {
		t.Errorf("got %+v", o)
	}
}

func TestAProbeFindsOnlyHookwallsOwnRefusals(t *testing.T) {
	for code, want := range map[string]string{"not_found": "not_found", "backend_failed": ""} {
		w, r := httptest.NewRecorder(), httptest.NewRequest(http.MethodGet, "/", nil)
		pipeline.MakeProbe(r)
		if status := pipeline.Refuse(w, r, code); status != w.Code || pipeline.RefusalOf(w.Header(), w.Body.Bytes()) != want {
			t.Errorf("%s: got %d %s", code, status, w.Body)
		}
	}
}
