package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/chromedp"

	"github.com/caddyhookwall/caddy-hookwall/internal/endpoints"
	"github.com/caddyhookwall/caddy-hookwall/internal/store/valkey/valkeytest"
)

// One browser looks at instance a, while the requests go through b.
func TestConsoleShowsTheWholeServiceOnValkey(t *testing.T) {
	app := startBackend(t)
	site := stripeEndpoint("rate_limit off\nkeep bodies 1d\nsecret "+otherSecret+" {\nslot old\n}") + billingSite(app, "") + app.proxy
	instances := startInstances(t, 2, config{global: onValkey(valkeytest.Start(t).URL()), site: site})
	a, other := instances[0], instances[1]
	b, root := a.openConsole(t)

	app.answerWith(failWith("the database is down"))
	other.send(stripeEvent("/hook", "evt_first"))
	other.send(stripeEvent("/hook", "evt_failed"))
	app.answerWith(nil)
	other.send(stripeEvent("/hook", "evt_first")).want(t, delivered)
	other.send(stripeEvent("/hook", "evt_first"))
	sendToAll(instances[1:], 1000, nthEvent)
	for _, id := range []string{"evt_first", "evt_first", "evt_failed", "evt_never"} {
		other.send(jsonDelivery("/hook", eventBody(id, "forged.type")).signed("stripe", "whsec_of_a_stranger_0123456789", ""))
	}
	other.send(jsonDelivery("/hook", eventBody("evt_old", "invoice.paid")).signed("stripe", otherSecret, "")).want(t, delivered)

	b.follow("hook")
	b.awaitText("1,002 accepted 1 duplicate 2 failed 4 refused")
	b.awaitText("“old”, last used")
	b.want("evt_never unverified", "evt_old")
	b.inspect("endpoint")

	b.search(` "evt_first" `)
	b.want("Arrived, and the application failed", "Arrived, and was delivered", "A duplicate was stopped",
		"claimed this id was refused (1 more like it", "Now: delivered", "invoice.paid")
	b.without("forged.type")
	b.inspect("story")
	b.follow("Let a resend through")
	b.want("An operator let a resend through", "next resend will get through")
	other.send(stripeEvent("/hook", "evt_first")).want(t, delivered)

	b.search("evt_never")
	b.want("Now: no verified request has had this id")
	b.without("Let a resend through", "Replay")
	b.search("evt_failed")
	b.want("Now: failed")
	b.follow("Open the delivery")
	b.search(strings.ToLower(strings.TrimPrefix(evaluate[string](b, "location.href"), root+"deliveries/")))
	b.follow("Replay")
	b.awaitText("Now: delivered")
	app.last(t).wantHeaders(t, map[string]string{"Hookwall-Id": "evt_failed"})
	b.search("evt_nowhere")
	b.want("Nothing is found")

	// One managed endpoint refuses all, beside another that works.
	broken, sound := other.manage(t, "create", "--handler", "billing", "--name", "Broken"), other.manage(t, "create", "--handler", "billing", "--name", "Sound")
	broken.Secret = sound.Secret
	for i := range 10 {
		other.send(eventFor(t, broken, fmt.Sprint("evt_broken_", i)))
		other.send(eventFor(t, sound, fmt.Sprint("evt_sound_", i))).want(t, delivered)
	}
	b.follow("Endpoints")
	b.awaitText("Broken Deliveries are refused")
	b.want("Sound enabled")
	b.follow("Deliveries are refused")
	b.awaitText("evt_broken_9")
	b.without("evt_sound")
}

func TestConsoleLeadsFromAnIncidentToItsCause(t *testing.T) {
	app := startBackend(t)
	site := func(key string) config {
		return config{site: "encode gzip {\nminimum_length 1\n}\nhookwall /hook stripe " + key + " {\nkeep refused 1d\n}\n" +
			"hookwall /down stripe {env.SECRET}\nreverse_proxy /down " + freeAddress(t) + "\n" +
			"hookwall /queued stripe {env.SECRET} {\n" + fastDeath + "\n}\n" + app.proxy}
	}
	s := startCaddy(t, site(otherSecret))
	for i := range 130 {
		s.send(nthEvent(i))
	}
	for i := range 10 {
		s.send(stripeEvent("/down", fmt.Sprint("evt_down_", i)))
	}
	b, _ := s.openConsole(t)
	b.awaitText("Deliveries are refused")
	b.awaitText("The application fails")
	b.inspect("overview")
	b.follow("The application fails")
	b.want("failed 502", "evt_down_9")
	b.without("dial tcp")
	b.follow("down")
	b.follow("Acknowledge")
	b.want("Acknowledged 1 incident.")
	b.without("Needs attention")

	b.follow("Overview")
	b.follow("hook")
	b.follow("Send a test")
	b.want("The test was delivered", "cannot show that the sender has the same secret", "Needs attention", "130 refused")
	b.inspect("tested")
	b.follow("See what happened")
	b.want("invalid_signature", "evt_129")
	if first := b.text("#requests .cause code"); first != "invalid_signature" {
		t.Errorf("the evidence starts with %s", first)
	}
	b.inspect("evidence")

	b.follow("evt_129")
	b.follow("Retry with today’s keys")
	b.want("Queued 0 deliveries", "1 is still refused, with invalid_signature", "Now: no verified request")
	b.inspect("story-refused")
	must(t, s.reload(site(secret)))
	b.follow("Retry with today’s keys")
	b.want("Queued 1 delivery.")
	b.awaitText("Now: delivered")
	for i := range 10 {
		s.send(nthEvent(200+i)).want(t, delivered)
	}
	b.follow("hook")
	b.follow("Retry all that are kept")
	b.want("Queued 129 deliveries.")
	s.awaitQueue(t, "hook", 0, 0, 130)

	// More forgeries than a story holds push out nothing that was verified.
	for range 220 {
		s.send(jsonDelivery("/hook", eventBody("evt_129", "x")).signed("stripe", otherSecret, ""))
	}
	b.search("evt_129")
	b.want("Attempt 1 was delivered", "199 more like it", "Now: delivered", "the oldest are left out")
	b.without("Retry with")

	// The application's error is legible, though Caddy compresses it.
	app.answerWith(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "text/plain")
		failWith("the database is down"+strings.Repeat(".", 2000))(w, r)
	})
	id := s.enqueue(t, stripeEvent("/queued", "evt_zipped").with("Accept-Encoding", "gzip"))
	s.awaitQueue(t, "queued", 0, 1, 0)
	b.search(id)
	b.follow("Open the delivery")
	b.want("500 Internal Server Error", "the database is down...")
}

func TestConsoleOutlastsLostAnswers(t *testing.T) {
	app := startBackend(t)
	s := startCaddy(t, config{site: "hookwall_api " + apiToken + "\n" + billingSite(app, "")})
	var lose atomic.Bool
	proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: s.address})
	proxy.ModifyResponse = func(r *http.Response) error {
		if r.Request.Method == http.MethodPost && lose.Swap(false) {
			_ = r.Body.Close()
			panic(http.ErrAbortHandler)
		}
		return nil
	}
	lossy := httptest.NewServer(proxy)
	t.Cleanup(lossy.Close)
	b, root := s.openConsole(t, "--api", lossy.URL, "--token", apiToken)

	b.open(root + "new-endpoint")
	b.fill("name", "Acme")
	lose.Store(true)
	b.follow("Create endpoint")
	b.want("it may have gone through", "safe to repeat")
	b.without("That did not work")
	b.inspect("lost")
	b.follow("Repeat it")
	b.want("The first try had gone through")
	first := endpoints.View{URL: b.text("#new-url code"), Secret: b.text("#new-secret code")}
	if names, _ := s.listedEndpoints(t); names != "Acme" {
		t.Errorf("the endpoints are %s", names)
	}

	// Going through the dialog again is as safe as the button.
	lose.Store(true)
	for _, told := range []string{"it may have gone through", "The first try had gone through"} {
		b.click("Rotate")
		b.follow("Rotate it")
		b.want(told)
	}
	s.send(eventFor(t, first, "evt_1")).want(t, delivered)
	s.send(eventFor(t, endpoints.View{URL: first.URL, Secret: b.text("#new-secret code")}, "evt_2")).want(t, delivered)

	// The browser's Stop, during a test that hangs, leaves the page working.
	release := app.hold(t)
	defer release()
	b.click("Send a test")
	app.awaitCount(t, 3)
	_, err := chromedp.Call(b.ctx, page.StopLoading, struct{}{})
	must(t, err)
	b.click("Disable")
	b.follow("Disable it")
	b.want("State disabled")
	s.send(eventFor(t, first, "evt_3")).want(t, noEndpoint)
}
