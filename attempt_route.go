package hookwall

import (
	"cmp"
	"context"
	"errors"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"github.com/caddyserver/caddy/v2"

	"github.com/caddyhookwall/caddy-hookwall/internal/queue"
)

// routes are the handlers of one name.
type routes []*Handler

// send implements queue.Target.Send.
func (all routes) send(ctx context.Context, d *queue.Delivery, stored *queue.Request, answer *queue.Answer) error {
	if err := redirect(stored, d.URL); err != nil {
		return err
	}
	h := slices.MaxFunc(all, func(a, b *Handler) int { return cmp.Compare(a.likeness(stored), b.likeness(stored)) })
	if d.URL == "" && !h.guards(stored.Path) {
		move(stored, (&url.URL{Path: strings.TrimSuffix(h.directive.Path, "*")}).EscapedPath())
	}
	return sendAttempt(ctx, h.server, &h.directive, h.endpoint, h.deliver, d, stored, answer)
}

// likeness ranks the handlers of one name by how likely each is to have accepted a request.
func (h *Handler) likeness(stored *queue.Request) (score int) {
	local, _ := netip.ParseAddrPort(stored.LocalAddr) // a Unix socket has no port
	samePort := slices.ContainsFunc(h.server.Listen, func(listen string) bool {
		address, err := caddy.ParseNetworkAddress(listen)
		return err == nil && address.StartPort <= uint(local.Port()) && uint(local.Port()) <= address.EndPort
	})
	for _, alike := range [...]bool{h.guards(stored.Path), h.schemeName == stored.Scheme, samePort} {
		if score *= 2; alike {
			score++
		}
	}
	return score
}

func (h *Handler) guards(escapedPath string) bool {
	u, err := url.ParseRequestURI(escapedPath)
	return h.Path == "" || err == nil && h.directive.Guards(u)
}

// move points a request at an escaped path, and keeps a prefix that the site strips.
func move(stored *queue.Request, path string) {
	arrived, query, hasQuery := strings.Cut(stored.Target, "?")
	prefix, stripped := strings.CutSuffix(arrived, stored.Path)
	if stored.Target, stored.Path = path, path; stripped {
		stored.Target = prefix + path
	}
	if hasQuery {
		stored.Target += "?" + query
	}
}

// redirect points a request at the URL that a replay gave, if any: a whole one, or a path.
func redirect(stored *queue.Request, to string) error {
	if to == "" {
		return nil
	}
	u, err := url.Parse(to)
	if err != nil {
		return errors.New("the replay's URL does not parse: replay the delivery with another")
	}
	if _, query, _ := strings.Cut(stored.Target, "?"); u.RawQuery == "" {
		u.RawQuery = query
	}
	if u.Host != "" {
		stored.Host, stored.TLS = u.Host, u.Scheme == "https"
		stored.LocalAddr = "0.0.0.0:" + cmp.Or(u.Port(), map[bool]string{false: "80", true: "443"}[stored.TLS])
	}
	stored.Target, stored.Path = u.RequestURI(), u.EscapedPath()
	return nil
}
