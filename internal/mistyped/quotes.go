// Package mistyped recognises settings that do not say what their author meant:
// quotes that became part of a value, and variables that nothing has expanded.
// Its errors continue a sentence that names the setting, and never quote the value.
package mistyped

import (
	"errors"
	"regexp"
	"strings"
)

// typographic are the quotes of word processors and keyboards, and the mark that
// is left of one in a file that is not UTF-8.
const typographic = `‘’‚‛“”„‟«»‹›′″´＂＇「」『』〝〞\x{fffd}`

var (
	errTypographic = errors.New(`has typographic quotes, as pasted text can, and they would be part of it: ` +
		`remove them, or type " in their place`)
	errStraight = errors.New(`has quotes around it that would be part of it: remove them, ` +
		`since only " quotes a value, and only once`)

	typographicPair = regexp.MustCompile(`(?s)^[` + typographic + `].*[` + typographic + `]$`)
	typographicEdge = regexp.MustCompile(`^[` + typographic + `]|[` + typographic + `]$`)
	straightPair    = regexp.MustCompile("(?s)^('.+'|\".+\"|`.+`)$")

	// Between two letters, such a quote is an apostrophe.
	typographicInside = regexp.MustCompile(`\PL[` + typographic + `]|[` + typographic + `]\PL`)
	quotedStep        = regexp.MustCompile(`[\w$\]]\.['"][\w-]|^'|'$`)
)

// Quoted returns an error for a value in quotes. Quotes inside it pass, and so
// does a straight one at only one end, since a random secret may have those.
func Quoted(value string) error {
	switch value = strings.TrimSpace(value); {
	case typographicEdge.MatchString(value):
		return errTypographic
	case straightPair.MatchString(value):
		return errStraight
	}
	return nil
}

// QuotedName is Quoted for a name, a pattern, a path or a template, in which a
// part may be quoted too, as in data.“id”.
func QuotedName(name string) error {
	switch err := Quoted(name); {
	case err != nil:
		return err
	case typographicInside.MatchString(name):
		return errTypographic
	case quotedStep.MatchString(name):
		return errStraight
	}
	return nil
}

// InStraightQuotes reports whether a value starts and ends with the same ASCII quote.
func InStraightQuotes(value string) bool { return straightPair.MatchString(strings.TrimSpace(value)) }
