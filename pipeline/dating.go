package pipeline

import (
	"bytes"
	"net/url"
	"strconv"
	"time"

	"github.com/caddyhookwall/caddy-hookwall/schemes"
)

// near is how far from its arrival a time may lie and still date a body. A time
// further off may be that of the thing described, which a real repeat would share.
const near = 10 * time.Minute

// dateLayouts are the spellings of the date that comes before a time of day.
var dateLayouts = [...]string{
	"2006-01-02T", "2006-01-02t", "2006-01-02 ", "20060102T", "2006/01/02 ", `2006\/01\/02 `, "02.01.2006 ",
	"01/02/2006 ", `01\/02\/2006 `, "02/01/2006 ", "02/Jan/2006:", "2 Jan 2006 ", "02-Jan-06 ",
	"Jan _2 ", "Jan 02 ", "Jan 02 2006 ", "Jan 2, 2006 ",
}

// holdsTimeNear reports whether a request's body holds a time, to the second, near now.
// It reads the body as text, in one pass, so JSON, XML and forms need no parser.
func holdsTimeNear(r *schemes.Request, now time.Time) bool {
	text := r.Body
	if r.MediaType() == "application/x-www-form-urlencoded" {
		if decoded, err := url.QueryUnescape(string(text)); err == nil {
			text = []byte(decoded)
		}
	}
	secondsLength := len(strconv.FormatInt(now.Unix(), 10))
	for i := 0; i < len(text); i++ {
		if !isDigit(text[i]) {
			continue
		}
		before, length := text[:i], countDigits(text[i:])
		// Milli-, micro- and nanoseconds add three digits each.
		if extra := length - secondsLength; extra >= 0 && extra <= 9 && extra%3 == 0 && standsAlone(before, text[i+length:]) &&
			now.Sub(time.Unix(valueOf(text[i:i+secondsLength]), 0)).Abs() <= near {
			return true
		}
		if isDateAndTimeNear(before, text[i:], now) {
			return true
		}
		i += length
	}
	return false
}

// standsAlone reports whether the digits between two texts are neither a fraction nor a part of a word, such as a hash.
func standsAlone(before, after []byte) bool {
	isLetter := func(c byte) bool { return 'a' <= c|0x20 && c|0x20 <= 'z' }
	if n := len(before); n > 0 && (isLetter(before[n-1]) || n > 1 && before[n-1] == '.' && isDigit(before[n-2])) {
		return false
	}
	return len(after) == 0 || !isLetter(after[0])
}

// isDateAndTimeNear reports whether text starts with a time of day near now, and before ends with its date.
func isDateAndTimeNear(before, text []byte, now time.Time) bool {
	clock, fields, rest := readClock(text)
	if fields < 3 {
		return false
	}
	if len(rest) > 0 && (rest[0] == '.' || rest[0] == ',') {
		rest = rest[1+countDigits(rest[1:]):]
	}
	const day = 24 * time.Hour
	local := now.UTC().Add(readOffset(rest))
	// The latest day on which that time of day is not too far ahead.
	then := local.Add(near - clock).Truncate(day).Add(clock)
	if local.Sub(then) > near {
		return false
	}
	date := make([]byte, 0, 32)
	for _, layout := range dateLayouts {
		if bytes.HasSuffix(before, then.AppendFormat(date, layout)) {
			return true
		}
	}
	return false
}

// readClock reads hours, minutes and seconds of two digits each, with or without colons, as far as there are any.
func readClock(text []byte) (clock time.Duration, fields int, rest []byte) {
	rest = text
	for _, unit := range [...]time.Duration{time.Hour, time.Minute, time.Second} {
		next := rest
		if fields > 0 {
			next = bytes.TrimPrefix(rest, []byte(":"))
		}
		if len(next) < 2 || !isDigit(next[0]) || !isDigit(next[1]) {
			break
		}
		clock, fields, rest = clock+time.Duration(valueOf(next[:2]))*unit, fields+1, next[2:]
	}
	return clock, fields, rest
}

// readOffset reads the zone after a time of day. Without a numeric offset that is UTC.
func readOffset(text []byte) time.Duration {
	for _, word := range [...]string{" ", "GMT", "UTC"} {
		text = bytes.TrimPrefix(text, []byte(word))
	}
	for _, sign := range [...]struct {
		text   string
		factor int
	}{{"+", 1}, {"-", -1}, {`\u002B`, 1}, {`\u002b`, 1}} {
		if digits, signed := bytes.CutPrefix(text, []byte(sign.text)); signed {
			offset, _, _ := readClock(digits)
			return time.Duration(sign.factor) * offset
		}
	}
	return 0
}

func isDigit(c byte) bool { return '0' <= c && c <= '9' }

func countDigits(text []byte) (n int) {
	for n < len(text) && isDigit(text[n]) {
		n++
	}
	return n
}

func valueOf(digits []byte) (value int64) {
	for _, c := range digits {
		value = 10*value + int64(c-'0')
	}
	return value
}
