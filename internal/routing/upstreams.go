package routing

import (
	"net"
	"net/netip"
	"slices"
	"strings"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp/reverseproxy"
)

// anyUpstream stands for an address that is not known at load.
const anyUpstream = "*"

// upstreamsOf names what a step proxies to, so that two spellings of an address are equal.
func upstreamsOf(s *step) (names []string) {
	proxy, is := s.handler.(*reverseproxy.Handler)
	if !is || s.kind != proxies {
		return nil
	}
	for _, upstream := range proxy.Upstreams {
		names = append(names, upstreamName(expandAtLoad(upstream.Dial)))
	}
	switch source := proxy.DynamicUpstreams.(type) {
	case nil:
	case *reverseproxy.AUpstreams:
		names = append(names, upstreamName(expandAtLoad(net.JoinHostPort(source.Name, source.Port))))
	default:
		names = append(names, anyUpstream)
	}
	return names
}

func upstreamName(dial string) string {
	address, err := caddy.ParseNetworkAddress(dial)
	if err != nil || strings.Contains(dial, "{") {
		return anyUpstream
	}
	ip, err := netip.ParseAddr(address.Host)
	if address.Host = strings.ToLower(address.Host); address.Host == "" || err == nil && (ip.IsUnspecified() ||
		ip == netip.IPv6Loopback() || ip == netip.AddrFrom4([4]byte{127, 0, 0, 1})) {
		address.Host = "localhost"
	}
	return address.JoinHostPort(0)
}

// share reports whether two lists of upstreams may have one in common.
func share(a, b []string) bool {
	return slices.ContainsFunc(a, func(name string) bool {
		return slices.Contains(b, name) || slices.Contains(b, anyUpstream) || name == anyUpstream && len(b) > 0
	})
}
