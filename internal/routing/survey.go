package routing

import (
	"cmp"
	"net/url"
	"path"
	"slices"
	"strings"

	"github.com/caddyserver/caddy/v2/modules/caddyhttp"

	"github.com/caddyhookwall/caddy-hookwall/internal/guarded"
)

// wild stands in a made-up path for whatever a wildcard matches.
const wild = "hookwall-wild"

var (
	fillWildcards = strings.NewReplacer("*", wild, "?", "x")
	fillForPeople = strings.NewReplacer(wild, "test")
)

// A survey follows made-up deliveries of one endpoint through the routes.
type survey struct {
	*Endpoint
	tree *tree
	host string // empty if it has several
	// isTaken says that the endpoint took one. Otherwise hiddenBy may name what did.
	isTaken  bool
	hiddenBy string
	// rewrites are those that the deliveries passed, and exits where and how they left.
	rewrites []*step
	exits    []exit
}

type exit struct {
	step *step
	path string
}

// survey also gives the endpoint its entry and the paths that its deliveries have.
func (t *tree) survey(e *Endpoint) *survey {
	s := &survey{Endpoint: e, tree: t}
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
			e.Entry, settled = fillForPeople.Replace(entry), delivered || isOpen
		}
	}
	s.exits = s.unshared(entries)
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
	for _, other := range s.tree.steps {
		if other.kind != rewrites || !s.hosts.overlap(other.hosts) {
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

// samples returns paths, as they would arrive, that a route's path matcher matches.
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
		if step.gate != nil && step.kind != passes {
			step.gate.decide(&t.status, &subject{paths: t.paths(), hosts: [2]string{s.host}})
		}
		at(step, t)
	}}
	w.through(s.tree, path)
}

func (t *trip) paths() (paths []guarded.Spelling) {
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
				s.noteExit(at, t, entry)
			}
		}
	})
	return taken, delivered, isOpen
}

func (s *survey) noteExit(at *step, t *trip, entry string) {
	for _, had := range t.paths() {
		text := strings.NewReplacer(wild, "*", varying, "*").Replace(had.Path)
		if own, err := guarded.Parse(text); err == nil && s.reach(had) < own.Length() {
			s.leaves = append(s.leaves, own)
		}
	}
	switch left := (exit{at, strings.ReplaceAll(t.path, wild, "*")}); {
	case t.path == "" || strings.Contains(t.path, varying) || s.guards(&url.URL{Path: t.path}):
	case strings.EqualFold(strings.TrimSuffix(t.path, "/"), "/index.php"): // a front controller, whoever else uses it
	case len(s.rules) == 0 && strings.HasSuffix(entry, t.path): // a named matcher's own path, which is used as written
	case !slices.Contains(s.exits, left):
		s.exits = append(s.exits, left)
	}
}

// unshared returns the exits whose path serves the endpoint alone: no request
// that is not a webhook's is sent to the same application with such a path.
func (s *survey) unshared(entries []string) []exit {
	exits := s.exits
	if len(exits) == 0 {
		return nil
	}
	strangers := []string{"/"}
	for _, entry := range entries {
		for parent := entry; len(parent) > 1; {
			parent = path.Dir(parent)
			strangers = append(strangers, path.Join(parent, "hookwall-other"))
		}
	}
	for _, rewrite := range s.rewrites {
		for b := range rewrite.way {
			strangers = append(strangers, b.samples()...)
		}
	}
	for _, stranger := range unique(strangers) {
		s.run(stranger, nil, func(at *step, t *trip) {
			// A sample of a matcher that is the endpoint's own path is no stranger's, even if it is skipped.
			if t.holder() != nil || !at.isExit() || t.path == "" || slices.ContainsFunc(t.paths(), func(p guarded.Spelling) bool { return s.guards(p.URL) }) {
				return
			}
			exits = slices.DeleteFunc(exits, func(own exit) bool {
				guard, err := guarded.Parse(own.path)
				return err != nil || t.path != stranger && leadAlike(own.step, at) && guard.Match(&url.URL{Path: t.path}) == guarded.Guarded
			})
		})
	}
	return exits
}

func leadAlike(a, b *step) bool { return a == b || share(a.upstreams, b.upstreams) }

// guardExits guards the paths with which deliveries leave, before every proxy of that application.
func (s *survey) guardExits() {
	for _, left := range s.exits {
		r := s.addRule(left.path, derived)
		for _, at := range s.tree.steps {
			if r != nil && leadAlike(left.step, at) && s.hosts.overlap(at.hosts) {
				s.tree.addGate(at, []*rule{r})
			}
		}
	}
}
