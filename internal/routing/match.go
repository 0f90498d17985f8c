package routing

import (
	"context"
	"encoding/json"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp"
)

// An answer says whether a matcher matches. The order makes min "and", and max "or".
type answer int

const (
	no answer = iota
	perhaps
	yes
)

// A question is what is known of a request: its host and its path, each empty for any.
type question struct {
	host, path string
	request    *http.Request
}

// newQuestion has a replacer of its own, in which a regular expression leaves its captures.
func newQuestion(host, path string) *question {
	r := &http.Request{Method: http.MethodPost, Host: host, URL: &url.URL{Path: path}, Header: http.Header{}}
	r.RequestURI = r.URL.RequestURI()
	return &question{host, path, caddyhttp.PrepareRequest(r.WithContext(context.Background()), caddy.NewReplacer(), nil, nil)}
}

// anyOf asks a route's matchers. A route without any matches everything.
func (q *question) anyOf(sets caddyhttp.MatcherSets) answer {
	if len(sets) == 0 {
		return yes
	}
	best := no
	for _, set := range sets {
		best = max(best, q.allOf(set))
	}
	return best
}

func (q *question) allOf(set caddyhttp.MatcherSet) answer {
	worst := yes
	for _, matcher := range set {
		result := perhaps
		switch m := matcher.(type) {
		case *caddyhttp.MatchHost:
			result = q.ask(m, q.host, *m...)
		case *caddyhttp.MatchPath:
			if result = q.ask(m, q.path, *m...); slices.Contains(*m, "*") || slices.Contains(*m, "/*") {
				result = yes
			}
		case *caddyhttp.MatchPathRE:
			// Another text in a wildcard's place might have matched.
			if result = q.ask(m, q.path); result == no && strings.HasSuffix(q.path, wild) && strings.HasPrefix(q.path, literalPrefix(m)) {
				result = perhaps
			}
		case *caddyhttp.MatchNot:
			if len(m.MatcherSets) > 0 {
				result = yes - q.anyOf(m.MatcherSets)
			}
		}
		worst = min(worst, result)
	}
	return worst
}

// ask runs a matcher, unless its subject is unknown or a pattern depends on the request.
func (q *question) ask(m caddyhttp.RequestMatcherWithError, subject string, patterns ...string) answer {
	if subject == "" || slices.ContainsFunc(patterns, func(p string) bool { return strings.Contains(expandAtLoad(p), "{") }) {
		return perhaps
	}
	if matches, _ := m.MatchWithError(q.request); matches { // these matchers have no errors
		return yes
	}
	return no
}

// literalPrefix returns the text with which a regular expression's matches start.
func literalPrefix(m *caddyhttp.MatchPathRE) string {
	compiled, err := regexp.Compile(strings.TrimPrefix(m.Pattern, "^"))
	if err != nil {
		return ""
	}
	prefix, _ := compiled.LiteralPrefix()
	return prefix
}

// expandAtLoad replaces the placeholders that need no request, such as {env.X}.
func expandAtLoad(text string) string {
	if !strings.Contains(text, "{") {
		return text
	}
	return caddy.NewReplacer().ReplaceKnown(text, "")
}

// matchersOf returns those of a route's matchers that have one type.
func matchersOf[M any](sets ...caddyhttp.MatcherSet) (found []M) {
	for _, matcher := range slices.Concat(sets...) {
		if m, is := matcher.(M); is {
			found = append(found, m)
		}
	}
	return found
}

// patterns returns the hosts or paths that a route's matchers list.
func patterns[M caddyhttp.MatchHost | caddyhttp.MatchPath](b *branch) (all []string) {
	for _, m := range matchersOf[*M](b.MatcherSets...) {
		for _, pattern := range []string(*m) {
			all = append(all, expandAtLoad(pattern))
		}
	}
	return all
}

// plainPaths returns the paths that a route matches, if it asks nothing else but a host.
func (b *branch) plainPaths() []string {
	for _, set := range b.MatcherSets {
		paths, hosts := matchersOf[*caddyhttp.MatchPath](set), matchersOf[*caddyhttp.MatchHost](set)
		if len(paths) == 0 || len(paths)+len(hosts) < len(set) {
			return nil
		}
	}
	return patterns[caddyhttp.MatchPath](b)
}

// asksOnlyForHost is also true of a route without matchers.
func (b *branch) asksOnlyForHost() bool {
	all := slices.Concat(b.MatcherSets...)
	return len(matchersOf[*caddyhttp.MatchHost](all)) == len(all)
}

// matcherTexts spells a route's matchers, so that equal ones can be told.
func (b *branch) matcherTexts() (texts []string) {
	for _, matcher := range slices.Concat(b.MatcherSets...) {
		settings, _ := json.Marshal(matcher) // it came from JSON
		texts = append(texts, caddy.GetModuleID(matcher)+string(settings))
	}
	slices.Sort(texts)
	return texts
}
