// Package plain says in plain words what Go's errors say in Go's. Every error
// that becomes a cause, an attempt's result or a command's message goes through it.
//
// It goes by the text, because Caddy's handlers flatten the errors that they
// wrap, and because stored attempts hold only text. Its tests provoke each real error.
package plain

import (
	"regexp"
	"strings"
)

// Error returns an error's text without Go's internals. What it does not know stays as it is.
func Error(err error) string { return Text(err.Error()) }

// Text is Error for the text of one. A sender's own words must not be part of it.
func Text(text string) string {
	for _, r := range rules {
		text = r.pattern.ReplaceAllString(text, r.words)
	}
	return text
}

type rule struct {
	pattern *regexp.Regexp
	words   string
}

// parts are those that Go's network errors share. Each of <dial> and <io> captures the other side's address.
var parts = strings.NewReplacer(
	"<dial>", `dial (?:tcp|udp|unix)\w* (?:\S*->)?(\S+): (?:connect: )?`,
	"<io>", `(?:read|write) (?:tcp|udp|unix)\w* (?:\S*->)?(\S+): (?:(?:read|write|writev|sendfile|wsarecv|wsasend): )?`,
	"<lookup>", `(?:dial \w+: )?lookup (\S+?)(?: on \S+)?: `,
)

func say(pattern, words string) rule { return rule{regexp.MustCompile(parts.Replace(pattern)), words} }

// rules apply in order: first those that take wrappers away, then the causes, the most exact first.
var rules = []rule{
	say(`\{id=\w+\} (?:\S+ \(\S+:\d+\))?(?:: )?(?:HTTP \d+: )?`, ""),    // a caddyhttp.HandlerError's
	say(`\b(?:Get|Head|Post|Put|Patch|Delete) "(?:[^"\\]|\\.)*": `, ""), // a URL may hold a credential
	say(`\b(?:readfrom|writeto) (?:tcp|unix)\w* \S+: `, ""),
	say(` \(Client\.Timeout [^)]*\)`, ""),
	say(`net/http: HTTP/1\.x transport connection broken: |readLoopPeekFailLocked: |dialing backend: |proxyconnect tcp: `, ""),

	say(`<lookup>no such host`, "the name $1 is not in the DNS"),
	say(`<lookup>[^;)]*`, "the DNS gave no answer for $1"),
	say(`<dial>connection refused`, "nothing listens at $1"),
	say(`<dial>no such file or directory`, "there is no socket at $1"),
	say(`<dial>(?:i/o timeout|connection timed out|context deadline exceeded)`, "$1 did not take the connection in time"),
	say(`<dial>`, "$1 cannot be reached: "),
	say(`dial (?:tcp|udp|unix)\w*: `, ""),
	say(`<io>i/o timeout`, "$1 did not answer in time"),
	say(`<io>(?:connection reset by peer|broken pipe)`, "$1 broke the connection off"),
	say(`<io>`, "the connection to $1 failed: "),

	say(`net/http: timeout awaiting response headers|http2: timeout awaiting response headers`, "no reply began in time"),
	say(`net/http: TLS handshake timeout`, "the TLS handshake took too long"),
	say(`context deadline exceeded|i/o timeout|net/http: request canceled(?: while waiting for connection)?`, "it took too long"),
	say(`context canceled|operation was canceled`, "it was called off"),
	say(`\bunexpected EOF\b`, "the data broke off before its end"),
	say(`(^|: |\()EOF\b|http: server closed idle connection`, "${1}the connection was closed without an answer"),
	say(`use of closed network connection|io: read/write on closed pipe`, "the connection was closed"),
	say(`stream error: stream ID \d+; (\w+)(?:; received from peer)?`, "the HTTP/2 stream was broken off with $1"),
	say(`malformed HTTP (?:response|status code|version) "(?:[^"\\]|\\.)*"`, "the answer is not HTTP"),
	say(`http: server gave HTTP response to HTTPS client|tls: first record does not look like a TLS handshake`, "the other side does not speak TLS"),
	say(`(?:tls: failed to verify certificate: )?x509: certificate signed by unknown authority`, "its certificate is not from a trusted authority"),
	say(`(?:tls: failed to verify certificate: )?x509: `, "its certificate is refused: "),
	say(`(?:remote error: )?\btls: `, "TLS failed: "),
	say(`json: cannot unmarshal (\w+) into Go [^:;]*? of type [^\s;:)]+`, "the JSON has a value of the wrong kind ($1)"),
	say(`invalid character '(?:[^'\\]|\\.)+' (?:looking for|after|in) [a-z: -]+[a-z]|unexpected end of JSON input`, "it is not JSON"),
	say(`strconv\.\w+: parsing ("(?:[^"\\]|\\.)*"): (?:invalid syntax|value out of range)`, "$1 is not a number that fits here"),
	say(`runtime error: [^;]*`, "a fault in its code"),
	say(`(^|: )(?:open|openat|mkdir|stat|lstat|read|write|remove|unlinkat|sync|fsync|fdatasync|truncate) (\S+): `, "$1$2: "),
	say(`(^|: )(?:net/http|http2?|cbor|bolt|json): `, "$1"),
}
