package queue

import (
	"cmp"
	"fmt"
	"reflect"
	"time"

	"github.com/caddyhookwall/caddy-hookwall/internal/option"
)

// MaxConcurrency is the highest Concurrency.
const MaxConcurrency = 10_000

const (
	day = 24 * time.Hour
	// maxTime keeps sums of times far from overflowing.
	maxTime = 10 * 365 * day
)

// Options are the limits of one queue.
type Options struct {
	// Wait is how long the sender is kept waiting for the application's 2xx,
	// which it then gets in place of 202. Default: 0.
	Wait option.Duration `json:"wait,omitempty"`

	// Concurrency is how many attempts may run at once. Default: 8.
	Concurrency int `json:"concurrency,omitempty"`

	// Rate is how many attempts may start in a minute, evenly spaced. Default: no limit.
	Rate int `json:"rate,omitempty"`

	// RetryMin is the delay after the first failure. It doubles with each one. Default: 1s.
	RetryMin option.Duration `json:"retry_min,omitempty"`

	// RetryMax is the longest delay, even if the application's Retry-After asks for more. Default: 1h.
	RetryMax option.Duration `json:"retry_max,omitempty"`

	// RetryFor is how long after its first failure a delivery becomes a dead letter. Default: 72h.
	RetryFor option.Duration `json:"retry_for,omitempty"`

	// Retention is how long a delivered request is kept, to be looked at or
	// replayed. 0 keeps none. Dead letters stay at least 30 days. Default: 7d, or 1h in Valkey.
	Retention *option.Duration `json:"retention,omitempty"`

	// MaxSize is how many bytes of requests are kept. Delivered ones make way;
	// if pending and dead ones fill it, senders get 503. Default: 10 GiB.
	MaxSize int64 `json:"max_size,omitempty"`
}

// WithDefaults fills in the options that are not set. Retention is the store's default.
func (o Options) WithDefaults(retention time.Duration) Options {
	o.Concurrency = cmp.Or(o.Concurrency, 8)
	o.RetryMax = cmp.Or(o.RetryMax, max(option.Duration(time.Hour), o.RetryMin))
	o.RetryMin = cmp.Or(o.RetryMin, min(option.Duration(time.Second), o.RetryMax))
	o.RetryFor = cmp.Or(o.RetryFor, option.Duration(3*day))
	o.Retention = cmp.Or(o.Retention, new(option.Duration(retention)))
	o.MaxSize = cmp.Or(o.MaxSize, 10<<30)
	return o
}

// Check returns the first mistake in the options, which need not have their defaults.
func (o Options) Check() error {
	o = o.WithDefaults(0)
	var mistakes option.Mistakes
	mistakes.If(*o.Retention < 0, "retention cannot be negative")
	mistakes.If(min(o.Wait, o.RetryMin, o.RetryMax, o.RetryFor) < 0 || min(o.Concurrency, o.Rate) < 0 || o.MaxSize < 0,
		"the queue's options cannot be negative")
	mistakes.If(max(o.Wait, o.RetryMax, o.RetryFor, *o.Retention).Time() > maxTime, "the queue's times cannot pass ten years")
	mistakes.If(o.RetryMin > o.RetryMax, "retry_min cannot be longer than retry_max")
	mistakes.If(o.Concurrency > MaxConcurrency, fmt.Sprintf("concurrency cannot pass %d", MaxConcurrency))
	return mistakes.First
}

// Equal reports whether the options have the same values. Give both their defaults first.
func (o Options) Equal(other Options) bool { return reflect.DeepEqual(o, other) }

// spacing returns the least time between the starts of two attempts.
func (o Options) spacing() time.Duration {
	if o.Rate == 0 {
		return 0
	}
	return time.Minute / time.Duration(o.Rate)
}
