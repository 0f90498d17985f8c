package hookwall

import (
	"errors"
	"fmt"
	"regexp"

	"github.com/caddyserver/caddy/v2"

	"github.com/caddyhookwall/caddy-hookwall/internal/guarded"
	"github.com/caddyhookwall/caddy-hookwall/internal/mistyped"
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
	{invisible, "the path holds an invisible character, as pasted text can: type it again"},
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
