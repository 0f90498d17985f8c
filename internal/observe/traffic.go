package observe

import (
	"cmp"
	"maps"
	"slices"
	"time"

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

// A chart counts one directive's requests, in two ring buffers.
type chart struct {
	last uint64 // the number of the last record counted
	hour [60]bucket
	day  [48]bucket
}

// A bucket is a step with its number since 1970, which tells whether it is left from an earlier turn of the ring.
type bucket struct {
	number int64
	Step
}

func (c *chart) count(r *Record) {
	c.last = r.Number
	seconds := max(0, r.At.Unix())
	countIn(c.hour[:], seconds/minute, r.Result)
	countIn(c.day[:], seconds/halfHour, r.Result)
}

func countIn(ring []bucket, number int64, result message.Result) {
	b := &ring[number%int64(len(ring))]
	if b.number != number {
		*b = bucket{number: number}
	}
	switch result {
	case message.Delivered, message.Queued:
		b.Accepted++
	case message.Duplicate:
		b.Duplicate++
	case message.Ignored:
		b.Ignored++
	case message.Failed:
		b.Failed++
	case message.Refused:
		b.Refused++
	}
}

func seriesOf(ring []bucket, stepSeconds int64, now time.Time) Series {
	first := now.Unix()/stepSeconds - int64(len(ring)) + 1
	series := Series{Start: time.Unix(first*stepSeconds, 0).UTC(), StepSeconds: stepSeconds, Steps: make([]Step, len(ring))}
	for _, b := range ring {
		if i := b.number - first; i >= 0 && i < int64(len(ring)) {
			series.Steps[i] = b.Step
		}
	}
	return series
}

// Traffic returns the last hour and day of each directive that had a request in them, by name.
func (a *Activity) Traffic(now time.Time) (all []Traffic) {
	a.mu.Lock()
	charts := maps.Clone(a.charts)
	a.mu.Unlock()
	for name, c := range charts {
		// The lock is taken for one chart at a time, since requests wait for it.
		a.mu.Lock()
		traffic := Traffic{name, seriesOf(c.hour[:], minute, now), seriesOf(c.day[:], halfHour, now)}
		a.mu.Unlock()
		if slices.ContainsFunc(traffic.Day.Steps, func(s Step) bool { return s != Step{} }) {
			all = append(all, traffic)
		}
	}
	slices.SortFunc(all, func(x, y Traffic) int { return cmp.Compare(x.Endpoint, y.Endpoint) })
	return all
}
