package e2e

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/caddyhookwall/caddy-hookwall/internal/admin"
	"github.com/caddyhookwall/caddy-hookwall/internal/endpoints"
)

// fastDeath makes a dead letter of a delivery that fails.
const fastDeath = "queue {\nretry_min 1ms\nretry_max 1ms\nretry_for 1ms\n}"

// startConsole returns the link that the command prints. By default it talks to the admin API.
func (s *server) startConsole(t *testing.T, flags ...string) (link string) {
	t.Helper()
	if flags == nil {
		flags = []string{"--address", s.admin}
	}
	cmd := s.command(t.Context(), append([]string{"hookwall", "console", "--json"}, flags...)...)
	cmd.Cancel, cmd.WaitDelay = func() error { return cmd.Process.Signal(os.Interrupt) }, patience
	var stderr strings.Builder
	cmd.Stderr = &stderr
	stdout, err := cmd.StdoutPipe()
	must(t, err)
	must(t, cmd.Start())
	t.Cleanup(func() {
		if _ = cmd.Wait(); cmd.ProcessState.ExitCode() != 0 || stderr.Len() > 0 {
			t.Errorf("the console ended with %s:\n%s", cmd.ProcessState, &stderr)
		}
	})
	var printed struct{ URL string }
	must(t, json.NewDecoder(stdout).Decode(&printed))
	return printed.URL
}

// openConsole returns a browser on the overview, and that page's URL.
func (s *server) openConsole(t *testing.T, flags ...string) (b *browser, root string) {
	t.Helper()
	b = startBrowser(t)
	b.open(s.startConsole(t, flags...))
	return b, evaluate[string](b, "location.href")
}

func failWith(reply string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(http.StatusInternalServerError)
		_, _ = io.WriteString(w, reply)
	}
}

func TestConsoleShowsWhatHappened(t *testing.T) {
	app := startBackend(t)
	s := startCaddy(t, config{global: "hookwall", site: app.proxy})
	b, root := s.openConsole(t)
	b.want("No endpoint yet", "hookwall /hooks/stripe")
	b.screenshot("empty")
	for section, advice := range map[string]string{"Activity": "send it a test", "Deliveries": "With queue", "Endpoints": "hookwall_managed"} {
		b.follow(section)
		b.want(advice)
	}

	b.follow("Overview")
	expiring := fmt.Sprintf("secret %s {\nslot old\nuntil %s\n}", otherSecret, time.Now().Add(60*time.Hour).Format(time.RFC3339))
	must(t, s.reload(config{site: stripeEndpoint("") + "hookwall /mail github {\n" + expiring + "\n}\n" + app.proxy}))
	for _, id := range []string{"evt_1", "evt_2", "evt_1"} {
		s.send(stripeEvent("/hook", id))
		s.send(stripeEvent("/mail", id))
	}
	s.send(jsonDelivery("/hook", eventBody("evt_late", "x")).signedAt(time.Now().Add(-time.Hour), "stripe", secret, ""))
	b.awaitText("2 accepted 1 duplicate 1 refused")
	b.want("Secret “old” expires in 2 days", "The last 3 requests were all refused")
	b.follow("Last 24 hours")
	b.want("2 accepted 1 duplicate 1 refused", "24 hours ago")
	b.follow("1 refused")
	b.want("stale_timestamp", "check the clock")
	b.without("evt_2", "missing_signature")

	// By keyboard alone. The focus outlasts a refresh, and so does what has been typed.
	b.open(root + "activity")
	b.do(chromedp.KeyEvent(kb.Tab))
	if focused := b.text(":focus"); focused != "Skip to the content" {
		t.Errorf("the first stop is %q", focused)
	}
	// Unlike a keyboard, the driver types the slash even though the page has taken it.
	b.do(chromedp.KeyEvent("/" + kb.Backspace + " EVT_2 " + strings.Repeat(kb.Tab, 4)))
	s.send(stripeEvent("/hook", "evt_3"))
	b.awaitText("evt_3")
	if focused := b.text("#requests :focus"); focused != "hook" {
		t.Errorf("after a refresh the focus is on %q", focused)
	}
	b.do(chromedp.KeyEvent(strings.Repeat(kb.Tab, 4), chromedp.KeyModifiers(chromedp.ModifierShift)))
	b.navigateBy(chromedp.KeyEvent(kb.Enter))
	b.want("evt_2", "delivered 200", "invoice.paid")
	b.without("evt_1", "evt_3")
	b.open(root + "activity?endpoint=hok")
	b.want("did you mean hook?")

	for i := range 60 {
		s.send(stripeEvent("/hook", fmt.Sprint("evt_many_", i)))
	}
	b.open(root + "activity?outcome=delivered")
	b.click("Live")
	b.follow("Older")
	if off := b.text("#live[aria-pressed=false]"); off == "" {
		t.Error("Live does not stay off")
	}
	b.click("Live")
	b.want("evt_many_9 ", "evt_1")
	b.without("evt_many_10", "stale_timestamp")

	s.stop()
	b.awaitText("This page is out of date: no answer from Caddy")
	b.follow("Overview")
	b.want("Hookwall does not answer")
	s.start()
	b.awaitText("No request in the last hour")
}

func TestConsoleDoesNotCountAFailedStoresQueueAsEmpty(t *testing.T) {
	s := newCaddy(t, config{site: stripeEndpoint("queue")})
	s.unmountStore()
	s.start()
	b, _ := s.openConsole(t)
	b.want("the store has failed", "Waiting now ?", "Dead letters ?", "The backlog is unknown")
	b.follow("hook")
	b.want("? waiting, ? dead")
}

func TestConsoleOffersNoReplayOfWhatWasResent(t *testing.T) {
	s, app := guardStripe(t, fastDeath)
	app.answerWith(failWith("the database is down"))
	dead := s.enqueue(t, stripeEvent("/hook", "evt_1"))
	s.awaitQueue(t, "hook", 0, 1, 0)
	app.answerWith(nil)
	s.enqueue(t, stripeEvent("/hook", "evt_1"))
	s.awaitQueue(t, "hook", 0, 0, 2)
	b, root := s.openConsole(t)
	b.follow("Deliveries")
	b.want("delivered by resend")
	b.open(root + "deliveries/" + dead)
	b.without("Replay")
	b.follow("the sender’s resend")
	b.want("200 OK", "Replay")
}

func TestConsoleReplaysAndDrops(t *testing.T) {
	app := startBackend(t)
	app.answerWith(failWith("the database is down"))
	s := startCaddy(t, config{site: "hookwall_api " + apiToken + "\n" + stripeEndpoint(fastDeath) + app.proxy})
	const orders = 520 // more than one batch
	for i := range orders {
		s.enqueue(t, jsonDelivery("/hook", eventBody(fmt.Sprint("order_", i), "order.made")).signed("stripe", secret, ""))
	}
	for _, id := range []string{"evt_1", "evt_2", "evt_3"} {
		s.enqueue(t, stripeEvent("/hook", id))
	}
	s.awaitQueue(t, "hook", 0, orders+3, 0)
	b, root := s.openConsole(t, "--api", "http://"+s.address, "--token", apiToken)
	b.follow("523 dead letters")
	b.follow("evt_1")
	b.want("500 Internal Server Error", "the database is down", "Attempt 1", "Stripe-Signature [hidden]")
	if body := b.text("#body"); body != "{\n  \"id\": \"evt_1\",\n  \"object\": \"event\",\n  \"type\": \"invoice.paid\"\n}" {
		t.Errorf("the body is shown as %q", body)
	}
	if saved := evaluate[string](b, `fetch(location.pathname + "/body").then((r) => r.text())`); saved != eventBody("evt_1", "invoice.paid") {
		t.Errorf("the download is %q", saved)
	}
	b.follow("Reveal credentials")
	b.want("Stripe-Signature t=")

	release := app.hold(t)
	b.click("Replay")
	b.follow("Replay it")
	b.want("Replayed.", "State pending")
	release()
	b.awaitText("State delivered")
	b.want("200 OK")

	b.follow("Deliveries")
	b.follow("evt_2")
	dropped := evaluate[string](b, "location.href")
	b.click("Drop")
	b.screenshot("drop")
	// Enter alone must not drop it.
	b.do(chromedp.KeyEvent(kb.Enter))
	b.click("Drop")
	b.follow("Drop it")
	b.want("Dropped")
	b.without("evt_2")
	b.open(dropped)
	b.want("may have been dropped")

	b.open(root + "deliveries")
	b.fill("event", " order.made ")
	b.follow("Search")
	b.click("Replay all that match")
	b.follow("Replay them")
	b.want("Replayed 520 deliveries.")
	s.awaitQueue(t, "hook", 0, 1, orders+1)
	b.click("Replay all that match")
	b.follow("Replay them")
	b.want("Replayed 0 deliveries.", "choose the state")
}

func TestConsoleManagesEndpoints(t *testing.T) {
	app := startBackend(t)
	s := startCaddy(t, config{site: stripeEndpoint("") + billingSite(app, "queue") + app.proxy})
	b, _ := s.openConsole(t)
	b.follow("hook")
	b.fill("event", "invoice.paid")
	b.follow("Send a test")
	b.want("the application answered 200", handled, "delivered 200 · test")
	b.without(secret)
	app.last(t).wantHeaders(t, map[string]string{"Hookwall-Event": "invoice.paid"})

	b.follow("Endpoints")
	b.follow("Create one")
	b.fill("name", "Acme's shop")
	b.fill("owner", "acme")
	b.fill("scheme", "standard_webhook")
	b.follow("Create endpoint")
	b.want("did you mean standard_webhooks?")
	b.screenshot("create")
	b.fill("scheme", "")
	b.follow("Create endpoint")
	b.want("Acme's shop", "Owner acme", "only this once")
	b.screenshot("created")
	b.click("Copy")
	b.awaitText("Copied")
	first := endpoints.View{URL: b.text("#new-url code"), Secret: b.text("#new-secret code")}
	s.send(eventFor(t, first, "evt_1")).want(t, accepted)
	b.navigateBy(chromedp.Reload())
	b.without(first.Secret)

	// A click beside a dialog must not press what lies under it.
	b.click("Rotate")
	b.click("Pause")
	b.click("Rotate")
	b.screenshot("rotate")
	b.follow("Rotate it")
	b.want("Secret “previous” expires in 23 hours")
	second := endpoints.View{URL: first.URL, Secret: b.text("#new-secret code")}
	s.send(eventFor(t, first, "evt_2")).want(t, accepted)
	s.send(eventFor(t, second, "evt_3")).want(t, accepted)
	b.click("Rotate")
	b.fill("what", "key")
	b.fill("overlap", "0")
	b.follow("Rotate it")
	s.send(eventFor(t, second, "evt_4")).want(t, noEndpoint)
	second.URL = b.text("#new-url code")

	b.click("Disable")
	b.follow("Disable it")
	s.send(eventFor(t, second, "evt_4")).want(t, noEndpoint)
	b.follow("Enable")
	s.send(eventFor(t, second, "evt_4")).want(t, accepted)
	b.awaitText("0 waiting, 0 dead, 4 delivered")

	b.follow("Pause")
	b.follow("Send a test")
	b.want("verified and queued", "1 waiting")
	app.wantCount(t, 5)
	b.follow("Resume")
	app.awaitCount(t, 6)

	listed, err := admin.ListEndpoints.Call(t.Context(), s.adminClient(), admin.EndpointsQuery{})
	must(t, err)
	s.manage(t, "delete", listed.Endpoints[0].ID)
	b.awaitText("State deleted")
	b.follow("Restore")
	b.follow("Overview")
	b.want("all its managed endpoints", "5 accepted")
}
