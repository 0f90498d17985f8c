package history

import (
	"cmp"
	"errors"
	"time"

	"github.com/caddyhookwall/caddy-hookwall/internal/option"
)

const (
	defaultAge = 30 * 24 * time.Hour
	// minSize leaves each shelf room for several batches. With less than minAge, a record would expire before anyone looks.
	minSize = 4 << 20
	minAge  = time.Minute
)

// A Config says how much history is kept. The oldest records go when either limit is reached.
type Config struct {
	// MaxAge is how long a record is kept. Default: 30d.
	MaxAge option.Duration `json:"max_age,omitempty"`

	// MaxSize is how many bytes of the store the history may take. A quarter of
	// them is for unverified requests. Default: 1 GiB, or 64 MiB in Valkey.
	MaxSize int64 `json:"max_size,omitempty"`

	// Off stores no records, and removes those that are stored. Each instance then
	// remembers its latest in 8 MiB of memory, for the incidents and the console.
	Off bool `json:"off,omitempty"`
}

// Limits are a Config with its defaults.
type Limits struct {
	Age  time.Duration
	Size int64
	Off  bool
}

// whileOff are the limits of what is kept in memory while the history is off.
var whileOff = Limits{Age: 24 * time.Hour, Size: 8 << 20}

// Limits checks a Config, which may be nil, and applies the defaults.
func (c *Config) Limits(defaultSize int64) (Limits, error) {
	c = cmp.Or(c, new(Config))
	limits := Limits{Age: cmp.Or(time.Duration(c.MaxAge), defaultAge), Size: cmp.Or(c.MaxSize, defaultSize)}
	switch {
	case *c == Config{Off: true}:
		return Limits{Off: true}, nil
	case c.Off:
		return Limits{}, errors.New("history: off takes no max_age and no max_size")
	case limits.Age < minAge:
		return Limits{}, errors.New("history: the duration must be at least 1m, such as 30d")
	case limits.Size < minSize:
		return Limits{}, errors.New("history: the size must be at least 4MiB; a duration needs its unit, such as 30d")
	}
	return limits, nil
}
