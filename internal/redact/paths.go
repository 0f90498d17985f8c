package redact

import (
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/caddyhookwall/caddy-hookwall/internal/payload"
)

const (
	anyKey   = "*"
	anyDepth = "**"
)

// Paths are the places to redact.
type Paths struct {
	steps []step // of every path, one after the other
	start progress
}

type step struct {
	key      string
	position int // -1 unless the key is a number
	last     bool
}

// A progress lists, in order, the steps that may come next. Following all paths
// at once is what keeps wildcards from multiplying the time.
type progress []int

// Compile reads paths as payload.ParsePath does, with * for any key or element
// and ** for any number of them.
func Compile(texts []string) (*Paths, error) {
	if len(texts) == 0 {
		return nil, errors.New("name at least one path, such as data.object.email")
	}
	p := new(Paths)
	for _, text := range texts {
		keys, err := payload.ParsePath(text)
		if err != nil {
			return nil, err
		}
		keys = slices.CompactFunc(keys, func(a, b string) bool { return a == anyDepth && b == anyDepth })
		if last := len(keys) - 1; keys[last] == anyDepth {
			keys[last] = anyKey
		}
		first := len(p.steps)
		for i, key := range keys {
			position, err := strconv.Atoi(key)
			if err != nil {
				position = -1
			}
			p.steps = append(p.steps, step{key: key, position: position, last: i == len(keys)-1})
		}
		p.start = p.reach(p.start, first)
	}
	return p, nil
}

// reach adds a step, and the one after it if it may stand for nothing.
func (p *Paths) reach(next progress, at int) progress {
	if len(next) == 0 || next[len(next)-1] < at {
		next = append(next, at)
	}
	if p.steps[at].key == anyDepth {
		return p.reach(next, at+1)
	}
	return next
}

// advance goes one level down, and reports whether a path ends there.
func (p *Paths) advance(from progress, fits func(step) bool) (next progress, ends bool) {
	for _, at := range from {
		switch s := p.steps[at]; {
		case s.key == anyDepth:
			next = p.reach(next, at)
		case s.key != anyKey && !fits(s):
		case s.last:
			return nil, true
		default:
			next = p.reach(next, at+1)
		}
	}
	return next, false
}

func (p *Paths) intoJSON(from progress, key payload.Value, position int) (progress, bool) {
	return p.advance(from, func(s step) bool { return key.Is(s.key) || key == nil && s.position == position })
}

// intoField takes a form field's name both whole and as frameworks nest it, as
// in card[number]. JSON in the field is also matched as if it were the body,
// so that one path serves a sender that can post either.
func (p *Paths) intoField(name string) (inside progress, ends bool) {
	named := func(key string) func(step) bool { return func(s step) bool { return s.key == key } }
	whole, ends := p.advance(p.start, named(name))
	nested := p.start
	for key := range strings.SplitSeq(unbracket.Replace(name), ".") {
		if ends || len(nested) == 0 {
			break
		}
		nested, ends = p.advance(nested, named(key))
	}
	inside = slices.Concat(p.start, whole, nested)
	slices.Sort(inside)
	return slices.Compact(inside), ends
}

var unbracket = strings.NewReplacer("[", ".", "]", "")
