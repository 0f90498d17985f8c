package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
)

// audit lists what is wrong with a page: markup that is not ours, a sideways
// scroll, text that is cut off, a control without a name, and text too faint for WCAG's level AA.
const audit = `(() => {
	const faults = [...document.querySelectorAll("main :is(script, img, iframe, style, base), [style], [onerror], [onfocus], [href^=javascript]")]
		.map((e) => "foreign markup: " + e.outerHTML);
	if (document.documentElement.scrollWidth > innerWidth) faults.push("it scrolls sideways");
	if (/[\u202e\u001b\u0000]/.test(document.body.innerText)) faults.push("a control character is not spelt out");
	for (const e of document.querySelectorAll("a, button, input, select")) {
		if (e.type !== "hidden" && !(e.ariaLabel ?? (e.labels?.[0] ?? e).textContent).trim()) faults.push("no name: " + e.outerHTML);
	}
	for (const e of document.querySelectorAll("main :is(td, dd, h1, h2, p, a, button)")) {
		if (e.checkVisibility() && (e.scrollWidth > e.clientWidth + 1 || e.getBoundingClientRect().right > innerWidth)) faults.push("cut off: " + e.outerHTML.slice(0, 80));
	}
	const pixel = new OffscreenCanvas(1, 1).getContext("2d", {willReadFrequently: true});
	const paint = (colour) => {
		pixel.fillStyle = colour;
		pixel.fillRect(0, 0, 1, 1);
		const [r, g, b] = [...pixel.getImageData(0, 0, 1, 1).data].map((v) => v > 10 ? ((v / 255 + .055) / 1.055) ** 2.4 : v / 3294.6);
		return .2126 * r + .7152 * g + .0722 * b + .05;
	};
	const behind = (e) => (e.parentElement && behind(e.parentElement), paint(getComputedStyle(e).backgroundColor));
	for (const e of document.body.querySelectorAll("*")) {
		if (!e.checkVisibility() || e.closest("svg") || ![...e.childNodes].some((n) => n.nodeType === Node.TEXT_NODE && n.data.trim())) continue;
		const ratio = behind(e) / paint(getComputedStyle(e).color);
		if (Math.max(ratio, 1 / ratio) < 4.5) faults.push("faint: " + e.outerHTML.slice(0, 80));
	}
	return faults;
})()`

func TestConsoleShowsHostileTextAsText(t *testing.T) {
	app, witness := startBackend(t), startBackend(t)
	markup := `"'></pre></textarea><img src=//` + witness.address + `/ onerror=alert(1)><script>alert(1)</script>{{.}}`
	app.answerWith(failWith(markup + "\u202e\x1b[2J"))
	s := startCaddy(t, config{site: stripeEndpoint(fastDeath+"\ncontent_types */*") + billingSite(app, "") + app.proxy})
	managed := s.manage(t, "create", "--handler", "billing", "--name", markup, "--owner", "javascript:alert(1)")
	document, err := json.Marshal(map[string]any{"id": markup, "type": markup, markup: []any{strings.Repeat("W", 3000), "\u202eevil", 1.5, nil}})
	must(t, err)
	unescaped := strings.NewReplacer(`\u003c`, "<", `\u003e`, ">").Replace(string(document))
	pages := map[string]string{
		"overview": "", "activity": "activity", "deliveries": "deliveries", "endpoints": "endpoints", "new": "new-endpoint",
		"endpoint": "endpoints/hook", "managed": "endpoints/" + managed.ID, "missing": "endpoints/" + url.PathEscape(markup),
		"search": "activity?" + url.Values{"event": {markup}, "outcome": {markup}, "endpoint": {markup}, "since": {markup}, "notice": {markup}}.Encode(),
		"story":  "search?q=" + url.QueryEscape(markup), "replay": "deliveries/replay?event=" + url.QueryEscape(markup),
		"filters": "deliveries?" + url.Values{"sender_id": {markup}, "event": {markup}, "state": {markup}}.Encode(),
	}
	for name, sent := range map[string][2]string{
		"json": {"application/json", unescaped}, "html": {"text/html", markup + "\u202e\x00"}, "binary": {"image/png", "\x89PNG\xff" + markup},
		"form": {"application/x-www-form-urlencoded", "a=" + url.QueryEscape(markup+"\u202e")},
	} {
		d := jsonDelivery("/hook?"+url.QueryEscape(markup), sent[1]).with("Content-Type", sent[0]).with("X-Note", markup+"\u202e")
		pages[name] = "deliveries/" + s.enqueue(t, d.with("Idempotency-Key", name+strings.Repeat("W", 200)).signed("stripe", secret, "")) + "?reveal=1"
	}
	s.send(stripeEvent("/hook", "evt_1").with("Stripe-Signature", "t="+markup+",v1=00"))
	s.send(jsonDelivery("/hook", unescaped).signed("stripe", otherSecret, ""))
	s.send(eventFor(t, managed, "evt_1").with("Content-Type", markup))
	s.awaitQueue(t, "hook", 0, 4, 0)

	b, root := s.openConsole(t)
	for name, page := range pages {
		b.open(root + page)
		if name != "overview" && name != "new" && name != "missing" && name != "search" && name != "filters" {
			b.want(markup)
		}
		for look, width := range map[string]int64{"light": 1200, "dark": 1200, "light-phone": 320, "dark-tablet": 770} {
			scheme, _, _ := strings.Cut(look, "-")
			b.look(scheme, width)
			if faults := evaluate[[]string](b, "%s", audit); len(faults) > 0 {
				t.Errorf("%s, %s: %q", name, look, faults)
			}
			if dark := evaluate[bool](b, `getComputedStyle(document.body).color.match(/\d+/)[0] > 128`); dark != (scheme == "dark") {
				t.Errorf("%s ignores the colour scheme %s", name, scheme)
			}
			b.screenshot("hostile-" + name + "-" + look)
		}
	}
	b.open(root + pages["managed"])
	b.follow("Send a test")
	b.want("ended with 500", "the application answered 500", markup+`\u202e\x1b[2J`)
	b.open(root + "activity")
	s.send(jsonDelivery("/hook", eventBody("live"+markup, "x")).signed("stripe", secret, ""))
	b.awaitText("live" + markup)
	if faults := evaluate[[]string](b, "%s", audit); len(faults) > 0 {
		t.Errorf("after a refresh: %q", faults)
	}
	witness.wantCount(t, 0)
}

func TestAnotherSiteCannotUseTheConsole(t *testing.T) {
	s, _ := guardStripe(t, "queue")
	b, link := startBrowser(t), s.startConsole(t)
	b.open(link)
	root := evaluate[string](b, "location.href")
	if strings.Contains(root, "token") || evaluate[string](b, "document.cookie") != "" {
		t.Errorf("the token is left in %s, or a script can read the cookie", root)
	}
	if got := readAnswer(s.client.Get(link)); got.status != http.StatusForbidden {
		t.Errorf("the link's second use gave %d", got.status)
	}

	// This site is even given the console's path.
	other := startBackend(t)
	other.answerWith(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Set-Cookie", "hookwall_console=planted; Path=/")
		_, _ = fmt.Fprintf(w, `<!doctype html><iframe src="%[1]s"></iframe><form method=post action="%[1]sendpoints/hook/pause"><button>Go</button></form>`, root)
	})
	_, port, _ := strings.Cut(other.address, ":")
	for _, host := range []string{"127.0.0.1", "localhost"} { // another port of the same site, and another site
		b.open("http://" + host + ":" + port)
		if got := evaluate[string](b, `fetch(%q, {credentials: "include"}).then((r) => r.text(), () => "blocked")`, root); got != "blocked" {
			t.Errorf("%s read: %.200s", host, got)
		}
		evaluate[bool](b, `fetch(%q, {method: "POST", mode: "no-cors", credentials: "include"}).then(() => true, () => false)`, root+"endpoints/hook/pause")
		b.follow("Go")
		b.want("no requests from other sites")
	}
	if s.endpointStatus(t, "hook").Queue.Paused {
		t.Error("another site paused the endpoint")
	}
	for _, r := range other.received() {
		if cookie := r.Header.Get("Cookie"); cookie != "" && cookie != "hookwall_console=planted" {
			t.Errorf("another port was sent %s", cookie)
		}
	}
	b.navigateBy(chromedp.Navigate(link))
	b.follow("hook")
	b.follow("Pause")
	if !s.endpointStatus(t, "hook").Queue.Paused {
		t.Error("the console's own form did not pause the endpoint")
	}
}

func TestConsoleListensOnlyOnLoopback(t *testing.T) {
	t.Parallel()
	s := startCaddy(t, config{site: "hookwall_api " + apiToken})
	for _, address := range []string{"0.0.0.0:0", "[::]:0", "0.0.0.0", "port", "127.0.0.1:1:2"} {
		s.operate("console", "--listen", address).want(t, 2, "loopback", "SSH tunnel")
	}
	s.operate("console", "--listen", s.address).want(t, 2, "--listen", "in use")
	s.hookwallCommand("console", "--api", "http://"+s.address).want(t, 2, "token is missing or wrong").without(t, "token=")
	for _, spelling := range []string{"", ":", " LocalHost:"} {
		address := freeAddress(t)
		link := s.startConsole(t, "--address", s.admin, "--listen", spelling+strings.TrimPrefix(address, "127.0.0.1:"))
		if !strings.HasPrefix(link, "http://"+address+"/") {
			t.Errorf("for %q the link is %s", spelling, link)
		}
	}
}
