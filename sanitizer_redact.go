package hookwall

import (
	"context"
	"fmt"
	"net/http"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/caddyconfig/caddyfile"

	"github.com/caddyhookwall/caddy-hookwall/internal/redact"
	"github.com/caddyhookwall/caddy-hookwall/pipeline"
)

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
	var problems mistakes
	problems.unquoted("the path", m.Paths...)
	if problems.first != nil {
		return nil, problems.first
	}
	return redact.Compile(m.Paths)
}

// UnmarshalCaddyfile reads:
//
//	redact <json path or form field>...
func (m *redactModule) UnmarshalCaddyfile(d *caddyfile.Dispenser) error {
	d.Next()
	listOption("", &m.Paths).parse(d.RemainingArgs())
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
