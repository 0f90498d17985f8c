package diagnose

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/caddyhookwall/caddy-hookwall/internal/payload"
)

// urlGuesses undoes what load balancers do to a URL.
func (f Failure) urlGuesses() (guesses []guess) {
	scheme, rest, _ := strings.Cut(f.Request.URL, "://")
	host, target, _ := strings.Cut(rest, "/")
	forwarded := func(name string) string {
		first, _, _ := strings.Cut(f.Request.Header.Get("X-Forwarded-"+name), ",")
		return strings.TrimSpace(first)
	}
	bareHost := strings.TrimSuffix(host, ":"+(&url.URL{Host: host}).Port())
	hosts := []string{host, bareHost, forwarded("Host")}
	if port := forwarded("Port"); port != "" {
		hosts = append(hosts, bareHost+":"+port)
	}
	var origins []string
	for _, h := range hosts {
		if h != "" {
			origins = append(origins, "https://"+h+forwarded("Prefix"), "http://"+h+forwarded("Prefix"))
		}
	}
	slices.Sort(origins)
	for _, origin := range slices.Compact(origins) {
		if origin != scheme+"://"+host {
			guesses = append(guesses, guess{url: origin + "/" + target, cause: fmt.Sprintf(
				"the URL differs: the signature is valid for %.200s, so set public_url to that, with any prefix that it has now", origin)})
		}
	}
	path, query, hasQuery := strings.Cut(f.Request.URL, "?")
	other, had := strings.CutSuffix(path, "/")
	if !had {
		other += "/"
	}
	if hasQuery {
		other += "?" + query
		guesses = append(guesses, guess{url: path, cause: "the URL differs: the signature is valid without the query, which something added on the way"})
	}
	return append(guesses, guess{url: other, cause: "the URL differs from the signed one by a final slash: register it exactly as it arrives"})
}

func (f Failure) newlineGuesses() (guesses []guess) {
	const gained = "the body gained a final newline after it was signed: an editor or a proxy added it"
	const lost = "the body lost its final newline after it was signed: something trimmed it, as curl -d does"
	for _, newline := range [][]byte{[]byte("\n"), []byte("\r\n")} {
		if shorter, had := bytes.CutSuffix(f.Request.Body, newline); had {
			guesses = append(guesses, guess{body: shorter, cause: gained})
		}
		guesses = append(guesses, guess{body: slices.Concat(f.Request.Body, newline), cause: lost})
	}
	return guesses
}

var paddedLineEnd = regexp.MustCompile(`[ \t]+(\n|$)`)

func (f Failure) reformatGuesses() []guess {
	const lineEndings = "the body's line endings were converted after it was signed: keep its bytes as they are"
	const spacing = "the JSON was reformatted after it was signed: keep its bytes as they are"
	const padding = "the body's lines gained spaces at their ends, as in a copy from a terminal: keep its bytes as they are"
	unix := bytes.ReplaceAll(f.Request.Body, []byte("\r\n"), []byte("\n"))
	guesses := []guess{
		{body: unix, cause: lineEndings},
		{body: bytes.TrimSuffix(unix, []byte("\n")), cause: lineEndings},
		{body: slices.Concat(unix, []byte("\n")), cause: lineEndings},
		{body: bytes.ReplaceAll(unix, []byte("\n"), []byte("\r\n")), cause: lineEndings},
		{body: paddedLineEnd.ReplaceAll(unix, []byte("$1")), cause: padding},
	}
	var compact, indented bytes.Buffer
	if json.Compact(&compact, unix) == nil {
		guesses = append(guesses, guess{body: compact.Bytes(), cause: spacing})
		// Indenting deep JSON multiplies its size, so only what passes as a payload is tried.
		if _, err := payload.Parse(unix); err == nil && json.Indent(&indented, compact.Bytes(), "", "  ") == nil {
			guesses = append(guesses, guess{body: indented.Bytes(), cause: spacing})
		}
	}
	return guesses
}
