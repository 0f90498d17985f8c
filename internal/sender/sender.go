// Package sender holds what the gateway and the verify-only call both assume
// about a sender's request.
package sender

import (
	"net/http"
	"strings"
)

// DefaultMaxBody is the size limit for a scheme that names no sender.
const DefaultMaxBody = 1 << 20

// URL rebuilds the URL that the sender posted to. Target is the request target
// as it arrived, before any rewrite, and publicURL may be empty.
func URL(r *http.Request, publicURL, target string) string {
	target = Target(r, target)
	switch {
	case publicURL != "":
		return strings.TrimSuffix(publicURL, "/") + target
	case r.TLS != nil || r.URL.Scheme == "https":
		return "https://" + r.Host + target
	}
	return "http://" + r.Host + target
}

// Target returns the path and query of a request target, as the sender spelled them.
func Target(r *http.Request, target string) string {
	if strings.HasPrefix(target, "/") {
		return target
	}
	_, rest, _ := strings.Cut(target, "://")
	if _, path, found := strings.Cut(rest, "/"); found {
		return "/" + path
	}
	return r.URL.RequestURI()
}
