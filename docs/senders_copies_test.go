package docs

import (
	"cmp"
	"strings"
	"time"

	"github.com/caddyhookwall/caddy-hookwall/internal/sender"
	"github.com/caddyhookwall/caddy-hookwall/schemes"
)

// copyRules says what stops a copy of a sender's delivery, one sentence to a rule.
func copyRules(info sender.Info, h schemes.Habits) []string {
	c := info.Copies
	byHeader := h.WithoutID == schemes.HeaderOrDigest || h.WithoutID == schemes.HeaderOrRefuse && len(info.ID) == 0
	rules := nonEmpty(c.Rule, when(len(info.ID) > 0, byID(c, h)), when(c.SwappableID, byBodyGuard(c, h)),
		when(byHeader, "By `Idempotency-Key`"+when(c.SignsBody && !h.RepeatsBodies, ", and a signed body under a new key too")+"."))
	if h.WithoutID == schemes.HeaderOrRefuse {
		return rules
	}
	hasID := len(rules) > 0
	for _, rule := range withoutID(c, h) {
		rules = append(rules, when(hasID, "Without an id: "+lowerFirst(rule))+when(!hasID, rule))
	}
	return rules
}

func byID(c sender.Copies, h schemes.Habits) string {
	with := nonEmpty(when(h.ReusesIDs, "the body"))
	if len(c.Variant) > 0 {
		with = append(with, codes(c.Variant)...)
	} else if h.Variant != nil {
		with = append(with, "the signed fields that tell two deliveries of one id apart")
	}
	return "By the id" + when(len(with) > 0, ", together with "+series(with, "and")) + "."
}

func byBodyGuard(c sender.Copies, h schemes.Habits) string {
	if h.RepeatsBodies {
		return "Not under a new id, since real deliveries can repeat a body."
	}
	return "Under a new id, by the body" + when(h.SharesBodies, " and the event type") + when(h.Dated != nil, ", "+dated(c)) + "."
}

// withoutID has the rules for a request that has no id.
func withoutID(c sender.Copies, h schemes.Habits) []string {
	byBody := ""
	switch {
	case h.RepeatsBodies || h.WithoutID == schemes.Unchecked:
	case h.Dated != nil && c.SwappableID:
		byBody = "in the same cases"
	case h.Dated != nil:
		byBody = dated(c)
	case c.SignsBody:
		byBody = "if it is signed and holds a time near that of its first arrival"
	}
	window := when(h.RetriesFor >= 0, "is the retry after a hang-up, within "+duration(cmp.Or(h.RetriesFor, time.Hour)))
	others := strings.Join(nonEmpty(when(c.SignsTime, "has the same signed timestamp and signature"), window), ", or ")
	if byBody == "" {
		return []string{cmp.Or(when(others != "", "If it "+others+"."), "Never, since real deliveries can repeat a body.")}
	}
	return nonEmpty(
		"By the body, "+when(h.DigestFor > 0, "for "+duration(h.DigestFor)+", ")+byBody+".",
		when(others != "", "Otherwise, if it "+others+"."),
	)
}

// dated names the bodies that no real event repeats.
func dated(c sender.Copies) string {
	var ways, fields []string
	for _, d := range c.Dated {
		has := series(codes(d.Fields), "and")
		if len(d.Events) == 0 {
			fields = append(fields, has)
		} else {
			ways = append(ways, "for "+series(codes(d.Events), "and")+when(has != "", " with "+has))
		}
	}
	if len(fields) > 0 {
		ways = append(ways, when(len(ways) > 0, "for any type ")+"if it has "+series(fields, "or"))
	}
	if len(ways) == 0 {
		return "if it has a time or a number of its own"
	}
	except := append(codes(c.Repeating), nonEmpty(c.RepeatsIf)...)
	return strings.Join(ways, "; ") + when(len(except) > 0, "; but not for "+series(except, "or"))
}

func codes(texts []string) (all []string) {
	for _, text := range texts {
		all = append(all, "`"+text+"`")
	}
	return all
}

func lowerFirst(text string) string { return strings.ToLower(text[:1]) + text[1:] }

// series writes "a, b and c".
func series(items []string, conjunction string) string {
	if last := len(items) - 1; last > 0 {
		return strings.Join(items[:last], ", ") + " " + conjunction + " " + items[last]
	}
	return strings.Join(items, "")
}

// asItems writes one sentence in line, and several as a nested list.
func asItems(sentences []string) string {
	if len(sentences) == 1 {
		return " " + lowerFirst(strings.TrimSuffix(sentences[0], ".")) + "\n"
	}
	return "\n  - " + strings.Join(sentences, "\n  - ") + "\n"
}
