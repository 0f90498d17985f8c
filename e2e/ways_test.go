package e2e

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/caddyhookwall/caddy-hookwall/internal/admin"
	"github.com/caddyhookwall/caddy-hookwall/internal/endpoints"
)

// In a site, GUARD is a Stripe endpoint at /hook, and PROXY leads to the backend.
func TestADeliveryByAnotherWayArrivesOnce(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		site, path string
		backend    func(*testing.T) *backend
	}{
		"handle_path":          {"GUARD\nhandle_path /api/* {\nPROXY\n}", "/api/hook", startBackend},
		"the proxy's rewrite":  {"GUARD\nPROXY {\nrewrite /hook\n}", "/legacy", startBackend},
		"a sibling handle":     {"handle /hook {\nGUARD\nPROXY\n}\nhandle {\nPROXY\n}", "/index.php/hook", startBackend},
		"a changed header":     {"GUARD\nrequest_header -Stripe-Signature\nrequest_header +Hop 1\nhandle_path /api/* {\nPROXY\n}", "/api/hook", startBackend},
		"files first":          {"GUARD\nfile_server\nhandle_errors {\nPROXY\n}", "/hook", startBackend},
		"a fixed target":       {"GUARD\nrewrite /hook /internal\nPROXY", "/internal", startBackend},
		"handle_errors":        {"GUARD\nerror 404\nhandle_errors {\nuri strip_prefix /api\nPROXY\n}", "/api/hook", startBackend},
		"php_fastcgi":          {"GUARD\nhandle_path /api/* {\nPROXY\n}", "/api/hook", startFastCGIBackend},
		"php-fpm":              {"GUARD\nhandle_path /api/* {\nPROXY\n}", "/api/hook", startPHPBackend},
		"php-fpm in a sibling": {"handle /hook {\nGUARD\nPROXY\n}\nhandle_path /api/* {\nPROXY\n}", "/api/hook", startPHPBackend},
	} {
		t.Run(name, func(t *testing.T) {
			inlineAndQueued(t, func(t *testing.T, option, taken string) {
				app := c.backend(t)
				s := startCaddy(t, config{site: strings.NewReplacer("GUARD", stripeEndpoint(option), "PROXY", app.proxy).Replace(c.site)})
				s.send(forgedEvent(c.path, "evt_1")).want(t, forged)
				s.send(stripeEvent(c.path, "evt_1")).want(t, taken)
				app.awaitCount(t, 1)
				app.last(t).wantHeaders(t, map[string]string{"Hookwall-Id": "evt_1"})
				if strings.Contains(c.site, "Hop") {
					app.last(t).wantHeaders(t, map[string]string{"Hop": "1", "Stripe-Signature": ""})
				}
				s.send(stripeEvent(c.path, "evt_1")).want(t, duplicate)
				s.send(stripeEvent("/hook", "evt_1")).want(t, duplicate)
				if option != "" {
					s.awaitQueue(t, "hook", 0, 0, 1)
				}
				app.wantCount(t, 1)
			})
		})
	}
}

func TestPHPKeepsItsOtherPages(t *testing.T) {
	t.Parallel()
	app := startPHPBackend(t)
	s := startCaddy(t, config{site: "hookwall / github other-secret\n" + stripeEndpoint("") + app.proxy})
	s.send(stripeEvent("/hook", "evt_1")).want(t, delivered)
	must(t, s.reload(config{site: stripeEndpoint("") + app.proxy}))
	for _, path := range []string{"/", "/index.php", "/index.php/orders", "/orders"} {
		s.send(jsonDelivery(path, "{}")).want(t, delivered)
	}
}

func TestAManagedEndpointByAnotherWay(t *testing.T) {
	t.Parallel()
	inlineAndQueued(t, func(t *testing.T, option, taken string) {
		app := startBackend(t)
		s := startCaddy(t, config{site: fmt.Sprintf("hookwall_managed /webhooks {\nhandler h {\nrewrite * /internal/event\n%s\n}\n%s\n}\n"+
			"handle_path /api/* {\n%[1]s\n}\n%[1]s", app.proxy, option)})
		made := decoded[endpoints.View](t, s.operate("endpoints", "create", "--handler", "h", "--scheme", "stripe", "--secret", secret, "--json"))
		s.send(stripeEvent("/internal/event", "evt_1")).want(t, "404 not_found")
		s.send(forgedEvent("/api"+pathOf(made), "evt_1")).want(t, forged)
		s.send(stripeEvent("/api"+pathOf(made), "evt_1")).want(t, taken)
		app.awaitCount(t, 1)
		app.last(t).wantHeaders(t, map[string]string{"Hookwall-Endpoint": made.ID})
		s.send(stripeEvent(pathOf(made), "evt_1")).want(t, duplicate)
		s.operate("check").want(t, 0, "refused", "404 not_found")
		app.wantCount(t, 1)
	})
}

func TestOneEndpointsKeyOpensNoOtherPath(t *testing.T) {
	t.Parallel()
	inlineAndQueued(t, func(t *testing.T, option, taken string) {
		app := startBackend(t)
		s := startCaddy(t, config{site: "hookwall /api stripe " + otherSecret + " {\n" + option + "\n}\n" + stripeEndpoint("") +
			"handle_path /api/* {\n" + app.proxy + "\n}"})
		s.send(forgedEvent("/api/hook", "evt_1")).want(t, "404 not_found")
		if cause := s.awaitLog(t, "msg", "refused: not_found")["cause"]; !strings.Contains(cause, "that of endpoint hook,") {
			t.Errorf("the cause is %q", cause)
		}
		s.send(forgedEvent("/api/orders", "evt_1")).want(t, taken)
		app.awaitCount(t, 1)
		if got := app.last(t).RequestURI; got != "/orders" {
			t.Errorf("the backend got %s", got)
		}
	})
}

// Amazon SNS sends its credentials only once it has been challenged.
func TestTheSitesBasicAuthChallengesTheSender(t *testing.T) {
	t.Parallel()
	hash, err := newCaddy(t, config{}).cli("hash-password", "--plaintext", "pw", "--bcrypt-cost", "4")
	must(t, err)
	auth := "basic_auth {\nuser " + strings.TrimSpace(hash) + "\n}\n"
	for name, site := range map[string]string{"at the top": auth + "PROXY", "in a block": "handle_path /api/* {\n" + auth + "PROXY\n}"} {
		t.Run(name, func(t *testing.T) {
			inlineAndQueued(t, func(t *testing.T, option, taken string) {
				app := startBackend(t)
				s := startCaddy(t, config{site: "hookwall /api/hook stripe {env.SECRET} {\n" + option + "\n}\n" + strings.Replace(site, "PROXY", app.proxy, 1)})
				event := stripeEvent("/api/hook", "evt_1")
				challenge := s.send(event)
				if challenge.want(t, "401 handler_refused"); !strings.HasPrefix(challenge.header.Get("WWW-Authenticate"), "Basic realm=") {
					t.Errorf("the headers are %v", challenge.header)
				}
				if cause := s.awaitLog(t, "msg", "refused: handler_refused")["cause"]; !strings.Contains(cause, "basic_auth") {
					t.Errorf("the cause is %q", cause)
				}
				s.send(event.with("Authorization", "Basic "+base64.StdEncoding.EncodeToString([]byte("user:pw")))).want(t, taken)
				app.awaitCount(t, 1)
				if got := app.last(t); got.body != event.body {
					t.Errorf("the backend got %q", got.body)
				}
			})
		})
	}
}

func TestAnAttemptThatNothingAnsweredFails(t *testing.T) {
	t.Parallel()
	for _, site := range []string{stripeEndpoint("queue") + "templates", stripeEndpoint(queueBlock("deliver {\ntemplates\n}"))} {
		s := startCaddy(t, config{site: site})
		got := s.awaitAttempt(t, s.enqueue(t, stripeEvent("/hook", "evt_1")), 1)
		if text := fmt.Sprint(got); got.State != "pending" || !strings.Contains(text, "no handler answered") {
			t.Errorf("%s: got %s", site, text)
		}
	}
}

func TestCheckSaysWhetherHookwallRefused(t *testing.T) {
	t.Parallel()
	app := startBackend(t)
	app.answerWith(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/problem+json")
		w.WriteHeader(http.StatusUnauthorized)
		_, _ = w.Write([]byte(`{"status":401,"code":"missing_signature","detail":"The application's own."}`))
	})
	guards := stripeEndpoint("") + "hookwall /xero xero other-secret\nhandle_path /api/* {\nhookwall /inner github third-secret\n" + app.proxy + "\n}\n"
	s := startCaddy(t, config{site: guards})
	base := "http://" + s.address
	s.operate("check").want(t, 0, "/api/hook: 401 missing_signature", "/api/xero: 401", "/api/inner: 401")
	s.hookwallCommand("check", base+"/hook", " "+base+"/api/xero ").want(t, 0, "refused "+base+"/hook: 401 missing_signature")
	app.wantCount(t, 0)

	s.hookwallCommand("check", base+"/hook", base+"/api/open").want(t, 1, "refused "+base+"/hook", "NOT REFUSED "+base+"/api/open: 401")
	s.hookwallCommand("check", "http://"+freeAddress(t)).want(t, 1, "NOT CHECKED", "no answer")
	s.hookwallCommand("check", "shop.example.com/hook").want(t, 2, "write it whole")

	for _, open := range []string{stripeEndpoint("observe"), "hookwall_skip /hook\n" + stripeEndpoint("")} {
		must(t, s.reload(config{site: open + app.proxy}))
		result := decoded[admin.CheckResult](t, s.operate("check", "--json").want(t, 1))
		if len(result.Checks) != 1 || result.Checks[0].Refused || result.Checks[0].Endpoint != "hook" {
			t.Errorf("%s: got %+v", open, result)
		}
		if tested, err := admin.SendTest.Call(t.Context(), s.adminClient(), admin.TestRequest{Endpoint: "hook"}); err == nil && tested.Open == "" {
			t.Errorf("%s: a test delivery reports %+v", open, tested)
		}
	}
}

func TestARefusedHandshakeIsARefusal(t *testing.T) {
	t.Parallel()
	s := startCaddy(t, config{site: "hookwall /hook meta {env.SECRET} {\nrejection_limit 2\n}\n" + startBackend(t).proxy})
	handshake := delivery{method: http.MethodGet, target: "/hook?hub.mode=subscribe&hub.verify_token=guess&hub.challenge=7"}
	for _, want := range []string{"403 handshake_refused", "403 handshake_refused", rateLimited} {
		s.send(handshake).want(t, want)
	}
	s.operate("refusals").want(t, 0, "handshake_refused", "verify_token").without(t, "guess")
}
