package schemes

import (
	"cmp"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"
)

// carrying returns a POST whose content type fits its body, with headers as name, value, name, value.
func carrying(body string, headers ...string) *Request {
	r := &Request{Method: http.MethodPost, URL: "https://a.example/in", Header: http.Header{}, Body: []byte(body)}
	r.Header.Set("Content-Type", cmp.Or(map[byte]string{'{': jsonType, '[': jsonType, '<': "application/xml"}[body[0]], formType))
	for pair := range slices.Chunk(headers, 2) {
		r.Header.Set(pair[0], pair[1])
	}
	return r
}

func inPayload(event string) string { return "payload=" + url.QueryEscape(event) }

type datedCase struct {
	event, body string
	dated       bool
}

func (c datedCase) check(t *testing.T, scheme string, r *Request) {
	t.Helper()
	if got := presets[scheme].habits.Dated(r, c.event); got != c.dated {
		t.Errorf("%s %s %s, sent as %q: dated is %v", scheme, c.event, c.body, r.MediaType(), got)
	}
}

func TestWhichEventsOfAForgeAreDated(t *testing.T) {
	const repository = `"repository":{"id":1,"updated_at":"2026-01-01T12:00:00Z"}`
	const issue = `"issue":{"id":2,"updated_at":"2026-01-01T12:00:00Z"}`
	shared := []datedCase{
		{"push", `{"before":"a1","after":"b2",` + repository + `}`, true},
		{"issues", `{"action":"opened",` + issue + `}`, true},
		{"issues", `{"action":"labeled",` + issue + `}`, false},
		{"issue_comment", `{"action":"created","comment":{"id":3}}`, true},
		{"issue_comment", `{"action":"edited","comment":{"id":3}}`, false},
		{"pull_request", `{"action":"closed","pull_request":{"merged_at":"2026-01-01T12:00:00Z"}}`, true},
		{"pull_request", `{"action":"closed","pull_request":{"merged_at":null}}`, false},
		{"pull_request", `{"action":"edited","pull_request":{"merged_at":"2026-01-01T12:00:00Z"}}`, false},
		{"workflow_run", `{"action":"completed","workflow_run":{"id":4}}`, true},
		{"create", `{"ref":"v1",` + repository + `}`, false},
		{"delete", `{"ref":"v1",` + repository + `}`, false},
		{"a_type_of_the_future", `{"action":"created",` + repository + `}`, false},
		{"", `{"action":"created"}`, false},
	}
	gitea := append([]datedCase{
		{"wiki", `{"action":"edited","page":"Home","comment":"",` + repository + `}`, false},
		{"release", `{"action":"updated","release":{"id":5}}`, false},
		{"pull_request_approved", `{"action":"reviewed","review":{"content":""}}`, false},
		{"issues", `{"action":"closed",` + issue + `}`, false},
		{"issues", `{"action":"edited",` + issue + `}`, false},
		{"push", `{"before":"a1","after":"a1"}`, false},
		{"push", `{"before":"0000","after":"b2"}`, false},
		{"push", `{"before":"b2","after":"0000"}`, false},
	}, shared...)
	for scheme, cases := range map[string][]datedCase{
		"gitea": gitea, "forgejo": gitea,
		"github": append([]datedCase{
			{"membership", `{"action":"added","team":{"id":6}}`, false},
			{"membership", `{"ref":"refs/heads/main","commits":[]}`, true},
			{"issues", `{"action":"closed",` + issue + `}`, true},
			{"issues", `{"action":"closed","issue":{"id":2}}`, false},
			{"github_app_authorization", `{"action":"revoked"}`, false},
			{"pull_request", `{"action":"labeled","pull_request":{"updated_at":"2026-01-01T12:00:00Z"}}`, false},
			{"check_run", `{"action":"rerequested","check_run":{"id":7}}`, false},
			{"workflow_dispatch", `{"inputs":{},` + repository + `}`, false},
			{"repository_dispatch", `{"action":"created","client_payload":{}}`, false},
			{"release", `{"action":"published","release":{"id":5}}`, true},
		}, shared...),
	} {
		for _, c := range cases {
			c.check(t, scheme, carrying(c.body))
			c.check(t, scheme, carrying(inPayload(c.body)))
			if scheme != "github" {
				c.check(t, scheme, &Request{Method: http.MethodGet, URL: "https://a.example/in?" + inPayload(c.body)})
			}
		}
	}
}

func TestWhichBodiesAreDated(t *testing.T) {
	const at = `"2026-01-01T12:00:00Z"`
	for scheme, cases := range map[string][]datedCase{
		"shopify": {
			{"orders/paid", `{"id":1,"updated_at":` + at + `}`, true},
			{"orders/paid", `{"id":1,"created_at":` + at + `}`, false},
			{"orders/paid", `{"updated_at":` + at + `}`, false},
			{"orders/paid", `{"id":1,"updated_at":null}`, false},
			{"orders/paid", `<?xml version="1.0"?><order><id type="integer">1</id><updated-at>noon</updated-at></order>`, true},
			{"orders/paid", `<order><id>1</id><updated-at nil="true"/><customer><updated-at>noon</updated-at></customer></order>`, false},
			{"orders/paid", `<order><id>1`, false},
			{"refunds/create", `{"id":1}`, true},
			{"orders/create", `{"currency":"EUR"}`, false},
			{"inventory_levels/update", `{"available":5,"updated_at":` + at + `}`, false},
			{"products/update", `{"id":1,"updated_at":` + at + `}`, true},
			{"products/update", `{"id":1,"variants":[{"price":"20.00"}]}`, false},
			{"app/uninstalled", `{"id":1,"updated_at":` + at + `}`, false},
			{"locales/create", `{"locale":"de"}`, false},
			{"Product/update", `{"topic":"Product","action":"update"}`, false},
			{"", `{"kind":"FULFILLMENT_REQUEST"}`, false},
		},
		"slack": {
			{"", "command=%2Fdeploy&trigger_id=1.2.c", true},
			{"", inPayload(`{"type":"view_submission","trigger_id":"1.2.c"}`), true},
			{"", inPayload(`{"type":"block_actions","actions":[{"action_ts":"1767268800.000100"}]}`), true},
			{"", inPayload(`{"type":"block_suggestion","container":{"message_ts":"1767268800.000100"}}`), false},
			{"", inPayload(`{"type":"view_closed","view":{"id":"V1"}}`), false},
		},
		"bitbucket": {
			{"repo:push", `{"push":{"changes":[{"new":{"target":{"date":` + at + `}}}]}}`, false},
			{"repo:updated", `{"changes":{}}`, false},
			{"pullrequest:fulfilled", `{"pullrequest":{"id":1}}`, true},
			{"repo:refs_changed", `{"date":` + at + `}`, true},
			{"pr:modified", `{"date":` + at + `}`, false},
		},
		"adyen": {
			{"balancePlatform.transfer.updated", `{"data":{"id":"T1","sequenceNumber":2}}`, true},
			{"balancePlatform.accountHolder.updated", `{"timestamp":` + at + `}`, true},
			{"balancePlatform.dispute.updated", `{"data":{"id":"D1","createdAt":` + at + `}}`, false},
			{"terminalSettings.modified", `{"createdAt":` + at + `}`, false},
			{"", `{"notificationItems":[{"NotificationRequestItem":{"pspReference":"1"}},{}]}`, true},
		},
		"razorpay": {{"payment.captured", `{"created_at":1767268800}`, true}, {"payment.captured", `{"payload":{"created_at":1}}`, false}},
		"lemonsqueezy": {
			{"order_created", `{"data":{"attributes":{"updated_at":` + at + `}}}`, true},
			{"subscription_updated", `{"data":{"attributes":{"updated_at":` + at + `}}}`, false},
		},
		"paystack":   {{"charge.success", `{"data":{"id":1}}`, true}, {"refund.processed", `{"data":{"amount":5}}`, false}},
		"gocardless": {{"", `{"events":[{"id":"EV1"}]}`, true}, {"", `{"events":[]}`, false}},
		"revolut": {
			{"TransactionCreated", `{"timestamp":` + at + `}`, true},
			{"ORDER_COMPLETED", `{"order_id":"o1"}`, true},
			{"ORDER_PAYMENT_DECLINED", `{"order_id":"o1"}`, false},
		},
		"wise":            {{"transfers#state-change", `{"sent_at":` + at + `}`, true}},
		"xero":            {{"", `{"events":[{}],"lastEventSequence":7}`, true}},
		"quickbooks":      {{"", `[{"id":"e1"}]`, true}, {"", `{"eventNotifications":[]}`, false}},
		"buildkite":       {{"job.finished", `{"job":{"id":"j1"}}`, true}, {"agent.lost", `{"agent":{"id":"a1"}}`, false}},
		"terraform_cloud": {{"run:completed", `{"notifications":[{"run_updated_at":` + at + `}]}`, true}},
		"tailscale":       {{"", `[{"timestamp":` + at + `}]`, true}, {"", `{"text":"A node needs approval"}`, false}},
		"sentry":          {{"issue.created", `{"data":{}}`, true}, {"issue.resolved", `{"data":{"issue":{"lastSeen":` + at + `}}}`, false}},
		"netlify":         {{"deploy_created", `{"id":"d1"}`, true}, {"deploy_locked", `{"id":"d1","updated_at":` + at + `}`, false}},
	} {
		for _, c := range cases {
			c.check(t, scheme, carrying(c.body))
		}
	}
	test := datedCase{"orders/create", `{"id":1}`, false}
	test.check(t, "shopify", carrying(test.body, "X-Shopify-Test", "true"))
}

func TestAskingWhetherAFormIsDatedLeavesTheRequestAlone(t *testing.T) {
	body := inPayload(`{"trigger_id":"1"}`)
	r := carrying(body)
	if !presets["slack"].habits.Dated(r, "") || string(r.Body) != body || r.JSON("trigger_id") != "" {
		t.Errorf("the request is %+v", r)
	}
}

func TestVariantsOfOneID(t *testing.T) {
	const stripe, slack = `{"id":"evt_1","type":"invoice.paid","api_version":"old","pending_webhooks":2}`, `{"event_id":"Ev1","api_app_id":"A1","token":"t"}`
	for _, c := range []struct {
		scheme, body, from, to string
		isCopy                 bool
	}{
		{"stripe", stripe, "old", "new", false},
		{"stripe", stripe, "invoice.paid", "v1.invoice.paid", false},
		{"stripe", stripe, "2", "1", true},
		{"slack", slack, "A1", "A2", false},
		{"slack", slack, `"t"`, `"u"`, true},
	} {
		variant := presets[c.scheme].habits.Variant
		if same := variant(carrying(c.body)) == variant(carrying(strings.Replace(c.body, c.from, c.to, 1))); same != c.isCopy {
			t.Errorf("%s with %s for %s: a copy is %v", c.scheme, c.to, c.from, same)
		}
	}
}

// Receipts on disk hold a digest of this content.
func TestTheContentOfAGitHubDelivery(t *testing.T) {
	ring := wireKeyring(t, "github", Key{Secret: wireSecret}, nil)
	for _, c := range []struct{ event, body, want string }{
		{"workflow_dispatch", `{"inputs":{}}`, `{"inputs":{}}d1`},
		{"repository_dispatch", `{"client_payload":{}}`, `{"client_payload":{}}d1`},
		{"membership", `{"action":"added"}`, ""},
	} {
		verdict, err := ring.Verify(carrying(c.body, "X-GitHub-Event", c.event, "X-GitHub-Delivery", "d1",
			"X-Hub-Signature-256", "sha256="+wireHex(c.body)))
		if err != nil || string(verdict.Content) != c.want {
			t.Errorf("%s: the content is %q, %v", c.event, verdict.Content, err)
		}
	}
}
