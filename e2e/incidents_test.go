package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/caddyhookwall/caddy-hookwall/internal/admin"
	"github.com/caddyhookwall/caddy-hookwall/internal/store/valkey/valkeytest"
)

// incidents returns those of the status, each as its type and its endpoint.
func (s *server) incidents(t *testing.T) (all []string) {
	t.Helper()
	var status admin.Status
	must(t, json.Unmarshal([]byte(s.adminGet(t, admin.Prefix+"status")), &status))
	for _, i := range status.Incidents {
		all = append(all, strings.TrimSpace(string(i.Type)+" "+i.Endpoint))
	}
	return all
}

func (s *server) wantIncidents(t *testing.T, want ...string) {
	t.Helper()
	if got := s.incidents(t); !slices.Equal(got, want) {
		t.Fatalf("the incidents are %q, want %q", got, want)
	}
}

func (s *server) awaitIncidents(t *testing.T, want ...string) {
	t.Helper()
	eventually(t, fmt.Sprintf("the incidents are %q", want), func() bool { return slices.Equal(s.incidents(t), want) })
}

// awaitNotices waits until a receiver has had so many messages, and wants these and no others. An end is "resolved <type>".
func (b *backend) awaitNotices(t *testing.T, want ...string) (last notice) {
	t.Helper()
	b.awaitCount(t, len(want))
	var got []string
	for _, a := range b.received() {
		last = notice{}
		must(t, json.Unmarshal([]byte(a.body), &last))
		got = append(got, strings.ReplaceAll(strings.TrimSpace(last.Type+" "+last.Data.Incident), "hookwall.", ""))
	}
	if !slices.Equal(got, want) {
		t.Fatalf("the messages are %q, want %q", got, want)
	}
	return last
}

func notifying(chat *backend, options ...string) string {
	return "hookwall {\nnotify http://" + chat.address + "\n" + strings.Join(options, "\n") + "\n}"
}

func TestAWrongSecretIsAnnouncedOnceUntilARealDeliveryPasses(t *testing.T) {
	t.Parallel()
	app, chat := startBackend(t), startBackend(t)
	s := startCaddy(t, config{global: notifying(chat, "history off"), site: stripeEndpoint("") + app.proxy})
	for i := range 100 {
		s.send(forgedEvent("/hook", fmt.Sprint("evt_", i)))
	}
	s.operate("status").want(t, 1, "hook has refused 100 requests in a row", "invalid_signature", "acknowledge --endpoint hook")
	s.awaitMetrics(t, map[string]float64{`incidents{endpoint="hook",type="refused"}`: 1, `incidents{endpoint="",type="store_failed"}`: 0})
	chat.awaitNotices(t, "refused")

	if got, _ := s.sendTest(t, "hook"); got != "200 delivered" {
		t.Fatalf("the test was %s", got)
	}
	s.restart()
	s.wantIncidents(t, "refused hook")
	s.send(stripeEvent("/hook", "evt_real")).want(t, "200 handled")
	for i := range 50 {
		s.send(forgedEvent("/hook", fmt.Sprint("evt_", i)))
	}
	s.operate("status").want(t, 0)
	chat.awaitNotices(t, "refused", "resolved refused")
}

func TestTwoInstancesAnnounceAnIncidentOnceAndAFailedStoreWithoutIt(t *testing.T) {
	t.Parallel()
	store, app, chat := valkeytest.Start(t, "appendonly yes"), startBackend(t), startBackend(t)
	instances := startInstances(t, 2, config{global: notifying(chat, "store valkey "+store.URL()), site: stripeEndpoint("") + app.proxy})
	a, b := instances[0], instances[1]
	app.answerWith(answering(http.StatusBadGateway))
	for i := range 4 {
		instances[i%2].send(nthEvent(i))
	}
	a.awaitIncidents(t, "application_failing hook")
	b.awaitIncidents(t, "application_failing hook")
	wantPhrases(t, chat.awaitNotices(t, "application_failing").Text, "4 times in a row: it answered 502")

	a.restart()
	app.answerWith(nil)
	b.send(nthEvent(5)).want(t, "200 handled")
	a.awaitIncidents(t)
	chat.awaitNotices(t, "application_failing", "resolved application_failing")

	b.stop()
	store.Kill()
	chat.awaitNotices(t, "application_failing", "resolved application_failing", "store_failed")
}

func TestAQueuedTestEndsNoIncident(t *testing.T) {
	t.Parallel()
	s, app := guardStripe(t, queueBlock("retry_min 1h\nretry_max 1h"))
	app.answerWith(answering(http.StatusInternalServerError))
	for i := range 3 {
		s.enqueue(t, nthEvent(i))
	}
	s.awaitIncidents(t, "application_failing hook")
	s.operate("deliveries", "drop", "--endpoint", "hook").want(t, 0)
	app.answerWith(nil)
	s.sendTest(t, "hook")
	s.awaitQueue(t, "hook", 0, 0, 1)
	s.wantIncidents(t, "application_failing hook")
	s.enqueue(t, nthEvent(3))
	s.awaitIncidents(t)
}

func TestALimitThatTurnsRealDeliveriesAwayIsAnIncident(t *testing.T) {
	t.Parallel()
	s, _ := guardStripe(t, "rate_limit 2\nmax_body 1KiB")
	s.send(nthEvent(0)).want(t, "200 handled")
	large := jsonDelivery("/hook", eventBody("evt_large", strings.Repeat("x", 2000)))
	s.send(large)
	s.operate("status").want(t, 0)
	s.send(large.signed("stripe", secret, ""))
	s.operate("status").want(t, 1, "hook has turned away 1 real delivery, as payload_too_large", "raise max_body")
	s.operate("acknowledge").want(t, 0, "no loss", "--endpoint")
	s.operate("acknowledge", "--endpoint", "").want(t, 2, "is empty")
	s.operate("acknowledge", "--endpoint", "hok").want(t, 1, "did you mean hook")
	s.operate("acknowledge", "--endpoint", "HOOK").want(t, 0, "Acknowledged 1 incident", "hook limited")
	s.operate("acknowledge", "--endpoint", "hook").want(t, 0, "no incident")

	for i := 1; i < 5; i++ {
		s.send(nthEvent(i))
	}
	s.operate("status").want(t, 1, "real deliveries, as rate_limited", "raise rate_limit")
}

func TestSilenceOutlastsATestAndARestart(t *testing.T) {
	t.Parallel()
	s, _ := guardStripe(t, "expect 2s")
	s.awaitIncidents(t, "silence hook")
	s.sendTest(t, "hook")
	s.restart()
	s.operate("status").want(t, 1, "hook has had no real delivery for", "expects one every 2 seconds")
	s.send(nthEvent(0)).want(t, "200 handled")
	s.wantIncidents(t)
}

func TestEachManagedEndpointHasItsOwnIncidents(t *testing.T) {
	t.Parallel()
	app, chat := startBackend(t), startBackend(t)
	c := config{global: notifying(chat), site: billingSite(app, "name customers")}
	s := startCaddy(t, c)
	create := func(owner string) []string { return []string{"create", "--handler", "billing", "--owner", owner} }
	wrong, fine := s.manage(t, create("acme")...), s.manage(t, create("globex")...)
	for i := range 3 {
		s.send(eventFor(t, fine, fmt.Sprint("evt_", i))).want(t, "200 handled")
		s.send(eventFor(t, fine, fmt.Sprint("evt_", i)).to(pathOf(wrong)))
	}
	s.wantIncidents(t, "refused "+wrong.ID)
	s.operate("status", "--endpoint", wrong.ID).want(t, 1, "has refused 3 requests")
	s.operate("status", "--endpoint", fine.ID).want(t, 0)
	s.awaitMetrics(t, map[string]float64{`incidents{endpoint="customers",type="refused"}`: 1})
	if told := chat.awaitNotices(t, "refused").Data; told.Endpoint != wrong.ID || told.Owner != "acme" {
		t.Errorf("the message is about %+v", told)
	}
	s.operate("acknowledge", "--endpoint", "customers").want(t, 0, wrong.ID+" refused")
	s.wantIncidents(t)

	s.manage(t, "disable", wrong.ID)
	c.site = billingSite(app, "name customers\nexpect 1s")
	must(t, s.reload(c))
	s.awaitIncidents(t, "silence "+fine.ID)
}

func TestEachReceiverGetsItsFormatAndIsRetriedByItself(t *testing.T) {
	t.Parallel()
	plain, discord := startBackend(t), startBackend(t)
	discord.answerWith(answering(http.StatusNotFound))
	s := startCaddy(t, config{
		global: notifying(plain, "notify http://"+discord.address+"/t0ken {\nformat Discord\n}"),
		site:   "hookwall /hook stripe {\nsecret {env.SECRET} {\nuntil 2020-01-01T00:00:00Z\n}\n}\nrespond 200",
	})
	plain.awaitNotices(t, "secret_expired")
	s.awaitLog(t, "msg", "a notification failed, and will be repeated")
	discord.answerWith(nil)
	discord.awaitCount(t, 2)
	wantPhrases(t, discord.last(t).body, `"content":`, "every key of hook has expired")

	s.operate("notify").want(t, 2, "--test")
	s.operate("notify", "--test").want(t, 0, "1 json taken, with 200", "2 discord taken, with 200")
	plain.awaitNotices(t, "secret_expired", "test")
	discord.answerWith(answering(http.StatusNotFound))
	s.operate("notify", "--test").want(t, 1, "2 discord the answer was 404", "1 receiver did not").without(t, "t0ken", discord.address)
	must(t, s.reload(config{site: stripeEndpoint("") + "respond 200"}))
	s.operate("notify", "--test").want(t, 1, "Nothing was sent")
}
