package hookwall

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/caddyconfig"
	"github.com/caddyserver/caddy/v2/caddyconfig/caddyfile"

	"github.com/caddyhookwall/caddy-hookwall/internal/block"
	"github.com/caddyhookwall/caddy-hookwall/internal/option"
	"github.com/caddyhookwall/caddy-hookwall/internal/redact"
	"github.com/caddyhookwall/caddy-hookwall/pipeline"
)

const sanitizerNamespace = "hookwall.sanitizers"

// loadSanitizers leaves the options as they are, so that they can serve several endpoints.
func (o *Options) loadSanitizers(ctx caddy.Context) (sanitizers []pipeline.Sanitizer, err error) {
	for i, raw := range o.SanitizersRaw {
		module, err := ctx.LoadModule(&struct {
			Raw json.RawMessage `caddy:"namespace=hookwall.sanitizers inline_key=name"`
		}{raw}, "Raw")
		if err != nil {
			return nil, fmt.Errorf("sanitizer %d: %w", i+1, err)
		}
		sanitizer, ok := module.(pipeline.Sanitizer)
		if !ok {
			return nil, fmt.Errorf("sanitizer %d: the module is not a pipeline.Sanitizer", i+1)
		}
		sanitizers = append(sanitizers, sanitizer)
	}
	return sanitizers, nil
}

// sanitizerLine reads a line on which the sanitizer's name stands this many words before the
// first argument. So `redact ...` is read as `sanitize redact ...`.
//
//	sanitize <name> [<argument>...] {
//		<the sanitizer's settings>
//	}
func (o *Options) sanitizerLine(syntax string, before int) block.Option {
	var count int
	return block.Option{
		Syntax: syntax, Repeats: true,
		Parse: func(args []string) bool {
			count = len(args)
			return count > 0
		},
		Nested: func(d *caddyfile.Dispenser) error {
			for range count - 1 + before {
				d.Prev()
			}
			raw, err := parseSanitizer(d.NewFromNextSegment())
			if err != nil {
				return err
			}
			o.SanitizersRaw = append(o.SanitizersRaw, raw)
			if err := o.check(); err != nil {
				return d.WrapErr(err)
			}
			return nil
		},
	}
}

func parseSanitizer(d *caddyfile.Dispenser) (json.RawMessage, error) {
	d.Next()
	name := option.Fold(d.Val())
	known := caddy.GetModules(sanitizerNamespace)
	at := slices.IndexFunc(known, func(info caddy.ModuleInfo) bool { return info.ID.Name() == name })
	if at < 0 {
		return nil, d.Errf("unknown sanitizer: `caddy list-modules` shows those of this build, under %s", sanitizerNamespace)
	}
	module := known[at].New()
	if settings, takesSettings := module.(caddyfile.Unmarshaler); takesSettings {
		d.Reset()
		if err := settings.UnmarshalCaddyfile(d); err != nil {
			return nil, err
		}
	} else if d.Next() {
		return nil, d.Errf("the sanitizer %s takes no settings", name)
	}
	return caddyconfig.JSONModuleObject(module, "name", name, nil), nil
}

const redactName = "redact"

// redactModule replaces values with "[redacted]", and leaves every other byte alone.
type redactModule struct {
	// Paths are JSON paths or form fields, in which * is any key or element and ** any depth.
	Paths []string `json:"paths,omitempty"`

	compiled *redact.Paths
}

// CaddyModule implements caddy.Module.
func (*redactModule) CaddyModule() caddy.ModuleInfo {
	return caddy.ModuleInfo{ID: sanitizerNamespace + "." + redactName, New: func() caddy.Module { return new(redactModule) }}
}

// Provision implements caddy.Provisioner.
func (m *redactModule) Provision(caddy.Context) (err error) {
	m.compiled, err = m.compile()
	return err
}

// compile refuses a quoted path, which would match nothing and let the value through.
func (m *redactModule) compile() (*redact.Paths, error) {
	var mistakes option.Mistakes
	mistakes.Unquoted("the path", m.Paths...)
	if mistakes.First != nil {
		return nil, mistakes.First
	}
	return redact.Compile(m.Paths)
}

// UnmarshalCaddyfile reads:
//
//	redact <json path or form field>...
func (m *redactModule) UnmarshalCaddyfile(d *caddyfile.Dispenser) error {
	d.Next()
	block.List("", &m.Paths).Parse(d.RemainingArgs())
	if d.NextBlock(d.Nesting()) {
		return d.Err("redact takes no block: write the paths on its line, or give each a `redact` line")
	}
	if _, err := m.compile(); err != nil {
		return d.Errf("redact: %v", err)
	}
	return nil
}

// Sanitize implements pipeline.Sanitizer.
func (m *redactModule) Sanitize(_ context.Context, _ http.Header, body []byte) ([]byte, error) {
	redacted, err := m.compiled.Apply(body)
	if err != nil {
		return nil, fmt.Errorf("redact cannot read this delivery: %w", err)
	}
	return redacted, nil
}

var (
	_ caddy.Provisioner     = (*redactModule)(nil)
	_ caddyfile.Unmarshaler = (*redactModule)(nil)
	_ pipeline.Sanitizer    = (*redactModule)(nil)
)
