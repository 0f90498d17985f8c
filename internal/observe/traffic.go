package observe

import (
	"cmp"
	"iter"
	"slices"
	"time"

	"github.com/caddyhookwall/caddy-hookwall/internal/history"
	"github.com/caddyhookwall/caddy-hookwall/internal/message"
)

// The lengths of a step, in seconds.
const (
	minute   = 60
	halfHour = 30 * minute
)

// Traffic is what came to one endpoint, or to all that one directive manages. The JSON is the API's.
type Traffic struct {
	Endpoint string `json:"endpoint"`
	Hour     Series `json:"hour"`
	Day      Series `json:"day"`
}

// A Series is even steps of time, oldest first. The last step is still running.
type Series struct {
	Start       time.Time `json:"start"`
	StepSeconds int64     `json:"step_seconds"`
	Steps       []Step    `json:"steps"`
}

// A Step counts the requests of one part of a series, apart from handshakes.
type Step struct {
	// Accepted ones were taken by the application or the queue.
	Accepted  int64 `json:"accepted,omitempty"`
	Duplicate int64 `json:"duplicate,omitempty"`
	Ignored   int64 `json:"ignored,omitempty"`
	// Failed ones got no 2xx from the application.
	Failed  int64 `json:"failed,omitempty"`
	Refused int64 `json:"refused,omitempty"`
}

func newSeries(steps int, stepSeconds int64, now time.Time) Series {
	first := now.Unix()/stepSeconds - int64(steps) + 1
	return Series{Start: time.Unix(first*stepSeconds, 0).UTC(), StepSeconds: stepSeconds, Steps: make([]Step, steps)}
}

// count adds a tally to its step. One from an instance whose clock is ahead goes to the last.
func (s Series) count(t history.Tally) {
	since := t.Minute*minute - s.Start.Unix()
	if since < 0 {
		return
	}
	switch step := &s.Steps[min(int(since/s.StepSeconds), len(s.Steps)-1)]; t.Outcome {
	case message.Delivered, message.Queued:
		step.Accepted += t.Count
	case message.Duplicate:
		step.Duplicate += t.Count
	case message.Ignored:
		step.Ignored += t.Count
	case message.Failed:
		step.Failed += t.Count
	case message.Refused:
		step.Refused += t.Count
	}
}

// TrafficOf returns the last hour and day of each directive that had a request in them, by name. It is never nil.
func TrafficOf(tallies iter.Seq[history.Tally], now time.Time) []Traffic {
	all, places := []Traffic{}, map[string]int{}
	for t := range tallies {
		i, known := places[t.Directive]
		if !known {
			i, places[t.Directive] = len(all), len(all)
			all = append(all, Traffic{t.Directive, newSeries(60, minute, now), newSeries(48, halfHour, now)})
		}
		all[i].Hour.count(t)
		all[i].Day.count(t)
	}
	slices.SortFunc(all, func(x, y Traffic) int { return cmp.Compare(x.Endpoint, y.Endpoint) })
	return slices.DeleteFunc(all, func(t Traffic) bool {
		return !slices.ContainsFunc(t.Day.Steps, func(s Step) bool { return s != Step{} })
	})
}
