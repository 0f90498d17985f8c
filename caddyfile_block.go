package hookwall

import (
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/caddyconfig/caddyfile"
	"github.com/caddyserver/caddy/v2/caddyconfig/httpcaddyfile"
	"github.com/dustin/go-humanize"

	"github.com/caddyhookwall/caddy-hookwall/internal/mistyped"
	"github.com/caddyhookwall/caddy-hookwall/internal/suggest"
)

// A block is a Caddyfile block of options. Its errors give the line and the
// right syntax, and never echo an argument, which may be a secret.
type block struct {
	options map[string]option
	// check, if set, runs after each line, so that its error gets that line's number.
	check func() error
	// other, if set, consumes a line that is not one of the options.
	other func()
	// alsoSuggest are the names of options that were taken out of this block earlier.
	alsoSuggest []string
}

// An option is one kind of line in a block.
type option struct {
	syntax string
	// parse stores the arguments, and reports whether they fit the syntax.
	parse func(args []string) bool
	// repeats lets the option stand on several lines.
	repeats bool
	// nested, if set, reads the option's own block.
	nested func(*caddyfile.Dispenser) error
}

func (b block) parse(d *caddyfile.Dispenser) error {
	seen := map[string]bool{}
	for nesting := d.Nesting(); d.NextBlock(nesting); {
		name := foldName(d.Val())
		o, known := b.options[name]
		switch {
		case !known && b.other != nil:
			b.other()
			continue
		case !known:
			return b.unknownOption(d)
		case seen[name] && !o.repeats:
			return d.Errf("%s is given twice: keep one", name)
		}
		args := d.RemainingArgs()
		if err := checkQuotes(args); err != nil {
			return d.Errf("%s: a value %v", name, err)
		} else if !o.parse(args) {
			return d.Errf("write `%s`", strings.TrimSpace(name+" "+o.syntax))
		}
		seen[name] = true
		if b.check != nil {
			if err := b.check(); err != nil {
				return d.WrapErr(err)
			}
		}
		if o.nested != nil {
			if err := o.nested(d); err != nil {
				return err
			}
		} else if d.NextBlock(d.Nesting()) {
			return d.Errf("%s takes no block", name)
		}
	}
	return nil
}

// checkQuotes refuses the quotes that the Caddyfile leaves in a line's arguments,
// around one of them or around all.
func checkQuotes(args []string) error {
	for _, arg := range args {
		if err := mistyped.Quoted(arg); err != nil {
			return err
		}
	}
	return mistyped.Quoted(strings.Join(args, " "))
}

func (b block) unknownOption(d *caddyfile.Dispenser) error {
	names := slices.Sorted(maps.Keys(b.options))
	if d.File() != settingFlag {
		names = append(names, b.alsoSuggest...)
	} else if len(names) == 0 {
		return d.Err("this scheme has no settings")
	}
	name := foldName(d.Val())
	if _, ofQueue := new(Queue).caddyfileOptions(httpcaddyfile.Helper{})[name]; ofQueue && slices.Contains(names, "queue") {
		return d.Errf("%s is an option of the queue: put it inside `queue { }`", name)
	}
	if nearest := suggest.Nearest(d.Val(), names); nearest != "" {
		return d.Errf("unknown option %q: did you mean %s?", d.Val(), nearest)
	}
	return d.Errf("unknown option: use one of %s", strings.Join(names, ", "))
}

// atFirstLine rewinds d, for an error that concerns a whole block.
func atFirstLine(d *caddyfile.Dispenser) *caddyfile.Dispenser {
	d.Reset()
	d.Next()
	return d
}

func isOff(args []string) bool { return len(args) == 1 && strings.EqualFold(args[0], "off") }

func flagOption(target *bool) option {
	return option{parse: func(args []string) bool {
		*target = true
		return len(args) == 0
	}}
}

func textOption(syntax string, target *string) option {
	return option{syntax: syntax, parse: func(args []string) bool {
		*target = strings.Join(args, "")
		return len(args) == 1 && *target != ""
	}}
}

// listOption forgives commas between the items.
func listOption(syntax string, target *[]string) option {
	return option{syntax: syntax, repeats: true, parse: func(args []string) bool {
		before := len(*target)
		for _, arg := range args {
			*target = append(*target, strings.FieldsFunc(arg, func(r rune) bool { return r == ',' })...)
		}
		return len(*target) > before
	}}
}

func sizeOption(target *int64) option {
	return option{syntax: "<size, such as 5MiB>", parse: func(args []string) bool {
		size, err := humanize.ParseBytes(strings.Join(args, " "))
		*target = int64(min(size, math.MaxInt64))
		return err == nil && size > 0
	}}
}

func parseDuration(args []string) (caddy.Duration, bool) {
	duration, err := caddy.ParseDuration(strings.ToLower(strings.Join(args, " ")))
	return caddy.Duration(duration), err == nil
}

func durationOption(target *caddy.Duration) option {
	return option{syntax: "<duration, such as 90s>", parse: func(args []string) (ok bool) {
		*target, ok = parseDuration(args)
		return ok && *target > 0
	}}
}

func durationOrOffOption(target **caddy.Duration) option {
	return option{syntax: "<duration, such as 5m or 7d>|off", parse: func(args []string) bool {
		duration, ok := parseDuration(args)
		*target = &duration
		return ok || isOff(args)
	}}
}

// parseRate refuses 0, which could mean either "none" or "no limit".
func parseRate(args []string) (*int, bool) {
	rate, err := strconv.Atoi(strings.Join(args, " "))
	return &rate, err == nil && rate > 0 || isOff(args)
}

func countOption(syntax string, target *int) option {
	return option{syntax: syntax, parse: func(args []string) bool {
		var err error
		*target, err = strconv.Atoi(strings.Join(args, " "))
		return err == nil && *target > 0
	}}
}
