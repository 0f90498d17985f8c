package hookwall_test

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/modules/caddyevents"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp"

	"github.com/caddyhookwall/caddy-hookwall/internal/admin"
	"github.com/caddyhookwall/caddy-hookwall/schemes"
)

// shopCaddyfile is the configuration that the released stores belong to.
const shopCaddyfile = `{
	storage file_system %q
	hookwall {
		store embedded %q
	}
}
(application) {
	%s
}
:8080 {
	hookwall /inline stripe {env.SECRET}
	hookwall /github github {env.SECRET}
	hookwall /nonces rfc9421 {env.SECRET}
	hookwall /tokens mailgun {env.SECRET}
	hookwall /replies stripe {env.SECRET} {
		on_duplicate replay
	}
	hookwall /queued stripe {env.SECRET} {
		queue
	}
	hookwall /paused stripe {env.SECRET} {
		queue
	}
	hookwall /hasty stripe {env.SECRET} {
		queue {
			retry_for 1s
		}
	}
	hookwall_managed /webhooks {
		url_base https://hooks.example.com
		queue
		handler billing {
			import application
		}
	}
	handle /hookwall/* {
		hookwall_api {env.OTHER_SECRET}
	}
	handle {
		import application
	}
}
`

const (
	moodyApplication = `@broken vars {http.hookwall.event} broken
	@busy vars {http.hookwall.event} busy
	header @busy Retry-After 3600
	header Content-Type text/first
	respond @broken oops 500
	respond @busy later 503
	respond first 201`
	echoingApplication = `respond "echo {uri} {header.X-Own} {http.request.body}"`

	oldSecret   = "whsec_dGhlLW9sZC1zZWNyZXQtb2YtYS1maXh0dXJl"
	newSecret   = "whsec_dGhlLW5ldy1zZWNyZXQtb2YtYS1maXh0dXJl"
	rotatedKey  = "rotatedKey0123456789abcdefghijkl"
	newKey      = "newKey0123456789abcdefghijklmnop"
	disabledKey = "disabledKey0123456789abcdefghijk"
	deletedKey  = "deletedKey0123456789abcdefghijkl"
)

// largeBody is stored in more than one piece.
var largeBody = `{"id":"evt_large","type":"paid","note":"` + strings.Repeat("čaj ", 7000) + `"}`

// A shop is Caddy's handlers on a data directory, as senders and operators meet them.
type shop struct {
	t      *testing.T
	server http.Handler
}

// runShop starts at the given time after the first moment of 2000, on a clock
// of the test's own. So a released store is as fresh in any year.
func runShop(t *testing.T, dir, application string, elapsed time.Duration, visit func(shop)) {
	t.Helper()
	isolate(t)
	adapted, err := adapt(fmt.Sprintf(shopCaddyfile, dir, filepath.Join(dir, filepath.Dir(storeFile)), application))
	must(t, err)
	config, _ := logged(t, adapted)
	// Caddy's own goroutines never end, so they must start outside that clock's bubble.
	ctx, err := caddy.ProvisionContext(config)
	must(t, err)
	app := func(name string) any {
		found, err := ctx.App(name)
		must(t, err)
		return found
	}
	hookwall, events, server := app("hookwall"), app("events").(*caddyevents.App), app("http").(*caddyhttp.App).Servers["srv0"]
	synctest.Test(t, func(t *testing.T) {
		time.Sleep(elapsed)
		must(t, hookwall.(caddy.App).Start())
		defer func() { must(t, hookwall.(caddy.CleanerUpper).Cleanup()) }()
		events.Emit(ctx, "started", nil)
		visit(shop{t, server})
	})
}

// serve returns the answer once all that the request set off has happened.
func (s shop) serve(r *http.Request) *httptest.ResponseRecorder {
	synctest.Wait()
	w := httptest.NewRecorder()
	s.server.ServeHTTP(w, r)
	synctest.Wait()
	return w
}

func (s shop) want(words string, r *http.Request) {
	s.t.Helper()
	w := s.serve(r)
	status, rest, _ := strings.Cut(words, " ")
	wantWords(s.t, fmt.Sprintf("%s gave <%d> %s %s", r.URL, w.Code, w.Header().Get("Content-Type"), w.Body),
		append(strings.Fields(rest), "<"+status+">")...)
}

func jsonRequest(method, target, body string) *http.Request {
	r := httptest.NewRequest(method, target, strings.NewReader(body))
	r.Header.Set("Content-Type", "application/json")
	return r
}

func (s shop) signed(target, scheme, key, id, body string) *http.Request {
	s.t.Helper()
	r := jsonRequest(http.MethodPost, target, body)
	r.Header.Set("X-Own", "kept")
	preset, _ := schemes.Preset(scheme)
	keyring, err := schemes.NewKeyring(preset, []schemes.Key{{Secret: key}}, 0)
	must(s.t, err)
	must(s.t, keyring.Sign(&schemes.Request{
		Method: r.Method, URL: "http://" + r.Host + target, Header: r.Header, Body: []byte(body), Now: time.Now(),
	}, id, ""))
	return r
}

func (s shop) stripe(target, id, event string) *http.Request {
	return s.signed(target, "stripe", secret, "", fmt.Sprintf(`{"id":%q,"type":%q}`, id, event))
}

func (s shop) github(id, body string) *http.Request {
	r := s.signed("/github", "github", secret, id, body)
	r.Header.Set("X-GitHub-Event", "push")
	return r
}

func (s shop) managed(urlKey, key, id string) *http.Request {
	return s.signed("/webhooks/"+urlKey, "standard_webhooks", key, id, `{"type":"paid"}`)
}

// mailgun always carries one token, whose signature does not cover the event.
func (shop) mailgun(event string) *http.Request {
	const timestamp, token = "946684800", "token"
	mac := hmac.New(sha256.New, []byte(secret))
	mac.Write([]byte(timestamp + token))
	return jsonRequest(http.MethodPost, "/tokens", fmt.Sprintf(
		`{"signature":{"timestamp":%q,"token":%q,"signature":"%x"},"event-data":%s}`, timestamp, token, mac.Sum(nil), event))
}

// api takes a route such as "GET status", and returns the body of a success.
func (s shop) api(route, body string) []byte {
	s.t.Helper()
	method, target, _ := strings.Cut(route, " ")
	r := jsonRequest(method, admin.Prefix+target, body)
	r.Header.Set("Authorization", "Bearer "+secret+"more")
	w := s.serve(r)
	if w.Code/100 != 2 {
		s.t.Fatalf("%s: %d %s", route, w.Code, w.Body)
	}
	return w.Body.Bytes()
}

func (s shop) createEndpoint(urlKey, fields string) string {
	s.t.Helper()
	var created struct{ ID string }
	body := fmt.Sprintf(`{"handler":"billing","key":%q,"secret":%q,%s}`, urlKey, oldSecret, fields)
	must(s.t, json.Unmarshal(s.api("POST endpoints", body), &created))
	return created.ID
}

func (s shop) endpointIDs(query string) (ids []string) {
	s.t.Helper()
	var page admin.Endpoints
	must(s.t, json.Unmarshal(s.api("GET endpoints?"+query, ""), &page))
	if len(page.Endpoints) == 0 {
		s.t.Fatalf("no endpoint has %s", query)
	}
	for _, e := range page.Endpoints {
		ids = append(ids, e.ID)
	}
	return ids
}

func (s shop) deliveries(query string) []admin.Delivery {
	s.t.Helper()
	var page admin.Deliveries
	must(s.t, json.Unmarshal(s.api("GET deliveries?"+query, ""), &page))
	if len(page.Deliveries) == 0 {
		s.t.Fatalf("no delivery has %s", query)
	}
	return page.Deliveries
}

// wantDelivery checks the start of a delivery's state, number of attempts and last reply.
func (s shop) wantDelivery(senderID, want string) (d admin.DeliveryDetail) {
	s.t.Helper()
	must(s.t, json.Unmarshal(s.api("GET deliveries/"+s.deliveries("sender_id=" + senderID)[0].ID, ""), &d))
	got := fmt.Sprint(d.State, " ", len(d.History))
	if d.LastAttempt != nil {
		got += " " + d.LastAttempt.Reply + d.LastAttempt.Error
	}
	if !strings.HasPrefix(got, want) {
		s.t.Errorf("%s is %q, want %q", senderID, got, want)
	}
	return d
}

// everything returns the API's answers for the deliveries and the endpoints, by URL.
func (s shop) everything() map[string]json.RawMessage {
	s.t.Helper()
	targets := []string{"deliveries", "endpoints", "endpoints?owner=acme", "endpoints?state=deleted"}
	for _, d := range s.deliveries("") {
		if d.SenderID != "evt_large" { // its body would be most of the file
			targets = append(targets, "deliveries/"+d.ID+"?reveal=true")
		}
	}
	for _, id := range append(s.endpointIDs(""), s.endpointIDs("state=deleted")...) {
		targets = append(targets, "endpoints/"+id)
	}
	answers := map[string]json.RawMessage{}
	for _, target := range targets {
		answers[target] = s.api("GET "+target, "")
	}
	return answers
}
