package hookwall

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/caddyserver/caddy/v2"

	"github.com/caddyhookwall/caddy-hookwall/internal/guarded"
	"github.com/caddyhookwall/caddy-hookwall/internal/mistyped"
	"github.com/caddyhookwall/caddy-hookwall/internal/option"
)

// expandPath replaces a directive's placeholders, and checks the result. An empty path stays so.
func expandPath(text string) (string, error) {
	if text == "" {
		return "", nil
	}
	text, err := caddy.NewReplacer().ReplaceOrErr(text, true, true)
	if err != nil {
		return "", fmt.Errorf("a path can hold only placeholders that are set at load, such as {env.X}: %w", err)
	}
	return text, checkPath(text)
}

// mistakenPaths would load, match no real request, and so leave the route open.
var mistakenPaths = []struct {
	*regexp.Regexp
	fix string
}{
	{regexp.MustCompile(`\?.*=|#`), "a path cannot hold a query or a fragment: leave it out, or use a named matcher " +
		"if the application routes by query"},
	{regexp.MustCompile(`/(:\w|<|\[+\.*[\pL_][\pL_-]+\]+(/|$))`), "a path has no named parameters: write * for such a segment"},
	{regexp.MustCompile(`,\s*(/|$)|\s/[^/]|\||/\.[*+]|\$$`), "a path is neither a list nor a regular expression: " +
		"give each path its own directive, or use a named matcher"},
	{option.Invisible, "the path holds an invisible character, as pasted text can: type it again"},
}

func checkPath(text string) error {
	if err := mistyped.QuotedName(text); err != nil {
		return fmt.Errorf("the path %w", err)
	}
	for _, mistaken := range mistakenPaths {
		if mistaken.MatchString(text) {
			return errors.New(mistaken.fix)
		}
	}
	_, err := guarded.Parse(text)
	return err
}

const maxNameLength = 128

// Names go into headers, logs and URLs, so they keep to a plain alphabet.
var notInName = regexp.MustCompile(`[^\pL\pN._-]+`)

func checkName(what, name string) error {
	if name == "" || len(name) > maxNameLength || notInName.MatchString(name) {
		return fmt.Errorf("a %s is required, of up to %d letters, digits, dots, dashes and underscores", what, maxNameLength)
	}
	return nil
}

// nameFromPath turns /hooks/stripe into hooks-stripe. Receipts are stored under
// the result, so the rule must never change.
func nameFromPath(path string) string {
	return strings.Trim(notInName.ReplaceAllString(strings.ToLower(path), "-"), "-")
}

func nameCollision(name, otherSource string) error {
	return fmt.Errorf("the directive at %s has the default name %q too: give each its own `name`, "+
		"or both the same one if they lead to one consumer", otherSource, name)
}
