package routing

import (
	"net/url"
	"path"
	"slices"
	"strings"

	"github.com/caddyserver/caddy/v2/modules/caddyhttp"

	"github.com/caddyhookwall/caddy-hookwall/internal/guarded"
)

// stray is a segment of a made-up path that is nobody's.
const stray = "hookwall-stray"

// An exit is where deliveries leave for the application, with a path that is not the guarded one.
type exit struct {
	step    *step
	path    string
	byQuery bool
}

func (e exit) isScript() bool { return strings.HasSuffix(strings.ToLower(e.path), ".php") }

var asWildcards = strings.NewReplacer(wild, "*", varying, "*")

// noteExit notes the paths that a delivery has had, and the last one as an exit, unless it is no fixed route of its own.
func (s *survey) noteExit(at *step, t *trip) {
	for _, had := range t.paths() {
		if own, err := guarded.Parse(asWildcards.Replace(had.Path)); err == nil && s.reach(had) < own.Length() {
			s.leaves = append(s.leaves, own)
		}
	}
	switch left := (exit{at, asWildcards.Replace(t.path), t.byQuery}); {
	case t.path == "" || strings.Contains(t.path, varying) || s.guards(&url.URL{Path: t.path}):
	case strings.EqualFold(t.path, "/index.php") || left.isScript() && left.byQuery: // a front controller
	case !slices.Contains(s.exits, left):
		s.exits = append(s.exits, left)
	}
}

// dropSharedExits keeps the exits whose path serves the endpoint alone: no
// request that is not a webhook's is sent to the same application with such a path.
func (s *survey) dropSharedExits(entries []string) {
	if len(s.exits) == 0 {
		return
	}
	for _, stranger := range s.strangers(entries) {
		s.run(stranger, nil, func(at *step, t *trip) {
			isOwn := slices.ContainsFunc(t.paths(), s.guards)
			// To ask for an exit's path directly is the very way around, unless a matcher has let that request by.
			isDirect := t.path == stranger && !slices.Contains(entries, stranger) && !strings.HasSuffix(stranger, stray)
			if t.holder() != nil || !at.isExit() || t.path == "" || isOwn || isDirect {
				return
			}
			s.exits = slices.DeleteFunc(s.exits, func(own exit) bool {
				guard, err := guarded.Parse(own.path)
				return err != nil || leadAlike(own.step, at) && guard.Match(&url.URL{Path: t.path}) == guarded.Guarded
			})
		})
	}
}

// strangers returns paths that are not the endpoint's, and are the likeliest to be rewritten as its own are.
func (s *survey) strangers(entries []string) []string {
	all := []string{"/"}
	for _, entry := range entries {
		// A matcher need not take all that has its path, nor what lies below that.
		if s.isConditional && entry != "" {
			all = append(all, entry, path.Join(entry, stray))
		}
		for parent := entry; len(parent) > 1; {
			parent = path.Dir(parent)
			all = append(all, path.Join(parent, stray))
		}
	}
	// Another rewrite to the same target is one more way to the route, but one to the same script is another use of it.
	toScript := slices.ContainsFunc(s.exits, exit.isScript)
	for _, at := range s.site.steps {
		if at.kind != rewrites || !toScript && !slices.Contains(s.rewrites, at) {
			continue
		}
		for b := range at.way {
			// Samples come in pairs, and whoever writes /hook* means /hook.
			for pair := range slices.Chunk(b.samples(), 2) {
				if !s.guards(&url.URL{Path: pair[0]}) {
					all = append(all, pair...)
				}
			}
			all = append(all, b.regexpSamples()...)
		}
	}
	return unique(all)
}

// regexpSamples returns paths, as they would arrive, that a route's path_regexp may match.
func (b *branch) regexpSamples() (paths []string) {
	for _, m := range matchersOf[*caddyhttp.MatchPathRE](b.MatcherSets...) {
		if prefix := literalPrefix(m); strings.HasPrefix(prefix, "/") && !strings.HasSuffix(m.Pattern, prefix+"$") {
			paths = append(paths, b.stripped()+prefix+wild)
		}
	}
	return paths
}

func leadAlike(a, b *step) bool { return a == b || share(a.upstreams, b.upstreams) }
