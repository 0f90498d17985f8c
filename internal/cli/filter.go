package cli

import (
	"errors"
	"strconv"
	"strings"
	"time"

	"github.com/caddyserver/caddy/v2"
	"github.com/spf13/cobra"

	"github.com/caddyhookwall/caddy-hookwall/internal/admin"
)

func addFilterFlags(cmd *cobra.Command, f *admin.Filter) {
	flags := cmd.Flags()
	flags.Var(termFlag(&f.Endpoint), "endpoint", "Only this endpoint's")
	flags.Var(termFlag(&f.State), "state", "Only those that are pending, delivered, dead, failed (inline), or undelivered (all but delivered)")
	flags.Var(termFlag(&f.Event), "event", "Only those of this event type")
	flags.Var(termFlag(&f.SenderID), "sender-id", "Only those with this id from the sender, or this ULID")
	flags.Var(timeFlag(&f.Since), "since", "Only those accepted since a time, such as 2h (ago), 2027-01-31 or 2027-01-31T12:00:00Z")
	flags.Var(timeFlag(&f.Until), "until", "Only those accepted before a time")
}

// A funcFlag hands each value to set. Unlike pflag's Func, it names its kind of value in the help.
type funcFlag struct {
	kind string
	set  func(string) error
}

func (funcFlag) String() string          { return "" }
func (f funcFlag) Type() string          { return f.kind }
func (f funcFlag) Set(text string) error { return f.set(text) }

// termFlag refuses what a script's unset variable gives, which would widen a drop.
func termFlag(to *admin.Term) funcFlag {
	return funcFlag{"string", func(text string) error {
		if strings.TrimSpace(text) == "" {
			return errors.New("it is empty")
		} else if *to != "" {
			return errors.New("it is given twice")
		}
		*to = admin.Term(text)
		return nil
	}}
}

func timeFlag(to *time.Time) funcFlag {
	return funcFlag{"time", func(text string) (err error) {
		*to, err = parseMoment(text)
		return err
	}}
}

// parseMoment takes a time without a zone as UTC, in which tables show theirs.
func parseMoment(text string) (time.Time, error) {
	text = strings.ToLower(strings.TrimSpace(text))
	// A smaller number is a duration without its unit, and a larger one is in milliseconds.
	if seconds, err := strconv.ParseInt(text, 10, 64); err == nil && seconds >= 1e9 && seconds < 1e10 {
		return time.Unix(seconds, 0), nil
	}
	if ago, err := caddy.ParseDuration(strings.ReplaceAll(strings.TrimSuffix(text, "ago"), " ", "")); err == nil {
		return time.Now().Add(-ago.Abs()), nil
	}
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04:05", "2006-01-02T15:04Z07:00", "2006-01-02T15:04", time.DateOnly} {
		if at, err := time.Parse(layout, strings.ToUpper(strings.Replace(text, " ", "t", 1))); err == nil && !at.IsZero() {
			return at, nil
		}
	}
	return time.Time{}, errors.New("write a time ago such as 90m or 2d, a UTC date such as 2027-01-31, RFC 3339, or Unix seconds")
}
