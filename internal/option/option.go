// Package option has what the declarations of options share: durations,
// forgiving names, and a way to check many options in a row.
//
// An option that can be switched off is a pointer: nil is its default, and 0 is off.
package option

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/caddyhookwall/caddy-hookwall/internal/mistyped"
)

// A Duration has the JSON of caddy.Duration, for packages that do not link Caddy: nanoseconds, or a text such as "1d12h".
type Duration time.Duration

var days = regexp.MustCompile(`[\d.]+d`)

// UnmarshalJSON implements json.Unmarshaler.
func (d *Duration) UnmarshalJSON(raw []byte) error {
	var text string
	if json.Unmarshal(raw, &text) != nil || string(raw) == "null" {
		return json.Unmarshal(raw, (*time.Duration)(d))
	}
	parsed, err := time.ParseDuration(days.ReplaceAllStringFunc(text, func(given string) string {
		count, err := strconv.ParseFloat(strings.TrimSuffix(given, "d"), 64)
		if err != nil {
			return given
		}
		return strconv.FormatFloat(24*count, 'f', -1, 64) + "h"
	}))
	*d = Duration(parsed)
	return err
}

// Time returns d as package time has it.
func (d Duration) Time() time.Duration { return time.Duration(d) }

// Fold forgives a name's letter case, the spaces around it, and dashes for underscores.
func Fold(name string) string {
	return strings.ReplaceAll(strings.ToLower(strings.TrimSpace(name)), "-", "_")
}

// Spelling returns the key that is the given name, or else one that folds to the same, or "".
func Spelling[T any](given string, named map[string]T) string {
	if _, exact := named[given]; exact {
		return given
	}
	for name := range named {
		if Fold(name) == Fold(given) {
			return name
		}
	}
	return ""
}

// Invisible finds what cannot be seen in an editor, such as a zero-width space.
var Invisible = regexp.MustCompile(`\p{Cf}`)

// Mistakes keeps the first error, so that checks can be written in a row.
type Mistakes struct{ First error }

// Add notes an error, which may be nil.
func (m *Mistakes) Add(err error) { m.First = cmp.Or(m.First, err) }

// If notes a mistake if wrong is true.
func (m *Mistakes) If(wrong bool, message string) {
	if wrong {
		m.Add(errors.New(message))
	}
}

// OneOf notes a value that is neither empty nor, once folded, an allowed one.
func (m *Mistakes) OneOf(name, value string, allowed ...string) {
	value = Fold(value)
	m.If(value != "" && !slices.Contains(allowed, value), name+" must be one of "+strings.Join(allowed, ", "))
}

// Unquoted notes a name or a pattern with quotes in it, which no request would match.
func (m *Mistakes) Unquoted(setting string, names ...string) {
	for i, name := range names {
		if err := mistyped.QuotedName(name); err != nil && len(names) > 1 {
			m.Add(fmt.Errorf("%s: item %d %w", setting, i+1, err))
		} else if err != nil {
			m.Add(fmt.Errorf("%s %w", setting, err))
		}
	}
}
