package console

import (
	"fmt"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/dustin/go-humanize"

	"github.com/caddyhookwall/caddy-hookwall/internal/admin"
	"github.com/caddyhookwall/caddy-hookwall/internal/endpoints"
	"github.com/caddyhookwall/caddy-hookwall/internal/message"
	"github.com/caddyhookwall/caddy-hookwall/internal/store"
)

// visible spells out the characters that would hide text or turn it round.
// html/template escapes the markup.
func visible(text string) string {
	var out strings.Builder
	for _, r := range strings.ReplaceAll(text, "\r\n", "\n") {
		if unicode.IsGraphic(r) || r == '\n' || r == '\t' {
			out.WriteRune(r)
		} else {
			out.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		}
	}
	return out.String()
}

// A span is a piece of text, with the CSS class of its kind if it has one.
type span struct{ Class, Text string }

// prose finds the commands in a message, which stand between backticks. It is not
// for a refusal's cause, where a stranger could plant one.
func prose(text string) (spans []span) {
	parts := strings.Split(visible(text), "`")
	if len(parts)%2 == 0 {
		return []span{{Text: visible(text)}}
	}
	for i, part := range parts {
		spans = append(spans, span{[]string{"", "command"}[i%2], part})
	}
	return spans
}

// moment formats a time in the console's time zone. It leaves out the year and the day if they are today's.
func moment(t time.Time) string {
	switch t, now := t.Local(), time.Now(); {
	case t.Year() != now.Year():
		return t.Format("2 Jan 2006 15:04")
	case t.YearDay() != now.YearDay():
		return t.Format("2 Jan 15:04:05")
	default:
		return t.Format(time.TimeOnly)
	}
}

func seconds(s float64) string {
	if s < 1 {
		return fmt.Sprintf("%.0f ms", s*1000)
	}
	return fmt.Sprintf("%.1f s", s)
}

// words turns a name of the API into words.
func words(name string) string { return strings.ReplaceAll(name, "_", " ") }

// tone returns the CSS class that colours an outcome, or the state of a delivery or an endpoint.
func tone(word string) string {
	switch word {
	case string(message.Delivered), string(message.Queued), string(endpoints.Enabled):
		return "good"
	case string(message.Failed), string(store.Pending), string(endpoints.Paused), string(endpoints.SecretPending):
		return "warn"
	case string(message.Refused), string(store.Dead), gone, string(endpoints.Unavailable):
		return "bad"
	}
	return "plain"
}

// queued formats a count of deliveries. That of a store which cannot be read is "?", since 0 would say that they are gone.
func queued(status admin.StoreStatus, count int64) string {
	if status.Unreadable {
		return "?"
	}
	return humanize.Comma(count)
}
