package e2e

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"net/http"
	"strings"
	"testing"
)

// hexSecret suits Adyen, and any scheme that reads its secret as text.
var hexSecret = hex.EncodeToString([]byte("the secret of the senders' habits"))

// guardEach gives each scheme an endpoint at /<scheme> and below.
func guardEach(t *testing.T, options string, names ...string) (*server, *backend) {
	app, site := startBackend(t), ""
	for _, name := range names {
		site += fmt.Sprintf("hookwall /%s %[1]s %s {\n%s\n}\n", name, hexSecret, options)
	}
	return startCaddy(t, config{site: site + app.proxy}), app
}

// from returns a signed delivery for guardEach's endpoint, with no id in a header.
func from(scheme, contentType, body string) delivery {
	d := jsonDelivery("/"+scheme, body).with("Content-Type", contentType).signed(scheme, hexSecret, "")
	d.header.Del("X-Shopify-Webhook-Id")
	return d
}

func shopifyFetch() delivery {
	const query = "max_retries=3&shop=a.myshopify.com&sku=tea&timestamp=1"
	mac := hmac.New(sha256.New, []byte(hexSecret))
	mac.Write([]byte(query))
	return delivery{
		method: http.MethodGet, target: "/shopify/fetch_stock.json?" + query,
		header: http.Header{"X-Shopify-Hmac-Sha256": {base64.StdEncoding.EncodeToString(mac.Sum(nil))}},
	}
}

func TestPresetsTakeWhatTheirSendersCanSend(t *testing.T) {
	t.Parallel()
	caddy, app := guardEach(t, "", "grafana", "vercel", "shopify", "stripe")
	sized := func(id string, size int) string {
		head := `{"id":"` + id + `","text":"`
		return head + strings.Repeat("x", size-len(head)-2) + `"}`
	}
	put := from("grafana", "application/json", `{"status":"firing"}`)
	put.method = http.MethodPut
	for name, d := range map[string]delivery{
		"a large group of alerts":       from("grafana", "application/json", sized("alerts", 10<<20)),
		"a PUT":                         put,
		"a template that is not JSON":   from("grafana", "application/json", `{"text": "the "db" is down"}`),
		"a template of plain text":      from("grafana", "text/plain", "the db is down"),
		"a template that gives nothing": from("grafana", "application/json", ""),
		"a drain's lines":               from("vercel", "application/x-ndjson", "{\"id\":\"1\"}\n{\"id\":\"2\"}\n"),
		"lines labelled as JSON":        from("vercel", "application/json", "{\"id\":\"3\"}\n{\"id\":\"4\"}\n"),
		"a drain's traces":              from("vercel", "application/x-protobuf", "\x0a\x02\x08\x01"),
		"a callback without an id":      from("shopify", "application/json", `{"kind":"FULFILLMENT_REQUEST"}`),
		"a webhook in XML":              from("shopify", "application/xml", "<order><id>1</id></order>").with("X-Shopify-Webhook-Id", "w1"),
		"a fetch of stock":              shopifyFetch(),
		"a large event":                 from("stripe", "application/json", sized("evt_1", 2<<20)),
	} {
		t.Run(name, func(t *testing.T) {
			before := app.count()
			caddy.send(d).want(t, delivered)
			app.wantCount(t, before+1)
		})
	}
	caddy.open(t, jsonDelivery("/grafana", ""), declaring(10<<20+1)).answer().want(t, tooLarge)
	caddy.send(from("grafana", "text/plain", "the db is up").signed("grafana", otherSecret, "")).want(t, forged)
}

func TestRequestsThatReadTheReplyAreNotQueued(t *testing.T) {
	t.Parallel()
	caddy, app := guardEach(t, "queue", "stripe", "adyen", "shopify", "workos")
	event := func(scheme, body string) delivery { return from(scheme, "application/json", body) }
	for _, c := range []struct {
		d    delivery
		want string
	}{
		{event("stripe", eventBody("evt_1", "issuing_authorization.request")), delivered},
		{event("stripe", eventBody("evt_2", "issuing_authorization.created")), accepted},
		{event("adyen", `{"type":"balancePlatform.authorisation.relayed","id":"A1"}`), delivered},
		{event("adyen", `{"type":"balancePlatform.transfer.created","data":{}}`), "200 [accepted]"},
		{event("shopify", `{"rate":{"currency":"EUR"}}`), delivered},
		{shopifyFetch(), delivered},
		{event("shopify", `{"id":1}`).with("X-Shopify-Topic", "orders/create").with("X-Shopify-Webhook-Id", "w1"), accepted},
		{event("workos", `{"id":"action_1","object":"authentication_action_context"}`), delivered},
		{event("workos", `{"id":"event_1","event":"user.created"}`), "200"},
	} {
		before := app.count()
		if got := caddy.send(c.d).outcome(); got != c.want {
			t.Errorf("%s %s: the sender got %q, want %q", c.d.target, c.d.body, got, c.want)
		}
		app.awaitCount(t, before+1)
	}
}

func TestBitbucketsUnsignedTestIsAnsweredAndNotForwarded(t *testing.T) {
	t.Parallel()
	caddy, app := guardEach(t, "", "bitbucket")
	test := jsonDelivery("/bitbucket", `{"test": true}`)
	caddy.send(test.with("X-Event-Key", "diagnostics:ping")).want(t, "200")
	caddy.send(test.with("X-Event-Key", "repo:refs_changed")).want(t, "401 missing_signature")
	app.wantCount(t, 0)
}
