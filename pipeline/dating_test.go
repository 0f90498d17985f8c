package pipeline

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/url"
	"testing"
	"time"

	"github.com/caddyhookwall/caddy-hookwall/schemes"
)

func dates(contentType, body string, now time.Time) bool {
	return holdsTimeNear(&schemes.Request{Header: http.Header{"Content-Type": {contentType}}, Body: []byte(body)}, now)
}

func TestWhatDatesABody(t *testing.T) {
	now := time.Date(2027, 1, 15, 8, 0, 0, 0, time.UTC) // 1800000000
	for body, want := range map[string]bool{
		`1800000000`:                         true,
		`{"ts":"1799999999.000100"}`:         true,
		`{"at":"/Date(1800000001000)/"}`:     true,
		`{"old":1700000000,"at":1800000600}`: true,
		`{"at":1800000601}`:                  false,
		`{"at":1799999399}`:                  false,
		`{"id":18000000001}`:                 false,
		`{"ratio":0.1800000000}`:             false,
		`{"sha":"ab1800000000cd"}`:           false,

		`"2027-01-15T09:00:00.1234567\u002B01:00"`:      true,
		`Fri Jan 15 2027 03:00:00 GMT-0500 (Eastern)`:   true,
		`<sent>2027-01-15 08:00:00 UTC</sent>`:          true,
		`"2027-01-15T08:00:00"`:                         true,
		`"2027-01-15T09:00:00"`:                         false,
		`"2027-01-15T08:00:00+01:00"`:                   false,
		`"2027-01-14T08:00:00Z" "2026-01-15T08:00:00Z"`: false,
		`"2027-01-15"`:                                  false,
		`"2027-01-15T08:00Z"`:                           false,
		`"08:00:00"`:                                    false,
		`"2027-01-15T08:00:0`:                           false,
		``:                                              false,
	} {
		if got := dates("application/json", body, now); got != want {
			t.Errorf("%s dates a body: %v, want %v", body, got, want)
		}
	}
}

func TestEverySpellingDatesABodyOnlyNearItsArrival(t *testing.T) {
	layouts := []string{
		time.RFC3339, time.RFC3339Nano, time.RFC1123Z, time.RubyDate, "2006-01-02 15:04:05 -0700", "2006-01-02 15:04:05.000-07:00",
		"20060102T150405Z0700", "2006/01/02 15:04:05 -0700", "02/Jan/2006:15:04:05 -0700", "Mon, 2 Jan 2006 15:04:05 -0700",
	}
	inUTC := []string{http.TimeFormat, time.ANSIC, time.UnixDate, time.RFC850, time.DateTime, "02.01.2006 15:04:05", "01/02/2006 15:04:05"}
	random := rand.New(rand.NewPCG(1, 2))
	for range 300 {
		// Half of the arrivals are close to a midnight.
		now := time.Unix(1_800_000_000+random.Int64N(1e8), 0)
		if random.IntN(2) == 0 {
			now = now.Truncate(24 * time.Hour).Add(time.Duration(random.IntN(600)-300) * time.Second)
		}
		age := time.Duration(random.IntN(2400)-1200) * time.Second
		if random.IntN(5) == 0 {
			age += 24 * time.Hour
		}
		then := now.Add(-age).In(time.FixedZone("", (random.IntN(96)-48)*15*60))
		texts := []string{fmt.Sprint(then.Unix()), fmt.Sprint(then.UnixMilli()), fmt.Sprint(then.UnixMicro()), fmt.Sprint(then.UnixNano())}
		for _, layout := range layouts {
			texts = append(texts, then.Format(layout))
		}
		for _, layout := range inUTC {
			texts = append(texts, then.UTC().Format(layout))
		}
		for _, text := range texts {
			json := fmt.Sprintf(`{"n":12,"at":%q}`, text)
			for contentType, body := range map[string]string{
				"application/json": json, "text/plain": "sent " + text, "application/x-www-form-urlencoded": "payload=" + url.QueryEscape(json),
			} {
				if got, want := dates(contentType, body, now), age.Abs() <= near; got != want {
					t.Fatalf("at %s, %s dates a body: %v, want %v", now.UTC(), body, got, want)
				}
			}
		}
	}
}
