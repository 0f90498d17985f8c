// Package secret resolves the placeholders in a configuration's secrets. Its errors name the variable, never the value.
package secret

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/caddyserver/caddy/v2"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/caddyhookwall/caddy-hookwall/internal/mistyped"
)

var (
	// Placeholder finds those that are expanded. No others are, since a secret may hold braces of its own.
	Placeholder = regexp.MustCompile(`\{(env|file)\.[^{}]+\}`)
	// Taken literally, a mistaken placeholder would be a secret that anyone can guess.
	strayPlaceholder = regexp.MustCompile(`^(` + strings.Join([]string{
		`\{(?i:\s*(http|env|file|vars|args|system|time)[.\[:].*|\$.*)\}`, // not one that is set at load
		`\{?(env|file)\.[^{}]+\}?`,                                       // a brace is missing
		`\$\{.*\}|\{\w+\}`,                                               // the wrong braces
		`(whsec_)?(<[\w -]+>|\.\.\.|…)`,                                  // a manual's blank
	}, "|") + `)$`)

	// ErrEmpty is wrapped by the error for a secret that has no value.
	ErrEmpty = errors.New("is empty")
)

// Expand resolves {env.X} and {file./x}.
func Expand(value string) (string, error) {
	if at := Placeholder.FindStringIndex(value); (at == nil || at[0] > 0) && strayPlaceholder.MatchString(value) {
		return "", mistyped.ErrVariable
	}
	// What a placeholder names is no variable of another tool, even if it reads like one.
	err := mistyped.Written(Placeholder.ReplaceAllString(value, "{}"))
	if err != nil {
		return "", err
	}
	expanded := Placeholder.ReplaceAllStringFunc(value, func(placeholder string) string {
		text, _ := caddy.NewReplacer().GetString(strings.Trim(placeholder, "{}"))
		text = decodeText(text)
		if strings.TrimSpace(text) == "" {
			err = fmt.Errorf("%w: %s has no value in this process, so set it where Caddy itself runs", ErrEmpty, placeholder)
		}
		return text
	})
	if err == nil && strings.TrimSpace(expanded) == "" {
		err = ErrEmpty
	}
	return expanded, err
}

// ExpandCredential also checks what the variable or the file holds. An encryption
// key is not read so, since the store may be sealed with one that was mistyped.
func ExpandCredential(value string) (string, error) {
	expanded, err := Expand(value)
	if err != nil {
		return "", err
	}
	return expanded, mistyped.Loaded(expanded)
}

// decodeText undoes the byte order mark, and the UTF-16, of a file saved on Windows.
func decodeText(text string) string {
	decoded, _, _ := transform.String(unicode.BOMOverride(transform.Nop), text) // bad bytes are replaced
	// Caddy cuts a final newline byte, which can be half a character.
	return strings.TrimSuffix(decoded, "\ufffd")
}
