package payload

import (
	"bytes"
	"encoding/binary"
	"math/bits"
	"strings"
)

// MaxDepth is the deepest nesting that Parse accepts.
const MaxDepth = 64

// A scanner steps through RFC 8259 JSON and validates it, since encoding/json can
// neither limit the depth nor say where a value lies. A method that fails leaves
// the scanner where the text is malformed, or with a depth above MaxDepth.
type scanner struct {
	text      []byte
	at, depth int
}

// next returns the next byte. Past the end that is 0, which JSON allows nowhere.
func (s *scanner) next() byte {
	if s.at < len(s.text) {
		return s.text[s.at]
	}
	return 0
}

// take consumes c, if it comes next.
func (s *scanner) take(c byte) bool {
	if s.next() != c {
		return false
	}
	s.at++
	return true
}

// peek skips white space and returns the next byte.
func (s *scanner) peek() byte {
	for ; s.at < len(s.text); s.at++ {
		if c := s.text[s.at]; c > ' ' || c != ' ' && c != '\n' && c != '\t' && c != '\r' {
			return c
		}
	}
	return 0
}

// token consumes c, after any white space.
func (s *scanner) token(c byte) bool {
	s.peek()
	return s.take(c)
}

func (s *scanner) atContainer() bool { return s.peek() == '{' || s.next() == '[' }

// value consumes a value and returns it, or nil if it is not valid.
func (s *scanner) value() Value {
	first, valid := s.peek(), false
	start := s.at
	switch first {
	case '{', '[':
		valid = s.container(func(Value) bool { return s.value() != nil })
	case '"':
		valid = s.quoted()
	default:
		valid = s.word("true") || s.word("false") || s.word("null") || s.number()
	}
	if !valid {
		return nil
	}
	return s.text[start:s.at]
}

// container consumes an object or array. Child consumes each value in it, and
// reports whether to go on. An element's key is nil.
func (s *scanner) container(child func(key Value) bool) bool {
	isObject, closer := s.next() == '{', byte(']')
	if isObject {
		closer = '}'
	}
	s.at++
	s.depth++
	if s.depth > MaxDepth {
		return false
	}
	for first := true; !s.token(closer); first = false {
		if !first && !s.take(',') {
			return false
		}
		var key Value
		if isObject {
			if key = s.value(); key == nil || key[0] != '"' || !s.token(':') {
				return false
			}
		}
		if !child(key) {
			return false
		}
	}
	s.depth--
	return true
}

// quoted consumes a string.
func (s *scanner) quoted() bool {
	for s.at++; ; s.at++ {
		s.at += plainRun(s.text[s.at:])
		switch c := s.next(); {
		case c == '"':
			return s.take(c)
		case c < ' ':
			return false
		case c == '\\':
			length := escapeLength(s.text[s.at:])
			if length == 0 {
				return false
			}
			s.at += length - 1
		}
	}
}

// plainRun counts the bytes before the first quote, backslash or control character. Strings
// are most of a payload, so it tests eight at a time, and leaves the last few to its caller.
func plainRun(text []byte) (length int) {
	const ones, highBits = 0x0101010101010101, 0x8080808080808080
	for ; length+8 <= len(text); length += 8 {
		word := binary.LittleEndian.Uint64(text[length:])
		borrows := (word - ones*' ') | (word ^ ones*'"' - ones) | (word ^ ones*'\\' - ones)
		if special := borrows &^ word & highBits; special != 0 {
			return length + bits.TrailingZeros64(special)/8
		}
	}
	return length
}

// escapeLength returns 0 for an escape that JSON lacks.
func escapeLength(text []byte) int {
	switch {
	case len(text) >= 2 && strings.IndexByte(`"\/bfnrt`, text[1]) >= 0:
		return 2
	case len(text) >= 6 && text[1] == 'u' && len(bytes.TrimLeft(text[2:6], "0123456789abcdefABCDEF")) == 0:
		return 6
	}
	return 0
}

// word consumes a word, if it comes next.
func (s *scanner) word(word string) bool {
	if !bytes.HasPrefix(s.text[s.at:], []byte(word)) {
		return false
	}
	s.at += len(word)
	return true
}

func (s *scanner) number() bool {
	s.take('-')
	if !s.take('0') && !s.digits() || s.take('.') && !s.digits() {
		return false
	}
	if !s.take('e') && !s.take('E') {
		return true
	}
	if !s.take('+') {
		s.take('-')
	}
	return s.digits()
}

// digits consumes one or more.
func (s *scanner) digits() bool {
	start := s.at
	for '0' <= s.next() && s.next() <= '9' {
		s.at++
	}
	return s.at > start
}
