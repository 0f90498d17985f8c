package e2e

import (
	"encoding/base64"
	"fmt"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"reflect"
	"slices"
	"strings"
	"testing"
)

// squareEvent is signed over the URL that was registered, and sent to target.
func squareEvent(registered, target, id string) delivery {
	body := fmt.Sprintf(`{"event_id":%q}`, id)
	return jsonDelivery(target, body).
		with("X-Square-HmacSha256-Signature", base64.StdEncoding.EncodeToString(sha256MAC(secret, registered+body)))
}

func TestSignedURLSurvivesTheWayToCaddy(t *testing.T) {
	t.Parallel()
	app := startBackend(t)
	s := startCaddy(t, config{site: `
		hookwall /direct square {env.SECRET}
		hookwall /unset square {env.SECRET}
		hookwall /balanced square {env.SECRET} {
			public_url https://shop.example:8443/edge/
		}
		handle_path /api/* {
			rewrite * /rewritten?added=1
			route {
				hookwall /rewritten square {env.SECRET}
			}
		}
		` + app.proxy})

	const query = "?a=b%2fc&d=%7E+"
	s.send(squareEvent("http://"+s.address+"/direct"+query, "/direct"+query, "1")).want(t, delivered)
	s.send(squareEvent("http://127.0.0.1/direct", "/direct", "2")).want(t, forged)
	s.send(squareEvent("http://"+s.address+"/api/square", "/api/square", "3")).want(t, delivered)
	s.send(squareEvent("http://"+s.address+"/rewritten?added=1", "/api/square", "4")).want(t, forged)

	// The balancer ends TLS, cuts its prefix off, and puts Caddy's address in Host.
	balancer := httptest.NewTLSServer(&httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) {
		r.Out.URL.Path = strings.TrimPrefix(r.In.URL.Path, "/edge")
		r.SetURL(&url.URL{Scheme: "http", Host: s.address})
		r.SetXForwarded()
	}})
	defer balancer.Close()
	viaBalancer := func(d delivery) answer {
		request := httptest.NewRequest("POST", balancer.URL+d.target, strings.NewReader(d.body))
		request.RequestURI, request.Host, request.Header = "", "shop.example:8443", d.header
		return readAnswer(balancer.Client().Do(request))
	}
	viaBalancer(squareEvent("https://shop.example:8443/edge/balanced"+query, "/edge/balanced"+query, "5")).want(t, delivered)
	app.last(t).wantHeaders(t, map[string]string{"Hookwall-Id": "5", "Hookwall-Signed": "body, id, url"})
	viaBalancer(squareEvent("https://other.example/edge/balanced", "/edge/balanced", "6")).want(t, forged)

	// Forwarded headers serve the diagnosis, and are never trusted.
	viaBalancer(squareEvent("https://shop.example:8443/unset", "/unset", "7")).want(t, forged)
	wantPhrases(t, s.awaitLog(t, "endpoint", "unset", "code", "invalid_signature")["cause"], "valid for https://shop.example:8443,", "public_url")

	s.hookwall(t, 0, "send", "--scheme", "square", "--secret", secret, "--public-url", "https://shop.example:8443/edge", s.address+"/balanced")
	app.wantCount(t, 4)
}

func TestDiagnosesAreLoggedSparinglyAndNeverSent(t *testing.T) {
	t.Parallel()
	s := startCaddy(t, config{site: stripeEndpoint("") + "hookwall /quoted stripe {env.QUOTED}", env: []string{`QUOTED="` + secret + `"`}})
	plain := s.send(forgedEvent("/hook", "evt_1"))
	plain.want(t, forged)

	const sent, perMinute = 30, 10
	gained := stripeEvent("/hook", "evt_1")
	gained.body += "\n"
	for _, d := range append([]delivery{stripeEvent("/quoted", "evt_1")}, slices.Repeat([]delivery{gained}, sent-1)...) {
		got := s.send(d)
		got.header["Date"] = plain.header["Date"]
		if !reflect.DeepEqual(got, plain) {
			t.Fatalf("a diagnosed request got %+v, and a forgery %+v", got, plain)
		}
	}
	wantPhrases(t, s.awaitLog(t, "endpoint", "quoted", "code", "invalid_signature")["cause"], "has quotes around it")
	eventually(t, "every refusal to be logged", func() bool { return len(s.logLines("endpoint", "hook", "code", "invalid_signature")) == sent })
	// The first forgery spent one. A new minute may have begun since.
	if got := strings.Count(s.log(), "gained a final newline"); got < perMinute-1 || got >= 2*perMinute {
		t.Errorf("%d diagnoses were logged", got)
	}
	if strings.Contains(s.log(), secret) {
		t.Error("the log holds the secret")
	}
}
