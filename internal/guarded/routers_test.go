package guarded

import (
	"math/rand/v2"
	"net/url"
	"path"
	"regexp"
	"strings"
	"testing"
)

// A step is one thing that a server or framework does to a path. None of them
// uses the package's own code.
type step func(string) string

func replacing(pattern, with string) step {
	expression := regexp.MustCompile(pattern)
	return func(text string) string { return expression.ReplaceAllString(text, with) }
}

var (
	dropParameters = replacing(`;[^/]*`, "")
	flipBackslash  = replacing(`\\`, "/")
	dropHost       = replacing(`^//+[^/]*`, "")
	dropQuery      = replacing(`(?s)[?#].*`, "")
	dropFormat     = replacing(`\.[a-z]+$`, "")
	dropScript     = replacing(`(?is)^.*?\.php(/|$)`, "/")
	splitAtScript  = replacing(`(?is)^.*?\.php`, "/")
	decodeDots     = replacing(`(?i)%2e`, ".")
	shieldSlashes  = replacing(`(?i)%2f`, "_")
	trimPadding    = replacing(` */ *| +$`, "/")
	escapes        = regexp.MustCompile(`%[[:xdigit:]]{2}`)
)

func decode(text string) string {
	return escapes.ReplaceAllStringFunc(text, func(escape string) string {
		decoded, _ := url.PathUnescape(escape) // the pattern has checked it
		return decoded
	})
}

// removeDots follows RFC 3986, which unlike path.Clean counts empty segments.
func removeDots(text string) string {
	var kept []string
	for segment := range strings.SplitSeq(strings.TrimPrefix(text, "/"), "/") {
		if segment == ".." {
			kept = kept[:max(0, len(kept)-1)]
		} else if segment != "." {
			kept = append(kept, segment)
		}
	}
	return "/" + strings.Join(kept, "/")
}

var routers = map[string][]step{
	"literal":              {decode},
	"split, then decode":   {shieldSlashes, decode},
	"path.Clean":           {decode, path.Clean},
	"RFC 3986":             {removeDots, decode},
	"RFC 3986, decoded":    {decode, removeDots},
	"servlet":              {dropParameters, decode, path.Clean},
	"servlet, decoded":     {decode, dropParameters, path.Clean},
	"backslash":            {decode, flipBackslash, path.Clean},
	"double decoding":      {decode, decode, flipBackslash, path.Clean},
	"decoded and reparsed": {decode, dropQuery, decode, path.Clean},
	"WHATWG":               {flipBackslash, dropHost, decodeDots, removeDots, shieldSlashes, decode},
	"format suffix":        {decode, path.Clean, dropFormat},
	"trimming":             {decode, trimPadding, path.Clean},
	"PHP":                  {decode, path.Clean, dropScript},
	"PHP, split anywhere":  {decode, splitAtScript, path.Clean},
	"PHP, parse_url":       {decode, dropScript, dropHost, decode},
}

// models pairs each guarded path with what a router's own table would hold.
var models = map[string]*regexp.Regexp{
	"/hooks":          regexp.MustCompile(`^/hooks(/|$)`),
	"/hooks/*/*":      regexp.MustCompile(`^/hooks/[^/]+/[^/]+`),
	"/Hooks/Stripe/":  regexp.MustCompile(`^/hooks/stripe(/|$)`),
	"/hooks/str*":     regexp.MustCompile(`^/hooks/str`),
	"/hooks/*/stripe": regexp.MustCompile(`^/hooks/[^/]+/stripe(/|$)`),
}

// ordinary matches the paths on which all readers agree.
var ordinary = regexp.MustCompile(`^(/[^\x00- \x7f-\x{10ffff}%;./\\]+)*/?$`)

// checkTarget returns the routers that take target for a guarded path.
func checkTarget(t *testing.T, target string) (taking []string) {
	u, err := url.ParseRequestURI(target)
	if err != nil || !strings.HasPrefix(target, "/") {
		return nil
	}
	matches := map[string]Match{}
	for text := range models {
		matches[text] = parse(t, text).Match(u)
		if matches[text] == Guarded && !strings.Contains(strings.ToLower(path.Clean(u.Path)), LiteralPrefix(text)) {
			t.Fatalf("%q is Guarded by %s, but lacks %s", target, text, LiteralPrefix(text))
		}
		if matches[text] == Disguised && ordinary.MatchString(u.Path) && u.RawPath == "" {
			t.Fatalf("%q is plain, but Disguised for %s", target, text)
		}
	}
	for name, steps := range routers {
		routed, _, _ := strings.Cut(target, "?")
		for _, next := range steps {
			routed = next(routed)
		}
		for text, route := range models {
			if !route.MatchString(strings.ToLower(routed)) {
				continue
			}
			if taking = append(taking, name); matches[text] == Elsewhere {
				t.Fatalf("%q is Elsewhere for %s, but %s reads it as %q", target, text, name, routed)
			}
		}
	}
	return taking
}

func TestNoRouterSeesMore(t *testing.T) {
	pieces := strings.Fields(`/ / / // /x x /. /.. /../ /%2e%2e /%252e%252e %2f %252f \ %5c ; ;a %3b %20 %3f %23 %25 %00
		.json /index.php .php .ph%2570 /hooks /stripe`)
	random, taken := rand.New(rand.NewPCG(1, 0)), map[string]int{}
	for range 10_000 {
		target := "/"
		for _, part := range []string{"hooks", "/", "stripe", ""} {
			for random.IntN(2) == 0 {
				target += pieces[random.IntN(len(pieces))]
			}
			target += part
		}
		for _, name := range checkTarget(t, target) {
			taken[name]++
		}
	}
	for name := range routers {
		if taken[name] < 1000 {
			t.Errorf("%s took only %d paths, so it was hardly tested", name, taken[name])
		}
	}
}

func FuzzMatch(f *testing.F) {
	for _, list := range spellings["/hooks/stripe"] {
		for target := range strings.FieldsSeq(list) {
			f.Add(target)
		}
	}
	f.Fuzz(func(t *testing.T, target string) { checkTarget(t, target) })
}
