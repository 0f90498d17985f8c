package notify

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/caddyhookwall/caddy-hookwall/internal/observe"
	"github.com/caddyhookwall/caddy-hookwall/internal/store"
)

// A scene is a watcher with a clock that moves one check at a time, and a receiver that answers status.
type scene struct {
	*testing.T
	watcher *Watcher
	watch   Watch
	survey  observe.Survey
	status  int
	posts   chan notification
	gaveUp  int
}

func newScene(t *testing.T) *scene {
	s := &scene{T: t, watcher: NewWatcher(), status: http.StatusNoContent, posts: make(chan notification, 100)}
	s.survey = observe.Survey{Now: time.Unix(1_800_000_000, 0), Queues: map[string][]store.Counts{}}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var m notification
		if err := json.NewDecoder(r.Body).Decode(&m); err != nil {
			t.Error(err)
		}
		s.posts <- m
		w.Header().Set("Location", "/elsewhere")
		w.WriteHeader(s.status)
	}))
	t.Cleanup(server.Close)
	to, err := NewReceiver(" "+server.URL+"\n", "")
	if err != nil {
		t.Fatal(err)
	}
	s.watch = Watch{To: to, Survey: func(context.Context) *observe.Survey { return &s.survey }, Failed: func(_, _ string, last bool, _ error) {
		if last {
			s.gaveUp++
		}
	}}
	return s
}

// pass lets time go by, and wants this many posts meanwhile, each with the phrase.
func (s *scene) pass(d time.Duration, want int, phrase string) {
	s.Helper()
	for range d / checkEvery {
		s.survey.Now = s.survey.Now.Add(checkEvery)
		s.watcher.check(s.Context(), s.watch)
	}
	if len(s.posts) != want {
		s.Fatalf("got %d posts, want %d", len(s.posts), want)
	}
	for range want {
		if m := <-s.posts; !strings.Contains(m.Type+" "+m.Text, phrase) {
			s.Errorf("%q is missing from %+v", phrase, m)
		}
	}
}

func (s *scene) waitingFor(age time.Duration) {
	s.survey.Queues["a"] = []store.Counts{{Pending: 2, Oldest: s.survey.Now.Add(-age)}}
}

func TestABacklogThatHoversIsOneIncident(t *testing.T) {
	s := newScene(t)
	s.waitingFor(0)
	s.pass(15*time.Minute, 0, "")
	s.pass(time.Minute, 1, "a has 2 deliveries waiting, the oldest for 16 minutes")
	s.waitingFor(10 * time.Minute)
	s.pass(time.Hour, 0, "")
	s.waitingFor(0)
	s.pass(time.Hour, 1, backlog)
}

func TestOldDeliveriesThatGoAtOnceAreNoBacklog(t *testing.T) {
	s := newScene(t)
	s.waitingFor(72 * time.Hour)
	s.pass(checkEvery, 0, "")
	clear(s.survey.Queues)
	s.pass(time.Hour, 0, "")
}

func TestDeadLettersAreOneIncidentUntilNoneIsLeft(t *testing.T) {
	s := newScene(t)
	for _, step := range []struct {
		queues map[string][]store.Counts
		posts  int
	}{
		{map[string][]store.Counts{"a": {{Dead: 1}}}, 1},
		{nil, 0}, // the store cannot be read
		{map[string][]store.Counts{"a": {{Dead: 9}}}, 0},
		{map[string][]store.Counts{}, 0},
		{map[string][]store.Counts{"a": {{Dead: 1}}}, 1},
	} {
		s.survey.Queues = step.queues
		s.pass(time.Hour, step.posts, deadLetter)
	}
}

func TestAnExpiryIsToldOnceForEachDate(t *testing.T) {
	s := newScene(t)
	s.survey.Slots = map[string][]observe.Slot{"a": {{Name: "old", Until: s.survey.Now.Add(expiryWarning + time.Hour)}, {Name: "current"}}}
	s.pass(59*time.Minute, 0, "")
	s.pass(time.Hour, 1, "slot old of a expires")
	s.survey.Slots["a"][0] = observe.Slot{Name: "old", Until: s.survey.Now.Add(time.Hour), LastUsed: s.survey.Now}
	s.pass(2*time.Hour, 1, "last used at")
}

func TestASlotThatHandlersShareIsOneIncident(t *testing.T) {
	s := newScene(t)
	first := s.survey.Now.Add(2 * time.Hour)
	s.survey.Slots = map[string][]observe.Slot{"a": {{Name: "old", Until: first.Add(time.Hour)}, {Name: "old", Until: first}}}
	s.pass(time.Hour, 1, first.UTC().Format(time.RFC3339))
}

func TestAFailedPostIsTriedFiveTimesAndAgainAfterAReload(t *testing.T) {
	s := newScene(t)
	s.survey.Queues["a"], s.status = []store.Counts{{Dead: 1}}, http.StatusTemporaryRedirect
	s.pass(8*time.Minute, maxTries, deadLetter)
	s.status = http.StatusOK
	s.pass(time.Hour, 0, "")
	s.watcher.retryFailed()
	s.pass(time.Hour, 1, deadLetter)
	if s.gaveUp != 1 {
		t.Errorf("it gave up %d times", s.gaveUp)
	}
}

func TestManyIncidentsTakeTurns(t *testing.T) {
	s := newScene(t)
	for i := range postsPerCheck + 3 {
		s.survey.Queues[fmt.Sprint(i)] = []store.Counts{{Dead: 1}}
	}
	s.pass(checkEvery, postsPerCheck, deadLetter)
	s.pass(time.Hour, 3, deadLetter)
}

func TestEachFurtherLossIsToldOnce(t *testing.T) {
	s := newScene(t)
	first, second := store.Loss{At: s.survey.Now, Cause: "It was emptied"}, store.Loss{At: s.survey.Now.Add(time.Millisecond), Cause: "It was moved"}
	for _, step := range []struct {
		losses []store.Loss
		posts  int
		phrase string
	}{
		{[]store.Loss{first}, 1, storeLoss + " Hookwall on an unnamed host: the store had a loss at 2027-01-15T08:00:00Z: It was emptied."},
		{nil, 0, ""}, // they cannot be read
		{[]store.Loss{first}, 0, ""},
		{[]store.Loss{first, second}, 1, "It was moved"},
		{[]store.Loss{}, 0, ""},
	} {
		s.survey.Losses = step.losses
		s.pass(time.Hour, step.posts, step.phrase)
	}
}

func TestAVolatileStoreIsOneIncidentUntilItIsDurable(t *testing.T) {
	s := newScene(t)
	for range 2 {
		s.survey.Volatile = "it has no append-only file"
		s.pass(time.Hour, 1, storeVolatile+" Hookwall on an unnamed host: the store is volatile, so queued deliveries get no 202: it has no")
		s.survey.Volatile = ""
		s.pass(time.Hour, 0, "")
	}
}
