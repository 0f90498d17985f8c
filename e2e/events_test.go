package e2e

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/caddyhookwall/caddy-hookwall/internal/observe"
)

// A listener is where Caddy's event handler posts Hookwall's events.
type listener struct {
	*backend
	seen int
}

func startListened(t *testing.T, site string) (*server, *listener) {
	t.Helper()
	l := &listener{backend: startBackend(t)}
	global := "events {\n"
	for _, name := range observe.EventNames {
		global += "on " + name + " post http://" + l.address + "\n"
	}
	return startWithGuests(t, config{global: global + "}", site: site}), l
}

func codeOf(event arrival) string {
	_, code, _ := strings.Cut(event.body, `"code":`)
	return code
}

// wantNext takes the next events, in any order. Each is its name, then parts of its data, split by spaces.
// A request's events follow its answer, so a stray one shows here or in a later call.
func (l *listener) wantNext(t *testing.T, want ...string) {
	t.Helper()
	eventually(t, fmt.Sprint("the events ", want), func() bool { return l.count() >= l.seen+len(want) })
	got := slices.Clone(l.received()[l.seen:])
	l.seen += len(got)
	slices.SortFunc(got, func(a, b arrival) int { return strings.Compare(a.RequestURI+codeOf(a), b.RequestURI+codeOf(b)) })
	slices.Sort(want)
	for i, event := range got {
		if i >= len(want) {
			t.Fatalf("one event too many: %s %s", event.RequestURI, event.body)
		}
		wantPhrases(t, event.RequestURI+event.body, strings.Fields("/hookwall/hookwall."+want[i])...)
	}
}

func TestEventsOfInlineDeliveries(t *testing.T) {
	t.Parallel()
	app := startBackend(t)
	s, l := startListened(t, stripeEndpoint("rate_limit 2\nrejection_limit 1\nevents invoice.*")+app.proxy)
	s.send(stripeEvent("/hook", "evt_1")).want(t, delivered)
	const facts = ` "endpoint":"hook" "id":"evt_1" "event":"invoice.paid" "scheme":"stripe" "status":200 "client_ip":"127.0.0.1"`
	l.wantNext(t, "received"+facts, "delivered"+facts)

	s.send(stripeEvent("/hook", "evt_1")).want(t, duplicate)
	s.send(jsonDelivery("/hook", eventBody("evt_2", "other")).signed("stripe", secret, ""))
	s.send(forgedEvent("/hook", "evt_2")).want(t, forged)
	s.send(forgedEvent("/hook", "evt_2")).want(t, "429 rate_limited")
	l.wantNext(t, `rejected "code":"invalid_signature" "status":401`)

	must(t, s.reload(s.config))
	app.answerWith(answering(http.StatusInternalServerError))
	s.send(stripeEvent("/hook", "evt_3")).want(t, "500")
	l.wantNext(t, `received "id":"evt_3" "status":500`)

	for i := range 5 {
		s.send(stripeEvent("/hook", fmt.Sprint("evt_more", i))).want(t, "429 rate_limited")
	}
	s.send(delivery{method: http.MethodGet, target: "/hook"}).want(t, "405 method_not_allowed")
	l.wantNext(t, `rejected "code":"rate_limited"`, `rejected "code":"method_not_allowed"`)
}

func TestEventsOfQueuedDeliveries(t *testing.T) {
	t.Parallel()
	app := startBackend(t)
	s, l := startListened(t, stripeEndpoint(queueBlock(diesQuickly))+app.proxy)
	id := s.enqueue(t, stripeEvent("/hook", "evt_1"))
	l.wantNext(t, `received "status":202 "id":"evt_1" `+id, `delivered "status":200 "attempt":1 "id":"evt_1" `+id)

	app.answerWith(answering(http.StatusInternalServerError))
	id = s.enqueue(t, stripeEvent("/hook", "evt_2"))
	l.wantNext(t, "received "+id, `dead "endpoint":"hook" "status":500 "id":"evt_2" `+id)

	// The request and its attempt both see this 2xx.
	app.answerWith(nil)
	c := s.config
	c.site = stripeEndpoint(queueBlock("wait 20s")) + app.proxy
	must(t, s.reload(c))
	s.send(stripeEvent("/hook", "evt_3")).want(t, delivered)
	l.wantNext(t, "received evt_3", "delivered evt_3")
	s.send(forgedEvent("/hook", "evt_4")).want(t, forged)
	l.wantNext(t, "rejected")
}

func TestAStuckOrBrokenEventHandlerCostsNoDelivery(t *testing.T) {
	t.Parallel()
	app := startBackend(t)
	s, l := startListened(t, stripeEndpoint("")+app.proxy)
	s.send(stripeEvent("/hook", "evt_fatal")).want(t, delivered)
	s.awaitLog(t, "msg", "an event handler panicked", "name", "hookwall.delivered")

	release := l.hold(t)
	defer release()
	refused := delivery{method: http.MethodGet, target: "/hook"}
	s.send(refused)
	l.awaitCount(t, 1)
	for range observe.EventBuffer {
		s.send(refused)
	}
	s.send(stripeEvent("/hook", "evt_1")).want(t, delivered)
	s.awaitMetrics(t, map[string]float64{"events_dropped_total": 2})

	must(t, s.reload(s.config))
	release()
	l.awaitCount(t, 1+observe.EventBuffer)
}
