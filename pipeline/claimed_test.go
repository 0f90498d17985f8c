package pipeline_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/caddyhookwall/caddy-hookwall/pipeline"
)

func TestTheOutcomeHasTheFactsOfEachRequest(t *testing.T) {
	github, stripe := config{SchemeName: "github"}, config{SchemeName: "stripe"}
	const event = `{"id":"evt_1","type":"paid"}`
	for name, c := range map[string]struct {
		config config
		step   step
		want   string
	}{
		"delivered":   {github, step{id: "a", event: "push", chunked: true}, "size 7 app 200 verified"},
		"failed":      {github, step{id: "a", app: answers(500, "", "")}, "size 7 app 500 verified"},
		"no answer":   {github, step{id: "a", app: fails(http.ErrServerClosed)}, "size 7 app 0 verified"},
		"forged":      {github, step{id: "a", event: "push", forged: true}, `size 7 real-looking "a" "push"`},
		"unsigned":    {github, step{id: "a", header: pairs{"X-Hub-Signature-256": "", "X-Hub-Signature": ""}}, `size 7 "a" ""`},
		"a scrap":     {github, step{id: "a", header: pairs{"X-Hub-Signature-256": "sha256=00"}}, `size 7 "a" ""`},
		"stale":       {stripe, step{body: event, age: time.Hour}, `size 28 real-looking "evt_1" "paid"`},
		"unread":      {config{SchemeName: "github", Options: options{AllowFrom: []string{"10.0.0.1"}}}, step{id: "a"}, `size 7 real-looking "a" ""`},
		"unprintable": {stripe, step{body: `{"id":"\u001b"}`, forged: true}, `size 15 real-looking "sha256:77adfc95029e73b173f60e556f915b0cd8850848111358b1c370fb7c154e61fd" ""`},
		"id_from": {
			config{SchemeName: "github", Options: options{IDFrom: &pipeline.IDFrom{JSON: []string{"n"}}}},
			step{id: "a", forged: true}, `size 7 real-looking "1" ""`,
		},
		"a token as the id": {
			config{SchemeName: "bearer", Options: options{IDFrom: &pipeline.IDFrom{Header: "Authorization"}}},
			step{forged: true}, `size 7 real-looking "" ""`,
		},
	} {
		o := open(t, c.config).send(c.step).Outcome
		got := []string{fmt.Sprint("size ", o.Size)}
		if o.AppTook > 0 {
			got = append(got, fmt.Sprint("app ", o.AppStatus))
		}
		if o.RealLooking {
			got = append(got, "real-looking")
		}
		if o.Verified {
			got = append(got, "verified")
		} else {
			got = append(got, fmt.Sprintf("%q %q", o.ClaimedID, o.ClaimedEvent))
		}
		if got := strings.Join(got, " "); got != c.want {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}

func TestAClosedGuardStillTellsTheOperatorWhatWasWrong(t *testing.T) {
	g := open(t, with(options{RejectionLimit: new(1)}))
	g.send(step{forged: true})
	o := g.send(step{id: "a", forged: true}).Outcome
	if o.Code != "rate_limited" || o.GuardedCode != "invalid_signature" || !strings.Contains(o.GuardedCause, "secret") || !o.RealLooking || o.ClaimedID != "a" {
		t.Errorf("the outcome is %+v", o)
	}
}
