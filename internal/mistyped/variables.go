package mistyped

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
)

func anyOf(patterns ...string) string { return `(?:` + strings.Join(patterns, "|") + `)` }

var (
	// name is a variable's name as people choose one. Random letters and digits do not fit it.
	name = anyOf(
		upperName,
		`[a-z_][a-z\d]*_[a-z\d_]*`,
		`[A-Za-z][a-z]{2,}(?:_?[A-Z][a-z]{2,})*\d{0,2}`,
		`(?:[A-Za-z_]\w*)?(?i:secret|token|webhook)\w*`,
	)
	upperName = anyOf(`[A-Z_][A-Z\d]*_[A-Z\d_]*`, `[A-Z][A-Z\d]{2,7}`, `[A-Z]*(?:SECRET|TOKEN|KEY|PASS)[A-Z]*\d?`)
	// variable is a name as sh and cmd.exe mark it.
	variable = anyOf(`\$`+name, `%`+name+`%`, `!`+name+`!`)

	// plainly matches the spellings that no secret has by chance, anywhere in a text.
	plainly = regexp.MustCompile(anyOf(
		`\$\{[!#]?`+name+`(?:[-:=?+.][^{}]*)?\}`,                                                         // sh, Compose, Terraform
		`\$\(\s*(?:`+name+`\)|[a-z]{2,} |< )`,                                                            // make, Kubernetes, a command
		"`(?:cat|echo|printenv) ",                                                                        // a command
		`\{\{-?\s*[.$]?`+name+`[^{}]*\}\}`,                                                               // Go, Jinja, GitHub Actions
		`(?i:\$\{?env[:.]\w|\$env[{(\[]['"]?\w{2,}['"]?[})\]])`,                                          // PowerShell, Nushell, Perl
		`(?i:(?:process|import\.meta|deno|bun)\.env\b|os\.environ|getenv\(|env\.fetch\(|env[\[(]['"]\w)`, // programs
		`^`+anyOf(`\$\{.*\}`, `\{\{.*\}\}`, `\$\(.*\)`, `\$`+upperName, `%`+name+`%`, `<%.*%>`, `#\{.*\}`, `\(\([\w./-]+\)\)`)+`$`,
	))

	// likely matches the spellings that could be a secret, but hardly are.
	likely = regexp.MustCompile(anyOf(
		// Alone, or after a prefix such as whsec_, "Bearer " or user:.
		`^(?:[\w.@-]*[_:= -]|`+variable+`:)?`+anyOf(variable, `(?:env|secrets)[.:]`+name)+`$`,
		`^\w+://(?:.*[:/@=])?`+variable+`(?:$|[:/@])`, // in a URL
		`^`+anyOf(`\$\w\w?`, `\$[A-Za-z_]\w{0,13}`, `\$[A-Z]{4,}[A-Z\d]*`, `%\w+%`, `@`+name+`@`, `__`+name+`__`)+`$`,
		// The first word of one that has spaces, which the Caddyfile splits.
		`^(?:\w+_)?`+anyOf(`\$?\{\{.?`, `\$\([a-z]+`, `\$\(<.*`)+`$`,
		// The Caddyfile takes backticks for quotes, and leaves the command.
		`^`+anyOf(`(?:cat|echo|printenv|<) \S+$`, `(?:cat|head) .*/`, `openssl rand|op read|pass show|vault (?:kv|read)|sops -|caddy hookwall`),
	))

	// ErrVariable is the error for a variable in the configuration or on the command line.
	ErrVariable = errors.New("is a placeholder that has no value at load: write {env.NAME} or {file./path}")

	errUnexpanded = errors.New("is the name of a variable that nothing has expanded, which anyone could guess: give its value")
)

// Written checks a secret that was typed into the configuration or a command.
func Written(secret string) error {
	bare := strings.Trim(strings.TrimSpace(secret), "'\"`‘’“”„")
	if plainly.MatchString(bare) {
		return ErrVariable
	} else if likely.MatchString(bare) {
		return fmt.Errorf("%w, which is also the way to give a secret that really looks like this", ErrVariable)
	}
	return Quoted(secret)
}

// Loaded checks a secret that came from a file, a variable or a program. It
// refuses only what cannot be meant, since there is no other way left to give it.
func Loaded(secret string) error {
	switch secret = strings.TrimSpace(secret); {
	case plainly.MatchString(strings.Trim(secret, `'"`)):
		return errUnexpanded
	case typographicPair.MatchString(secret):
		return errors.New("has typographic quotes around it, as pasted text can: remove them")
	}
	return nil
}
