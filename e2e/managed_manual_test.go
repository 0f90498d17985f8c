package e2e

import (
	"encoding/json"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/caddyhookwall/caddy-hookwall/internal/endpoints"
)

func TestTheDocumentedMultiTenantServiceWorks(t *testing.T) {
	t.Parallel()
	page, app, hooks, ops := readPage(t, "../docs/managed.md"), startBackend(t), freeAddress(t), freeAddress(t)
	global, sites, _ := strings.Cut(strings.TrimPrefix(fencedBlocks(page, "caddyfile")[0], "{"), "\n}\n")
	s := startCaddy(t, config{
		global: global + "\ndebug",
		more:   strings.NewReplacer("\nhooks.example.com", "\nhttp://"+hooks, "ops.example.com", "http://"+ops, "app:3000", app.address).Replace(sites),
		env:    []string{"HOOKWALL_ENCRYPTION_KEY=" + otherSecret, "HOOKWALL_TOKEN=" + apiToken},
	})

	s.address = ops
	created := s.callAPI("Bearer "+apiToken, http.MethodPost, "/hookwall/endpoints", regexp.MustCompile(`--json '(.*)'`).FindStringSubmatch(page)[1])
	var e endpoints.View
	if must(t, json.Unmarshal([]byte(created.body), &e)); created.status != http.StatusCreated {
		t.Fatalf("got %d %s", created.status, created.body)
	}
	if got := s.callAPI("Bearer "+apiToken, http.MethodGet, "/hookwall/status", ""); got.body != "" {
		t.Errorf("the application's token reaches more than the endpoints: %s", got.body)
	}

	s.address = hooks
	s.enqueue(t, eventFor(t, e, "evt_1").with("Hookwall-Owner", "customer-43"))
	s.awaitQueue(t, e.ID, 0, 0, 1)
	got := app.last(t)
	got.wantHeaders(t, map[string]string{"Hookwall-Owner": "customer-42", "Hookwall-Endpoint": e.ID, "Hookwall-Handler": "billing"})
	if got.RequestURI != "/internal/billing-event" {
		t.Errorf("the backend got %s", got.RequestURI)
	}
	s.stop()
	wantPhrases(t, s.log(), "/webhooks/REDACTED")
	s.wantNowhere(t, keyIn(e), e.Secret, otherSecret)
}
