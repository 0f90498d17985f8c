// Package site is Caddy's HTTP server as Hookwall uses it: the directives in its
// routes, the handlers that lead on to the application, and the requests that Hookwall makes itself.
package site

import (
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"net/netip"
	"net/url"
	"slices"
	"sync"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp"

	"github.com/caddyhookwall/caddy-hookwall/internal/message"
	"github.com/caddyhookwall/caddy-hookwall/internal/routing"
)

// A Directive is a hookwall or hookwall_managed line in one server's routes.
type Directive struct {
	routing.Directive
	Server *caddyhttp.Server
	// Scheme is the name of its scheme, if it has just one.
	Scheme string
	// Source is its line in the Caddyfile, or empty.
	Source string

	once sync.Once
	id   string
}

// ID tells the directive from the others of its endpoint, and is stored with the messages that
// it accepts. It is a digest of where the directive stands, so it outlasts a change of options or secrets.
func (d *Directive) ID() string {
	d.once.Do(func() {
		sum := sha256.Sum256(fmt.Appendf(nil, "%q %q %q %q", d.Server.Listen, d.Matchers(), d.Path, d.Scheme))
		d.id = base64.RawStdEncoding.EncodeToString(sum[:6])
	})
	return d.id
}

// GuardsPath reports whether an escaped path is one that the directive takes.
func (d *Directive) GuardsPath(escaped string) bool {
	u, err := url.ParseRequestURI(escaped)
	return d.Path == "" || err == nil && d.Guards(u)
}

// Fit ranks the directives of an endpoint for a message: the highest delivers it. That is
// the one that accepted it, or if that is gone, the one to which its URL leads best.
func (d *Directive) Fit(m *message.Message) (rank int) {
	for _, fits := range [...]bool{d.ID() == m.Route, d.Serves(m.Host), d.listensOn(m.LocalAddr), d.GuardsPath(m.Path), d.Scheme == m.Scheme} {
		rank *= 2
		if fits {
			rank++
		}
	}
	return rank
}

// listensOn reports whether the directive's server has the port of an address. A Unix socket has none.
func (d *Directive) listensOn(address string) bool {
	local, _ := netip.ParseAddrPort(address)
	return slices.ContainsFunc(d.Server.Listen, func(listen string) bool {
		ports, err := caddy.ParseNetworkAddress(listen)
		return err == nil && ports.StartPort <= uint(local.Port()) && uint(local.Port()) <= ports.EndPort
	})
}
