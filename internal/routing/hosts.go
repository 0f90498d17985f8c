package routing

import (
	"slices"
	"strings"

	"github.com/caddyserver/caddy/v2/modules/caddyhttp"
)

// unnamedHost stands for every host that no matcher names.
const unnamedHost = "unnamed.invalid"

// hosts are the host matchers on the way to a step.
type hosts struct {
	// A host must be able to match each of needed, and must not be sure to match
	// one of claimed, which are earlier routes that would keep its requests.
	needed, claimed []*branch
	// scope is the innermost branch that these restrict, or nil.
	scope *branch
	// samples has one host for each pattern of needed, and then unnamedHost.
	samples []*question
	// changed says that a handler may have changed the host, so that later matchers tell nothing of the first.
	changed bool
}

// hostsOf adds what a branch asks to the hosts of its parent.
func hostsOf(b *branch) *hosts {
	outer := anyHost()
	if b.parent != nil {
		outer = b.parent.branch.hosts
	}
	if outer.changed || b.parent != nil && b.parent.followsChangeOfHost {
		return outer.afterChange()
	}
	h := &hosts{needed: slices.Clip(outer.needed), claimed: slices.Clip(outer.claimed), scope: b}
	for _, earlier := range b.before {
		excludes := earlier.ends || b.Group != "" && earlier.Group == b.Group
		if earlier.setsHost && !excludes {
			return outer.afterChange()
		} else if earlier.asksForHost && excludes {
			h.claimed = append(h.claimed, earlier)
		}
	}
	if asksForHost(b.MatcherSets) {
		h.needed = append(h.needed, b)
	}
	if len(h.needed) == len(outer.needed) && len(h.claimed) == len(outer.claimed) {
		return outer
	}
	for _, pattern := range patterns[caddyhttp.MatchHost](b) {
		h.samples = append(h.samples, newQuestion(strings.ReplaceAll(pattern, "*", "test"), ""))
	}
	h.samples = append(h.samples, outer.samples...)
	return h
}

func (h hosts) afterChange() *hosts {
	h.changed = true
	return &h
}

func anyHost() *hosts { return &hosts{samples: []*question{newQuestion(unnamedHost, "")}} }

// asksForHost reports whether there is a host matcher, even inside a not.
func asksForHost(sets caddyhttp.MatcherSets) bool {
	for _, not := range matchersOf[*caddyhttp.MatchNot](sets...) {
		if asksForHost(not.MatcherSets) {
			return true
		}
	}
	return len(matchersOf[*caddyhttp.MatchHost](sets...)) > 0
}

func (h *hosts) named(q *question) bool {
	return !slices.ContainsFunc(h.needed, func(b *branch) bool { return q.anyOf(b.MatcherSets) == no })
}

func (h *hosts) admit(q *question) bool {
	return h.named(q) && !slices.ContainsFunc(h.claimed, func(b *branch) bool { return q.anyOf(b.MatcherSets) == yes })
}

// overlap reports whether some host is admitted by both.
func (h *hosts) overlap(other *hosts) bool {
	inBoth := func(q *question) bool { return h.named(q) && other.named(q) && h.admit(q) && other.admit(q) }
	return h == other || slices.ContainsFunc(h.samples, inBoth) || slices.ContainsFunc(other.samples, inBoth)
}

// admitted returns the samples that a request could have.
func (h *hosts) admitted() (names []string) {
	for _, q := range h.samples {
		if h.admit(q) && !slices.Contains(names, q.host) {
			names = append(names, q.host)
		}
	}
	return names
}
