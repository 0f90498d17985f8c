package hookwall

import (
	"slices"
	"strings"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/caddyconfig/caddyfile"
	"golang.org/x/net/http/httpguts"

	"github.com/caddyhookwall/caddy-hookwall/internal/mistyped"
	"github.com/caddyhookwall/caddy-hookwall/schemes"
)

// customModule is a sender that the user declares, as presets are declared.
type customModule struct {
	schemes.Declaration

	scheme schemes.Scheme
}

// CaddyModule implements caddy.Module.
func (*customModule) CaddyModule() caddy.ModuleInfo {
	return caddy.ModuleInfo{ID: schemeNamespace + ".custom", New: func() caddy.Module { return new(customModule) }}
}

// Provision implements caddy.Provisioner.
func (m *customModule) Provision(caddy.Context) (err error) {
	m.scheme, err = m.compile()
	return err
}

// compile refuses quotes that would be looked for in each request, or signed with it.
func (m *customModule) compile() (schemes.Scheme, error) {
	var problems mistakes
	problems.unquoted("id", m.ID...)
	problems.unquoted("event", m.Event...)
	for _, s := range m.Signatures {
		problems.unquoted("signature", s.From...)
		problems.unquoted("timestamp", s.Timestamp...)
		problems.unquoted("signed", s.Signed)
		// A prefix may open a quote, as in sig='.
		for _, text := range append([]string{s.Prefix, s.Separator}, s.KeyPrefixes...) {
			if err := mistyped.Quoted(text); err != nil {
				problems.note("a prefix or the separator " + err.Error())
			}
		}
	}
	if problems.first != nil {
		return nil, problems.first
	}
	return m.Scheme()
}

// Verifier implements schemes.Scheme.
func (m *customModule) Verifier(key schemes.Key) (schemes.Verifier, error) {
	return m.scheme.Verifier(key)
}

// Habits returns what follows from the declaration.
func (m *customModule) Habits() schemes.Habits { return schemes.HabitsOf(m.scheme) }

// UnmarshalCaddyfile reads a declaration with one signature. docs/custom.md has the options.
func (m *customModule) UnmarshalCaddyfile(d *caddyfile.Dispenser) error {
	d.Next()
	var s schemes.Signature
	err := settingsBlock(map[string]option{
		"signature":        placeOption(&s.From),
		"algorithm":        textOption("<name, such as hmac-sha256>", &s.Algorithm),
		"key_encoding":     listOption("text|base64|hex...", &s.KeyEncodings),
		"key_prefix":       listOption("<text>...", &s.KeyPrefixes),
		"separator":        textOption("<text>", &s.Separator),
		"prefix":           textOption("<text>", &s.Prefix),
		"encoding":         textOption("hex|base64|base64url", &s.Encoding),
		"timestamp":        placeOption(&s.Timestamp),
		"timestamp_format": textOption("seconds|milliseconds|rfc3339|http_date", &s.TimestampFormat),
		"signed":           textOption(`"<template>"`, &s.Signed),
		"id":               placeOption(&m.ID),
		"event":            placeOption(&m.Event),
	}).parse(d)
	if err != nil {
		return err
	}
	s.Signed = escapes.Replace(s.Signed)
	m.Signatures = []schemes.Signature{s}
	if _, err := m.compile(); err != nil {
		return atFirstLine(d).WrapErr(err)
	}
	return nil
}

// The Caddyfile has no escapes for the line breaks that signed strings often hold.
var escapes = strings.NewReplacer(`\n`, "\n", `\r`, "\r", `\t`, "\t", `\\`, `\`)

// placeOption reads where a value is. Each further line is an alternative. A
// line takes one name, since in id_from several names make one value together.
func placeOption(templates *[]string) option {
	return option{syntax: `header|query|json|form|item <name> | "<template>"`, repeats: true, parse: func(args []string) bool {
		if len(args) == 1 && strings.Contains(args[0], "{") {
			*templates = append(*templates, args[0])
			return true
		}
		if len(args) != 2 {
			return false
		}
		place, name := foldName(args[0]), args[1]
		if place == "header" {
			name = strings.TrimSuffix(name, ":")
		}
		*templates = append(*templates, "{"+place+"."+name+"}")
		return slices.Contains([]string{"query", "json", "form", "item"}, place) || place == "header" && httpguts.ValidHeaderFieldName(name)
	}}
}

var (
	_ caddy.Provisioner     = (*customModule)(nil)
	_ caddyfile.Unmarshaler = (*customModule)(nil)
	_ schemes.Scheme        = (*customModule)(nil)
)
