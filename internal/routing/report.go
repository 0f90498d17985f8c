package routing

import (
	"cmp"
	"net/url"
	"slices"
	"strings"

	"github.com/caddyserver/caddy/v2/modules/caddyhttp"
)

// Idle is a directive that would never take a request.
type Idle struct {
	Directive *Directive
	// Reason says why, with the fix.
	Reason string

	server *caddyhttp.Server
	hosts  *hosts
}

const (
	notInRoutes = "it can never run, since no route of the server leads to it: invoke its named route, or move it into the site"
	noHost      = "it can never run, since no host passes all the host matchers around it: correct them"
	cutOff      = "it can never run, since a handler before it answers every request, or another block takes them all: " +
		"move it above the proxy, or to the top of the site"
	wrongBlock = "it can never run, since no request for its path gets to its block: move it to the top of the site"
)

// whyIdle returns "" unless the endpoint is sure to take no request.
func (s *survey) whyIdle() string {
	// changed says that the way there holds a handler that may change the path
	// in a way that the made-up deliveries did not try.
	reached, changed := false, false
	known := s.step.branch.stripped()
	(&walk{anyPath: true, at: func(at *step, t *trip) {
		if at == s.step {
			reached, changed = true, changed || t.passed
		}
		strip := strips([]*step{at}, nil)
		t.passed = t.passed || at.kind == unknown || at.kind == rewrites && (strip == "" || !strings.Contains(known, strip))
	}}).through(s.tree, "")
	switch {
	case !reached:
		return cutOff
	case len(s.hosts.admitted()) == 0:
		return noHost
	case s.isTaken:
		return ""
	case s.hiddenBy != "":
		return s.hiddenBy + " takes every request that it would check: give each a path or matcher of its own, or remove one"
	case changed || strings.Contains(s.Path, "["):
		return ""
	}
	return wrongBlock
}

// idleAmong leaves out a directive whose work another of its name and path does,
// as when a snippet is imported twice. One that no host reaches may work on another listener.
func idleAmong(directives []*Directive, reasons map[*Directive]Idle) (all []Idle) {
	for _, d := range directives {
		idle := cmp.Or(reasons[d], Idle{Directive: d, Reason: notInRoutes})
		standsIn := func(other *Directive) bool {
			return other.Name == d.Name && other.Path == d.Path && slices.ContainsFunc(other.Endpoints, func(e *Endpoint) bool {
				return idle.server == nil || idle.Reason == noHost || e.Server == idle.server && e.hosts.overlap(idle.hosts)
			})
		}
		if len(d.Endpoints) == 0 && !slices.ContainsFunc(directives, standsIn) {
			all = append(all, idle)
		}
	}
	return all
}

// Shared names the other sites that lead to an endpoint's application and do not guard its path.
type Shared struct {
	Name  string
	Sites []string
}

func sharedAmong(trees []*tree) (all []Shared) {
	for _, home := range trees {
		for _, e := range home.endpoints {
			var sites []string
			for _, t := range trees {
				for _, s := range t.steps {
					if share(s.upstreams, e.upstreams) && (t != home || !e.hosts.overlap(s.hosts)) && !s.guardsAs(e) {
						sites = append(sites, t.siteOf(s))
					}
				}
			}
			if at := slices.IndexFunc(all, func(s Shared) bool { return s.Name == e.Name }); at >= 0 {
				all[at].Sites = unique(append(all[at].Sites, sites...))
			} else if len(sites) > 0 {
				all = append(all, Shared{e.Name, unique(sites)})
			}
		}
	}
	return all
}

// guardsAs reports whether the step's own site has an endpoint for the same path.
func (s *step) guardsAs(e *Endpoint) bool {
	if s.gate == nil || len(e.rules) == 0 {
		return s.gate != nil
	}
	path := &url.URL{Path: fillWildcards.Replace(e.rules[0].text)}
	return slices.ContainsFunc(s.gate.rules, func(r *rule) bool { return r.endpoint.guards(path) })
}

// siteOf names a step's site as a Caddyfile would: by its host, if it has one, and its port.
func (t *tree) siteOf(s *step) string {
	listen := cmp.Or(t.server.Listen...)
	if host := s.hosts.samples[0].host; host != unnamedHost {
		return host + listen[max(0, strings.LastIndex(listen, ":")):]
	}
	return listen
}
