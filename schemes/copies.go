package schemes

import (
	"slices"
	"strings"
)

// copyRules are what a preset knows about telling a copy of a delivery from another real one.
type copyRules struct {
	// variant are the signed fields that tell two deliveries of one id apart.
	variant list
	// datedBy are fields, any of which gives a body a time or a number of its own.
	datedBy list
	// datedEvents are the event types whose bodies all have one, and
	// repeatingEvents those whose bodies may repeat all the same. A type may end in *.
	datedEvents, repeatingEvents list
}

// addTo sets the habits that follow from the rules.
func (c copyRules) addTo(habits *Habits) {
	variant, datedBy := placeholders(c.variant), placeholders(c.datedBy)
	if len(variant) > 0 {
		habits.Variant = func(r *Request) string { return strings.Join(valuesOf(r, variant), "\x00") }
	}
	if len(datedBy)+len(c.datedEvents) > 0 {
		habits.Dated = func(r *Request, event string) bool {
			return !hasEvent(c.repeatingEvents, event) &&
				(hasEvent(c.datedEvents, event) || strings.Join(valuesOf(r, datedBy), "") != "")
		}
	}
}

func placeholders(texts list) (parts []part) {
	for _, text := range texts {
		parts = append(parts, placeholder(text))
	}
	return parts
}

func valuesOf(r *Request, parts []part) (values []string) {
	s := new(declared).scope(r)
	defer s.recycle()
	for _, p := range parts {
		values = append(values, s.value(p))
	}
	return values
}

func hasEvent(patterns list, event string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		stem, isPrefix := strings.CutSuffix(pattern, "*")
		rest, starts := cutPrefixFold(event, stem)
		return starts && (isPrefix || rest == "")
	})
}
