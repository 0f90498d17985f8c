package admin

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/caddyserver/caddy/v2"
)

// ParseMoment reads a time as people type one into a filter. One that names no zone is in the given one.
func ParseMoment(text string, zone *time.Location) (time.Time, error) {
	text, now := strings.ToLower(strings.TrimSpace(text)), time.Now().In(zone)
	// A smaller number is a duration without its unit, and a larger one is in milliseconds.
	if seconds, err := strconv.ParseInt(text, 10, 64); err == nil && seconds >= 1e9 && seconds < 1e10 {
		return time.Unix(seconds, 0), nil
	}
	if ago, err := caddy.ParseDuration(strings.ReplaceAll(strings.TrimSuffix(text, "ago"), " ", "")); err == nil {
		return now.Add(-ago.Abs()), nil
	}
	text = strings.ToUpper(strings.Replace(text, " ", "t", 1))
	// A time of day alone is today's.
	for _, whole := range []string{text, now.Format(time.DateOnly) + "T" + text} {
		for _, layout := range []string{time.RFC3339, "2006-01-02T15:04:05", "2006-01-02T15:04Z07:00", "2006-01-02T15:04", time.DateOnly} {
			if at, err := time.ParseInLocation(layout, whole, zone); err == nil && !at.IsZero() {
				return at, nil
			}
		}
	}
	return time.Time{}, fmt.Errorf("write a time ago such as 90m or 2d, a %s date or time such as 2027-01-31 or 14:30, RFC 3339, or Unix seconds", now.Format("MST"))
}
