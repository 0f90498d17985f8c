package e2e

import (
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/caddyhookwall/caddy-hookwall/internal/endpoints"
)

func keyIn(e endpoints.View) string  { return path.Base(e.URL) }
func pathOf(e endpoints.View) string { return "/webhooks/" + keyIn(e) }

func (d delivery) to(target string) delivery {
	d.target = target
	return d
}

// wantNowhere looks in every file that Caddy has written: its log, its store and its storage.
func (s *server) wantNowhere(t *testing.T, texts ...string) {
	t.Helper()
	sawStore := false
	must(t, filepath.WalkDir(s.dir, func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		sawStore = sawStore || entry.Name() == "hookwall.db"
		content, err := os.ReadFile(name)
		for _, text := range texts {
			if at := strings.Index(string(content), text); at >= 0 {
				t.Errorf("%s holds a credential, after %q", name, content[max(0, at-200):at])
			}
		}
		return err
	}))
	if !sawStore {
		t.Error("the store is not among the files")
	}
}

var dateHeader = regexp.MustCompile(`\r\nDate: [^\r]*`)

func TestKeysThatLeadNowhereGetTheSameBytes(t *testing.T) {
	t.Parallel()
	app := startBackend(t)
	s := startCaddy(t, config{site: billingSite(app, "") + "hookwall_managed /other {\nhandler other {\nrespond 204\n}\n}\n" + app.proxy})
	create := func(handler string) endpoints.View { return s.manage(t, "create", "--handler", handler) }
	live, deleted, disabled, leaked := create("billing"), create("billing"), create("billing"), create("billing")
	s.manage(t, "delete", deleted.ID)
	s.manage(t, "disable", disabled.ID)
	s.manage(t, "rotate", leaked.ID, "--url-key", "--overlap", "0")
	requests := map[string]delivery{
		"deleted": eventFor(t, deleted, "evt_1"), "disabled": eventFor(t, disabled, "evt_1"), "rotated out": eventFor(t, leaked, "evt_1"),
	}
	key := keyIn(live)
	for name, rest := range map[string]string{
		"unknown": "/" + importedKey, "none": "", "empty": "/", "short": "/" + key[1:], "long": "/" + key + "0",
		"punctuated": "/-" + key[1:], "another case": "/" + strings.ToLower(key), "escaped": fmt.Sprintf("/%%%02X%s", key[0], key[1:]),
		"below": "/" + key + "/admin", "suffixed": "/" + key + ".json", "dotted": "/x/../" + key, "the id": "/" + live.ID,
		"another directive's": "/" + keyIn(create("other")),
	} {
		requests[name] = eventFor(t, live, "evt_1").to("/webhooks" + rest)
	}
	for manner, alter := range map[string]func(delivery) delivery{
		"signed":    func(d delivery) delivery { return d },
		"in Slovak": func(d delivery) delivery { return d.with("Accept-Language", "sk") },
		"a bare GET": func(d delivery) delivery {
			return delivery{method: http.MethodGet, target: d.target, header: http.Header{}}
		},
	} {
		bytesFor := func(name string) string {
			d := alter(requests[name]).with("Connection", "close")
			all, err := io.ReadAll(s.open(t, d, declaring(len(d.body))+d.body))
			must(t, err)
			return dateHeader.ReplaceAllString(string(all), "")
		}
		want := bytesFor("unknown")
		wantPhrases(t, want, "HTTP/1.1 404", `"code":"not_found"`)
		for name := range requests {
			if got := bytesFor(name); got != want {
				t.Errorf("%s, %s: got\n%s\nwant\n%s", name, manner, got, want)
			}
		}
	}
	app.wantCount(t, 0)
	s.send(eventFor(t, live, "evt_1").to(pathOf(live)+"/?source=eu")).want(t, delivered)
	s.operate("refusals", "--endpoint", disabled.ID).want(t, 0, "endpoint_disabled")
	s.stop()
	s.wantNowhere(t, key[1:], keyIn(deleted), keyIn(disabled), keyIn(leaked))
}

func TestOfTheKeysThatLeadNowhereOnlyADisabledOneEmits(t *testing.T) {
	t.Parallel()
	s, heard := startListened(t, billingSite(startBackend(t), ""))
	live, deleted := s.manage(t, "create", "--handler", "billing"), s.manage(t, "create", "--handler", "billing")
	disabled := s.manage(t, "create", "--handler", "billing", "--owner", "acme")
	s.manage(t, "delete", deleted.ID)
	s.manage(t, "disable", disabled.ID)
	for _, key := range []string{"short", importedKey, "x/../" + keyIn(live), keyIn(deleted), keyIn(disabled)} {
		s.sendVerbatim(t, jsonDelivery("/webhooks/"+key, "{}")).want(t, noEndpoint)
	}
	heard.wantNext(t, "rejected endpoint_disabled acme "+disabled.ID)
	s.send(eventFor(t, live, "evt_1")).want(t, delivered)
	heard.wantNext(t, "delivered "+live.ID, "received "+live.ID)
	for _, event := range heard.received() {
		if strings.Contains(event.body, keyIn(live)) || strings.Contains(event.body, keyIn(disabled)) {
			t.Errorf("an event holds a URL key: %s", event.body)
		}
	}
}

func TestAQueuedManagedDeliveryLeavesItsURLKeyNowhere(t *testing.T) {
	t.Parallel()
	app := startBackend(t)
	s := startCaddy(t, config{
		// The proxy's own debug lines hold URLs, as the manual says.
		global: "log {\nlevel debug\nexclude http.handlers.reverse_proxy\n}",
		site: billingSite(app, queueBlock(quickRetries)+"handler broken {\nerror \"no route for {uri}\" 500\n}") +
			"hookwall_managed /inline {\nhandler inline {\nerror \"no route for {uri}\" 500\n}\n}\n",
	})
	e, broken := s.manage(t, "create", "--handler", "billing", "--owner", "acme"), s.manage(t, "create", "--handler", "broken")
	inline := s.manage(t, "create", "--handler", "inline")
	s.send(eventFor(t, inline, "evt_1")).want(t, backendFailed)
	s.awaitLog(t, "msg", "an attempt failed, and will be repeated", "delivery", s.enqueue(t, eventFor(t, broken, "evt_1")))
	s.operate("pause", broken.ID).want(t, 0)

	app.answerWith(func(w http.ResponseWriter, r *http.Request) {
		http.Error(w, "Cannot POST "+r.RequestURI, http.StatusNotFound)
	})
	sent := eventFor(t, e, "evt_1").to(pathOf(e)+"?a=1").with("X-Original-Url", e.URL)
	id := s.enqueue(t, sent)
	s.send(sent.signed("standard_webhooks", otherSecret, "evt_2")).want(t, forged)
	s.awaitLog(t, "msg", "an attempt failed, and will be repeated", "delivery", id)
	if got := app.last(t); got.RequestURI != sent.target || got.Header.Get("X-Original-Url") != e.URL {
		t.Errorf("the backend got %s with %v", got.RequestURI, got.Header)
	}
	s.operate("deliveries", "show", id, "--reveal").want(t, 0, "Cannot POST /webhooks/****").without(t, keyIn(e))

	// What was acknowledged arrives, under the keys of the day, even once the endpoint is gone.
	moved := s.manage(t, "rotate", e.ID, "--url-key", "--overlap", "0")
	rotated := s.manage(t, "rotate", e.ID, "--overlap", "0")
	s.manage(t, "delete", e.ID)
	s.kill()
	app.answerWith(nil)
	s.start()
	s.awaitQueue(t, e.ID, 0, 0, 1)
	got := app.last(t)
	got.wantHeaders(t, map[string]string{"Hookwall-Delivery": id, "Hookwall-Endpoint": e.ID, "Hookwall-Owner": "acme", "Hookwall-Handler": "billing"})
	if got.RequestURI != pathOf(moved)+"?a=1" || got.body != sent.body {
		t.Errorf("the backend got %s with %s", got.RequestURI, got.body)
	}
	hook, err := standardwebhooks.NewWebhook(rotated.Secret)
	must(t, err)
	must(t, hook.Verify([]byte(got.body), got.Header))

	s.awaitLog(t, "msg", "delivered from the queue", "endpoint", e.ID)
	s.stop()
	s.wantNowhere(t, keyIn(e), keyIn(moved), keyIn(broken), keyIn(inline), e.Secret[len("whsec_"):], rotated.Secret[len("whsec_"):])
}

func TestAQueuedDeliveryKeepsItsSecretThroughAnOverlap(t *testing.T) {
	t.Parallel()
	app := startBackend(t)
	s := startCaddy(t, config{site: billingSite(app, "queue")})
	e := s.manage(t, "create", "--handler", "billing")
	s.operate("pause", e.ID).want(t, 0)
	s.enqueue(t, eventFor(t, e, "evt_1"))
	s.manage(t, "rotate", e.ID)
	s.operate("resume", e.ID).want(t, 0)
	s.awaitQueue(t, e.ID, 0, 0, 1)
	got := app.last(t)
	got.wantHeaders(t, map[string]string{"Hookwall-Slot": "previous"})
	hook, err := standardwebhooks.NewWebhook(e.Secret)
	must(t, err)
	must(t, hook.Verify([]byte(got.body), got.Header))
}

func TestAnEndpointThatTheConfigurationLeftHasItsSenderRetry(t *testing.T) {
	t.Parallel()
	app := startBackend(t)
	const signature = "signature header X-Signature\n"
	whole := config{site: billingSite(app, "handler mail {\n"+app.proxy+"\n}\nscheme acme {\n"+signature+"}\nscheme bolt {\n"+signature+"}")}
	s := startCaddy(t, whole)
	const text = "not base64!"
	sound, noHandler := s.manage(t, "create", "--handler", "billing"), s.manage(t, "create", "--handler", "mail")
	noScheme := s.manage(t, "create", "--handler", "billing", "--scheme", "ACME", "--secret", text)
	unfit := s.manage(t, "create", "--handler", "billing", "--scheme", "bolt", "--secret", text)
	custom := func(e endpoints.View, key, id string) delivery {
		body := eventBody(id, "order.paid")
		return jsonDelivery(pathOf(e), body).with("X-Signature", fmt.Sprintf("%x", sha256MAC(key, body)))
	}
	s.send(custom(noScheme, "another", "evt_0")).want(t, forged)
	s.send(custom(noScheme, text, "evt_0")).want(t, delivered)
	app.last(t).wantHeaders(t, map[string]string{"Hookwall-Scheme": "acme", "Hookwall-Endpoint": noScheme.ID})
	s.operate("status").want(t, 0, "4 enabled")

	must(t, s.reload(config{site: billingSite(app, "scheme bolt {\n"+signature+"key_encoding base64\n}")}))
	retried := []delivery{eventFor(t, noHandler, "evt_1"), custom(noScheme, text, "evt_1"), custom(unfit, text, "evt_1")}
	for i, want := range []string{"503 unavailable", "503 unknown_scheme", "503 unavailable"} {
		got := s.sendUntilAnswered(retried[i])
		if got.want(t, want); got.header.Get("Retry-After") == "" {
			t.Errorf("%s has no Retry-After", want)
		}
	}
	s.send(eventFor(t, sound, "evt_1")).want(t, delivered)
	s.operate("status").want(t, 1, "3 of the managed endpoints cannot take deliveries", noHandler.ID+" unavailable mail",
		noScheme.ID+" unavailable billing acme", unfit.ID+" unavailable billing bolt").without(t, sound.ID, text)

	must(t, s.reload(whole))
	for _, d := range retried {
		s.sendUntilAnswered(d).want(t, delivered)
	}
	s.operate("status").want(t, 0)
	app.wantCount(t, 5)
}
