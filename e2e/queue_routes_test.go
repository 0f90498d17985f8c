package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
)

// A tenant has a directive of its own, under a name that others share.
type tenant struct {
	name, secret string
	app          *backend
}

// directive guards /hook behind a matcher, with the tenant's secret and application.
func (c tenant) directive(matcher, options string, delivers bool) string {
	if delivers {
		options += "\ndeliver {\n" + c.app.proxy + "\n}"
	}
	return fmt.Sprintf("@%[1]s %[2]s\nhandle @%[1]s {\nhookwall /hook github %[3]s {\nname shared\n%[4]s}\n%[5]s\n}\n",
		c.name, fmt.Sprintf(matcher, c.name), c.secret, queueBlock(options), c.app.proxy)
}

func (c tenant) event() delivery {
	return jsonDelivery("/hook", eventBody(c.name, "push")).signed("github", c.secret, c.name).with("Tenant", c.name).with("Host", c.name+".test")
}

func TestAnAttemptTakesTheRouteThatAcceptedIt(t *testing.T) {
	t.Parallel()
	for name, matchers := range map[string][2]string{
		"hosts":                          {"host %s.test", "host %s.test"},
		"headers":                        {"header Tenant %s", "header Tenant %s"},
		"a host that gains a name":       {"host %s.test", "host %[1]s.test www.%[1]s.test"},
		"a header that gains a value":    {"header Tenant %s", "{\nheader Tenant %[1]s\nheader Tenant %[1]s2\n}"},
		"matchers that are stored alike": {"not not header Tenant %s", "not not header Tenant %s"},
	} {
		for _, delivers := range []bool{false, true} {
			t.Run(fmt.Sprint(name, " ", delivers), func(t *testing.T) {
				t.Parallel()
				a, b := tenant{"a", secret, startBackend(t)}, tenant{"b", otherSecret, startBackend(t)}
				s := startCaddy(t, config{site: a.directive(matchers[0], "", delivers) + b.directive(matchers[0], "", delivers)})
				s.operate("pause", "shared").want(t, 0)
				ids := map[tenant]string{a: s.enqueue(t, a.event()), b: s.enqueue(t, b.event())}
				must(t, s.reload(config{site: b.directive(matchers[1], "concurrency 2", delivers) + a.directive(matchers[1], "concurrency 2", delivers)}))
				s.operate("resume", "shared").want(t, 0)
				for c, id := range ids {
					const signature = "X-Hub-Signature-256"
					s.arrivalOf(t, id, c.app).wantHeaders(t, map[string]string{"Tenant": c.name, signature: c.event().header.Get(signature)})
					c.app.wantCount(t, 1)
				}
			})
		}
	}
}

func TestAnAttemptIsNotGivenToAnotherDirectiveOfItsName(t *testing.T) {
	t.Parallel()
	a, b := tenant{"a", secret, startBackend(t)}, tenant{"b", otherSecret, startBackend(t)}
	at := func(c tenant, host string) string {
		return strings.Replace(c.directive("{\nhost "+host+"\npath /%s\n}", quickRetries, true), "/hook", "/"+c.name, 1)
	}
	s := startCaddy(t, config{site: at(a, "a.test") + at(b, "a.test")})
	s.operate("pause", "shared").want(t, 0)
	id := s.enqueue(t, b.event().to("/b").with("Host", "a.test"))
	must(t, s.reload(config{site: at(a, "a.test") + at(b, "b.test")}))
	s.operate("resume", "shared").want(t, 0)
	if d := s.awaitAttempt(t, id, 1); d.State != "pending" || !strings.Contains(d.History[0].Error, "--url") {
		t.Errorf("the attempt gave %+v", d.History)
	}
	s.operate("deliveries", "replay", id, "--url", "http://b.test/b").want(t, 0)
	b.app.awaitCount(t, 1)
	a.app.wantCount(t, 0)
}

func TestManagedDirectivesOfOneNameKeepTheirOwnOptions(t *testing.T) {
	t.Parallel()
	app := startBackend(t)
	on := func(host, options string) string {
		return fmt.Sprintf("@%[1]s host %[1]s.test\nhandle @%[1]s {\n%[2]s}\n", host, billingSite(app, "name shared\n"+options))
	}
	s := startCaddy(t, config{site: on("a", "queue") + on("b", queueBlock("wait 30s")+"resign stripe "+otherSecret)})
	signed := s.manage(t, "create", "--handler", "billing")
	s.send(eventFor(t, signed, "evt_1").with("Host", "a.test")).want(t, accepted)
	s.send(eventFor(t, signed, "evt_2").with("Host", "b.test")).want(t, delivered)

	// A token signs no body, so the directive with resign cannot serve it.
	token := s.manage(t, "create", "--handler", "billing", "--scheme", "gitlab", "--secret", "a-token-of-some-length")
	event := jsonDelivery(pathOf(token), "{}").with("X-Gitlab-Token", "a-token-of-some-length")
	s.send(event.with("Host", "b.test")).want(t, "503 unavailable")
	s.throughQueue(t, event.with("Host", "a.test"), app)
}

func TestAWrongEncryptionKeyUsesUpNoAttempt(t *testing.T) {
	t.Parallel()
	app := startBackend(t)
	keyed := func(key string) config {
		return config{site: billingSite(app, queueBlock(quickRetries+"retry_for 20ms")), global: "hookwall {\nencryption_key " + key + "\n}"}
	}
	s := startCaddy(t, keyed(secret))
	e := s.manage(t, "create", "--handler", "billing")
	s.operate("pause", e.ID).want(t, 0)
	id := s.enqueue(t, eventFor(t, e, "evt_1"))

	s.configure(keyed(otherSecret))
	s.restart()
	s.operate("resume", e.ID).want(t, 0)
	eventually(t, "the wait to be logged twice", func() bool { return len(s.logLines("endpoint", e.ID, "level", "error")) >= 2 })
	if d := s.awaitAttempt(t, id, 0); d.State != "pending" || d.Attempts != 0 {
		t.Errorf("under the wrong key the delivery became %s, after %d attempts", d.State, d.Attempts)
	}
	must(t, s.reload(keyed(secret)))
	s.arrivalOf(t, id, app).wantHeaders(t, map[string]string{"Hookwall-Attempt": "1"})
}

func TestAnAttemptThatOutlastsItsStoresConfigurationIsNotRepeated(t *testing.T) {
	t.Parallel()
	app := startBackend(t)
	storedIn := func(directory string) config {
		return config{site: billingSite(app, "queue"), global: "hookwall {\nstore embedded " + directory + "\n}"}
	}
	s := startCaddy(t, storedIn("first"))
	e := s.manage(t, "create", "--handler", "billing")
	// The application answers once the server has the other store's configuration.
	app.answerWith(func(http.ResponseWriter, *http.Request) {
		eventually(t, "the old configuration to stop", func() bool { return len(s.logLines("msg", "servers shutting down; grace period initiated")) > 0 })
	})
	id := s.enqueue(t, eventFor(t, e, "evt_1"))
	app.awaitCount(t, 1)
	must(t, s.reload(storedIn("second")))
	must(t, s.reload(storedIn("first")))
	s.arrivalOf(t, id, app)
	app.wantCount(t, 1)
}
