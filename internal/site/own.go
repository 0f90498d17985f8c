package site

import (
	"cmp"
	"context"
	"crypto/tls"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp"

	"github.com/caddyhookwall/caddy-hookwall/internal/routing"
)

// NewRequest makes a request that the routes should lead to a directive. A
// managed endpoint's key, if given, follows the path.
func NewRequest(ctx context.Context, at *routing.Endpoint, key string) (*http.Request, error) {
	address, err := caddy.ParseNetworkAddress(cmp.Or(at.Server.Listen...))
	if err != nil {
		return nil, err
	}
	u := &url.URL{Path: cmp.Or(at.Entry, "/")}
	if key != "" {
		u.Path = strings.TrimSuffix(u.Path, "/") + "/" + key
	}
	host, port := cmp.Or(at.Host, "localhost"), int(address.StartPort)
	r := &http.Request{
		Method: http.MethodPost, URL: u, RequestURI: u.RequestURI(), Proto: "HTTP/1.1", ProtoMajor: 1, ProtoMinor: 1,
		Host: host, RemoteAddr: "127.0.0.1:0", Header: http.Header{"User-Agent": {"Hookwall"}}, Body: http.NoBody,
	}
	if port != 0 && port != caddyhttp.DefaultHTTPPort && port != caddyhttp.DefaultHTTPSPort {
		r.Host = net.JoinHostPort(host, strconv.Itoa(port))
	}
	if len(at.Server.TLSConnPolicies) > 0 && port != caddyhttp.DefaultHTTPPort {
		r.TLS = &tls.ConnectionState{HandshakeComplete: true, ServerName: host}
	}
	return r.WithContext(context.WithValue(ctx, http.LocalAddrContextKey, &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: port})), nil
}

// Serve runs a request of Hookwall's own through a server.
func Serve(server *caddyhttp.Server, w http.ResponseWriter, r *http.Request) {
	defer func() {
		// A proxy panics when a reply breaks off after its status, which still counts.
		if reason := recover(); reason != nil && reason != http.ErrAbortHandler { //nolint:errorlint // a panic's value is not wrapped
			panic(reason)
		}
	}()
	server.ServeHTTP(w, r)
}

// WithoutValues is a context that ends with its parent, but has none of the
// parent's values, which may be those of a request to hookwall_api.
type WithoutValues struct{ context.Context }

// Value implements context.Context.
func (WithoutValues) Value(any) any { return nil }
