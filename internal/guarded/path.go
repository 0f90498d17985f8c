// Package guarded decides whether a request is for a guarded path, as any
// application behind the proxy might read it.
package guarded

import (
	"encoding/hex"
	"errors"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"
)

// A Match is how a request's path relates to a guarded one.
type Match int

// The matches.
const (
	// Elsewhere is a path that no reading leads to the guarded one.
	Elsewhere Match = iota
	// Guarded is the path, one below it, or a spelling that frameworks route to it.
	Guarded
	// Disguised is a path that some readers take for the guarded one and others
	// do not. No sender writes such a path, so it is refused.
	Disguised
)

const (
	frontController = "/index.php"
	scriptSuffix    = ".php"
	wildcards       = "*?["
	tailStarts      = ".;#? \t\r\n\x00"
	// filler stands in a segment for what only a wildcard can match.
	filler = "\uFFFD"
)

var (
	trailingStars = regexp.MustCompile(`(/\*+)+$`)
	padding       = regexp.MustCompile(`[\x00- ]*(/|$)[\x00- ]*`)
	unsplit       = strings.NewReplacer("%2f", filler, "%2F", filler, "//", "/"+filler+"/")
)

// A Path is a guarded path, in lower case. Its segments may hold wildcards.
type Path struct {
	segments    []string
	hasWildcard bool
	length      int
}

// Parse reads a path as written on the directive's line.
func Parse(text string) (Path, error) {
	if !strings.HasPrefix(text, "/") {
		return Path{}, errors.New("a path must start with /")
	}
	var p Path
	for segment := range strings.SplitSeq(normalize(unescape(text)), "/") {
		if _, err := path.Match(segment, ""); err != nil || strings.ContainsAny(segment, `;\`) {
			return Path{}, errors.New(`a path cannot hold ; or \ or an unclosed [: use a named matcher for it`)
		}
		if segment != "" {
			p.segments = append(p.segments, segment)
			p.hasWildcard = p.hasWildcard || strings.ContainsAny(segment, wildcards)
		}
	}
	if len(p.segments) > 0 {
		p.length = len(LiteralPrefix(unescape(text)))<<8 + len(p.segments)
	}
	return p, nil
}

// normalize drops what every guarded path implies anyway, and stray
// spaces, with which the real path would go unguarded.
func normalize(text string) string {
	text = padding.ReplaceAllString(text, "$1")
	text = trailingStars.ReplaceAllString(path.Clean(strings.ToLower(text)), "")
	if strings.HasPrefix(text, frontController+"/") {
		return text[len(frontController):]
	}
	return text
}

// LiteralPrefix returns text that every Guarded path holds, once cleaned and in
// lower case. The longer it is, the more specific the path.
func LiteralPrefix(text string) string {
	text = normalize(text)
	if end := strings.IndexAny(text, wildcards+"{%"); end >= 0 {
		text = text[:end]
	}
	if text == "" {
		return "/"
	}
	return text
}

// Length orders paths by how specific they are: by the text before the first
// wildcard, and then by their segments. It is 0 for the root.
func (p Path) Length() int { return p.length }

// Match classifies a request's URL.
func (p Path) Match(u *url.URL) Match {
	text, written := u.Path, u.RawPath
	if u.Opaque != "" {
		// A target such as x:http://host/p has no path here, but is forwarded as written.
		written = "/../" + u.Opaque
		text = unescape(written)
	}
	match := p.classify(text)
	if match != Elsewhere || !p.hasWildcard {
		return match
	}
	// Many routers split before they decode, and some let a parameter be empty.
	// Their wildcards take a%2Fb, or nothing, for one segment.
	if written == "" {
		written = u.EscapedPath()
	}
	if whole := unsplit.Replace(written); whole != written && p.classify(unescape(whole)) != Elsewhere {
		return Disguised
	}
	return Elsewhere
}

func (p Path) classify(text string) Match {
	text = strings.ToLower(text)
	if !isShifty(text) {
		if _, afterScript, isScript := strings.Cut(text, scriptSuffix+"/"); p.leads(text) || isScript && p.leads(afterScript) {
			return Guarded
		}
		if !hidesHost(text) && !strings.Contains(text, scriptSuffix) && !strings.ContainsFunc(text, isUnusual) {
			return Elsewhere
		}
	}
	// The liberal reading is decoded twice, with Unicode case folded.
	liberal := strings.ToLower(strings.ToUpper(unescape(text)))
	if p.hiddenIn(text) || liberal != text && p.hiddenIn(liberal) {
		return Disguised
	}
	return Elsewhere
}

// Below returns the segments of a Guarded URL's path that follow the guarded
// ones, in lower case and joined by slashes.
func (p Path) Below(u *url.URL) string {
	text := strings.ToLower(u.Path)
	if !p.leads(text) {
		_, text, _ = strings.Cut(text, scriptSuffix+"/")
	}
	for range p.segments {
		_, text, _ = strings.Cut(strings.TrimLeft(text, "/"), "/")
	}
	if text == "" {
		return ""
	}
	return strings.Trim(path.Clean(text), "/")
}

// isShifty reports whether readers may disagree on which segments the path has.
func isShifty(text string) bool {
	_, afterSemicolon, _ := strings.Cut(text, ";")
	if strings.Contains(text, `\`) || strings.Contains(afterSemicolon, "/") {
		return true
	}
	if strings.Contains(text, ".") {
		for segment := range strings.SplitSeq(text, "/") {
			if name := bareName(segment); name == "." || name == ".." {
				return true
			}
		}
	}
	return false
}

// hidesHost reports whether a URL parser would take the first segment for a host.
func hidesHost(text string) bool { return strings.HasPrefix(text, "//") }

func isUnusual(r rune) bool { return r <= ' ' || r >= utf8.RuneSelf-1 || r == '%' || r == ';' }

// bareName drops a segment's parameters, and the padding that some routers trim.
func bareName(segment string) string {
	segment, _, _ = strings.Cut(segment, ";")
	return strings.TrimFunc(segment, func(r rune) bool { return r <= ' ' })
}

// leads reports whether text starts with the guarded segments.
func (p Path) leads(text string) bool {
	for i := range p.segments {
		var segment string
		segment, text, _ = strings.Cut(strings.TrimLeft(text, "/"), "/")
		if !p.accepts(i, segment) {
			return false
		}
	}
	return true
}

// accepts lets the last segment carry a tail that routers ignore, such as .json or ;x.
func (p Path) accepts(i int, segment string) bool {
	want, isLast := p.segments[i], i == len(p.segments)-1
	if tail, ok := strings.CutPrefix(segment, want); ok && (tail == "" || isLast && strings.IndexByte(tailStarts, tail[0]) >= 0) {
		return true
	}
	if !strings.ContainsAny(want, wildcards) {
		return false
	}
	matched, _ := path.Match(want, segment)
	if !matched && isLast {
		matched, _ = path.Match(want+"["+tailStarts+"]*", segment)
	}
	return matched
}

// hiddenIn tries text as it is, and with a script's name left out.
func (p Path) hiddenIn(text string) bool {
	readings := []string{text}
	// The name ends at the first .php for some servers, and for others only before a slash.
	for _, end := range []int{strings.Index(text, scriptSuffix), strings.Index(text, scriptSuffix+"/")} {
		if end >= 0 {
			directory, after := text[:strings.LastIndex(text[:end], "/")+1], text[end+len(scriptSuffix):]
			readings = append(readings, after, directory+strings.TrimPrefix(after, "/"))
		}
	}
	shifty := isShifty(text) || hidesHost(text)
	for _, reading := range readings {
		// A backslash is a separator to some routers, and to others a name that a wildcard takes.
		for _, separators := range []string{`/\`, "/"} {
			names := strings.FieldsFunc(reading, func(r rune) bool { return strings.ContainsRune(separators, r) })
			for i, segment := range names {
				names[i] = bareName(segment)
			}
			// Likewise a blank segment, which some routers drop.
			unsure := shifty || hidesHost(reading) || p.hasWildcard && slices.Contains(names, "")
			if p.leads(strings.Join(names, "/")) || unsure && p.survivesIn(names) {
				return true
			}
		}
	}
	return false
}

// survivesIn reports whether dropping some segments could leave the guarded
// path. Every way of resolving dots and parameters only drops segments, so this
// covers them all without knowing which the application uses.
func (p Path) survivesIn(names []string) bool {
	found := 0
	for _, name := range names {
		if found < len(p.segments) && p.accepts(found, name) {
			found++
		}
	}
	return found == len(p.segments)
}

// unescape decodes every valid escape, as lenient decoders do, and leaves the rest.
func unescape(text string) string {
	if !strings.Contains(text, "%") {
		return text
	}
	out := make([]byte, 0, len(text))
	for i := 0; i < len(text); i++ {
		c := [1]byte{text[i]}
		if text[i] == '%' && i+2 < len(text) {
			if _, err := hex.Decode(c[:], []byte(text[i+1:i+3])); err == nil {
				i += 2
			}
		}
		out = append(out, c[0])
	}
	return string(out)
}
