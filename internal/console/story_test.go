package console

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/caddyhookwall/caddy-hookwall/internal/admin"
	"github.com/caddyhookwall/caddy-hookwall/internal/history"
	"github.com/caddyhookwall/caddy-hookwall/internal/message"
)

// tell makes a story of outcomes. One that ends in # is an attempt's, and in ? a claim that is kept.
func tell(outcomes, stored string) (s story) {
	start := time.Date(2027, 1, 31, 12, 0, 0, 0, time.UTC)
	for i, word := range strings.Fields(outcomes) {
		r := history.Record{At: start.Add(time.Duration(i+1) * time.Minute), Kind: history.Request, Outcome: message.Result(strings.Trim(word, "#?"))}
		switch {
		case strings.HasSuffix(word, "#"):
			r.Kind, r.Delivery = history.Attempt, "D"
		case strings.HasSuffix(word, "?"):
			r.Unverified, r.Kept = true, "K"
		case r.Outcome == history.Replayed || r.Outcome == history.Dropped || r.Outcome == history.Forgotten:
			r.Kind = history.Action
		case r.Outcome == message.Queued:
			r.Delivery = "D"
		}
		s.Records = append(s.Records, r)
	}
	for state := range strings.FieldsSeq(stored) {
		s.Stored = append(s.Stored, admin.DeliveryDetail{Delivery: admin.Delivery{ID: "D", State: state, Accepted: start}})
	}
	return s
}

func TestAStoryEndsInWhatIsTrueNow(t *testing.T) {
	random := rand.New(rand.NewPCG(16, 16))
	for _, c := range []struct {
		outcomes, stored, want string
		retries, stops         bool
	}{
		{outcomes: "failed", want: "failed"},
		{outcomes: "failed delivered", want: "delivered", stops: true},
		{outcomes: "delivered duplicate refused", want: "delivered", stops: true},
		{outcomes: "delivered forgotten", want: "delivered"},
		{outcomes: "delivered forgotten delivered", want: "delivered", stops: true},
		{outcomes: "delivered forgotten failed", want: "failed"},
		{outcomes: "duplicate refused", want: "duplicate", stops: true},
		{outcomes: "refused", want: "refused"},
		{outcomes: "refused?", want: "unverified", retries: true},
		{outcomes: "refused? queued delivered#", stored: "delivered", want: "delivered", stops: true},
		{outcomes: "ignored refused?", want: "ignored"},
		{outcomes: "queued failed#", stored: "pending", want: "pending"},
		{outcomes: "queued dead#", stored: "dead", want: "dead"},
		{outcomes: "queued dead#", want: "gone"},
		{outcomes: "queued dead# delivered", stored: "dead", want: "delivered", stops: true},
		{outcomes: "queued dead# queued delivered#", stored: "delivered delivered", want: "delivered", stops: true},
		{outcomes: "delivered# queued", want: "delivered", stops: true},
		{outcomes: "delivered forgotten delivered# queued", want: "delivered", stops: true},
		{outcomes: "queued dropped", want: "dropped"},
		{outcomes: "queued dropped delivered#", want: "delivered"},
		{outcomes: "queued dropped failed#", want: "dropped"},
		{outcomes: "queued delivered# dropped", want: "delivered", stops: true},
		{outcomes: "queued delivered# replayed", stored: "pending", want: "pending"},
		{stored: "dead", want: "dead"},
	} {
		s := tell(c.outcomes, c.stored)
		v := s.Now()
		if v.State != c.want || (len(v.Kept) > 0) != c.retries || v.StopsResends() != c.stops {
			t.Errorf("%q with %q stored ends in %+v, want %+v", c.outcomes, c.stored, v, c)
		}
		for _, claimed := range []message.Result{message.Refused, message.Failed, message.Delivered, message.Handshake} {
			forgery := history.Record{Kind: history.Request, Outcome: claimed, Event: "forged", Unverified: true}
			s.Records = slices.Insert(s.Records, random.IntN(len(s.Records)+1), forgery)
		}
		if after := s.Now(); after.State != v.State || after.Taken != v.Taken || after.StopsResends() != c.stops || s.Event() != "" {
			t.Errorf("forgeries turn the end of %q into %+v", c.outcomes, after)
		}
	}
}

func TestAStoryFoldsRepeats(t *testing.T) {
	var got []int
	for _, s := range tell("failed failed refused? refused? refused duplicate duplicate duplicate", "").Steps() {
		got = append(got, s.More)
	}
	if want := []int{0, 0, 1, 0, 2}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
