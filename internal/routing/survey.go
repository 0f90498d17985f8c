package routing

import (
	"cmp"
	"net/url"
	"slices"
	"strings"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp"
)

// wild stands in a made-up path for whatever a wildcard matches.
const wild = "hookwall-wild"

var fillWildcards = strings.NewReplacer("*", wild, "?", "x")

// A survey follows made-up deliveries of one endpoint through the routes.
type survey struct {
	*Endpoint
	host string // empty if it has several
	// isTaken says that the endpoint took one. Otherwise hiddenBy may name what did.
	isTaken  bool
	hiddenBy string
	// delivered are the paths by which one arrived and got to an application.
	delivered                             []string
	deliveredPlainly, deliveredAfterError bool
	// rewrites are those that the deliveries passed, and exits where and how they left.
	rewrites []*step
	exits    []exit
}

// newSurvey also gives the endpoint its entry and the paths that its deliveries have.
func newSurvey(e *Endpoint) *survey {
	s := &survey{Endpoint: e}
	admitted := e.hosts.admitted()
	if len(admitted) == 0 {
		return s
	} else if len(admitted) == 1 {
		s.host = admitted[0]
	}
	if e.Host = admitted[0]; e.Host == unnamedHost && e.hosts.admit(newQuestion("localhost", "")) {
		e.Host = ""
	}
	for _, r := range e.rules {
		e.leaves = append(e.leaves, r.path)
	}
	entries, settled := s.entries(), false
	for i, entry := range entries {
		// The best entry is the first from which a delivery gets to an application.
		// But if the written path gets to one unchecked, a test must show that.
		taken, delivered, isOpen := s.follow(entry)
		isOpen = isOpen && !taken && i == 0 && e.Path != ""
		if !settled && entry != "" && (delivered || isOpen || taken && e.Entry == "") {
			e.Entry, settled = strings.ReplaceAll(entry, wild, "test"), delivered || isOpen
		}
		if delivered {
			s.delivered = append(s.delivered, entry)
		}
	}
	if e.Entry == "" && !e.isConditional {
		e.Entry = e.step.branch.stripped() + "/"
	}
	s.dropSharedExits(entries)
	return s
}

// entries returns the paths by which the endpoint's deliveries may arrive, the
// likeliest first. An empty one stands for any path.
func (s *survey) entries() (all []string) {
	var own []string
	for _, r := range s.rules {
		own = append(own, fillWildcards.Replace(strings.TrimRight(r.text, "/*")))
	}
	// Behind handle_path, the last rule is the one with the prefix.
	if s.Path != "" {
		all = append(all, cmp.Or(own[len(own)-1], "/"))
	}
	for b := range s.step.way {
		all = append(all, b.samples()...)
	}
	for _, other := range s.site.steps {
		if other.kind != rewrites || !s.after[other] && !other.precedes(s.step) {
			continue
		}
		for _, path := range own {
			if strip := strips([]*step{other}, nil); strip != "" {
				all = append(all, other.branch.stripped()+strip+cmp.Or(path, "/"))
			}
		}
		all = append(all, slices.DeleteFunc(other.branch.samples(), func(path string) bool { return !s.guards(&url.URL{Path: path}) })...)
	}
	for _, path := range own {
		all = append(all, cmp.Or(path, "/"), path+"/"+wild)
	}
	if len(s.rules) == 0 && s.step.branch.plainPaths() == nil || len(all) == 0 {
		all = append(all, "")
	}
	return unique(all)
}

func unique(texts []string) (found []string) {
	for _, text := range texts {
		if !slices.Contains(found, text) {
			found = append(found, text)
		}
	}
	return found
}

// samples returns two paths, as they would arrive, for each pattern of a route's path
// matcher: without its final wildcard, and with that filled.
func (b *branch) samples() (paths []string) {
	for _, pattern := range patterns[caddyhttp.MatchPath](b) {
		if strings.HasPrefix(pattern, "/") && !strings.Contains(pattern, "{") {
			prefix := b.stripped()
			paths = append(paths, prefix+fillWildcards.Replace(strings.TrimRight(pattern, "*")), prefix+fillWildcards.Replace(pattern))
		}
	}
	return paths
}

// run walks one path through the routes, with each gate deciding as it would for a real request.
func (s *survey) run(path string, favoured *step, at func(*step, *trip)) {
	w := &walk{host: s.host, favoured: favoured, at: func(step *step, t *trip) {
		if step.gate != nil && !step.gate.explains {
			step.gate.decide(&t.status, &subject{paths: t.paths(), hosts: [2]string{s.host}})
		}
		at(step, t)
	}}
	w.through(s.site, path)
}

func (t *trip) paths() (paths []*url.URL) {
	for path := range strings.SplitSeq(t.trail+t.path, separator) {
		if path != "" {
			paths = addPath(paths, &url.URL{Path: path})
		}
	}
	return paths
}

// follow reports whether the endpoint may take a request for a path, whether that
// may then get to an application, and whether it may get to one that no endpoint has taken it for.
func (s *survey) follow(entry string) (taken, delivered, isOpen bool) {
	s.run(entry, s.step, func(at *step, t *trip) {
		if at.kind == rewrites && !slices.Contains(s.rewrites, at) {
			s.rewrites = append(s.rewrites, at)
		}
		if s.Tracing == nil && t.holder() == nil && at.order < s.step.order && caddy.GetModuleID(at.handler) == "http.handlers.tracing" {
			s.Tracing = at.handler
		}
		switch holder := t.holder(); {
		case holder == nil && t.skipped && at == s.step:
			s.hiddenBy = cmp.Or(s.hiddenBy, "hookwall_skip")
		case holder == nil:
			isOpen = isOpen || at.kind == proxies
		case holder.Directive != s.Directive:
			s.hiddenBy = cmp.Or(s.hiddenBy, "endpoint "+holder.Name)
		default:
			taken, s.isTaken = true, true
			if at.kind == proxies || at.kind == unknown {
				delivered = true
				s.deliveredPlainly = s.deliveredPlainly || !s.meetsAfterError(at)
				s.deliveredAfterError = s.deliveredAfterError || s.meetsAfterError(at) && s.guards(&url.URL{Path: t.path})
				s.noteExit(at, t)
			}
		}
	})
	return taken, delivered, isOpen
}
