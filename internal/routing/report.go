package routing

import (
	"cmp"
	"net/url"
	"slices"
	"strings"

	"github.com/caddyserver/caddy/v2/modules/caddyhttp"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp/rewrite"

	"github.com/caddyhookwall/caddy-hookwall/internal/guarded"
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
	wrongBlock = "it can never run, since every request for its path is answered before it, or goes to another block: " +
		"move it to the top of the site, or narrow the redir, proxy or block that takes them"
)

// whyIdle returns "" unless the endpoint is sure to take no request.
func (s *survey) whyIdle() string {
	// A trip is marked once its path may have changed in a way that the made-up deliveries did not try.
	reached, isUnsure := false, strings.Contains(s.Path, "[")
	(&walk{anyPath: true, at: func(at *step, t *trip) {
		if at == s.step {
			reached, isUnsure = true, isUnsure || t.marked
		}
		t.marked = t.marked || s.mayLeadHere(at)
	}}).through(s.site, "")
	hiddenBy := s.twin()
	if !s.isTaken {
		hiddenBy = cmp.Or(hiddenBy, s.hiddenBy)
	}
	switch {
	case len(s.hosts.admitted()) == 0:
		return noHost
	case !reached:
		return cutOff
	case hiddenBy != "":
		return hiddenBy + " takes every request that it would check: give each a path or matcher of its own, or remove one"
	case s.isTaken || isUnsure:
		return ""
	}
	return wrongBlock
}

// mayLeadHere reports whether a step may give a request the endpoint's path in a way that no entry tries.
func (s *survey) mayLeadHere(at *step) bool {
	rw, isRewrite := at.handler.(*rewrite.Rewrite)
	switch {
	case !isRewrite:
		return at.kind == unknown
	case rw.StripPathPrefix != "":
		return !strings.Contains(s.step.branch.stripped(), strips([]*step{at}, nil))
	case rw.URI != "" && !strings.Contains(rw.URI, "{"):
		return strings.Contains(strings.ToLower(rw.URI), guarded.LiteralPrefix(s.Path))
	}
	return true
}

// twin names an earlier endpoint of the same block with an equal named matcher, if there is one.
func (s *survey) twin() string {
	if !s.step.hasNamedMatcher() || s.Path != "" {
		return ""
	}
	block := func(at *step) *step { return at.branch.parent.branch.parent }
	for _, at := range s.site.steps {
		if other := at.endpoint; other != nil && at.order < s.step.order && at.hasNamedMatcher() && other.Path == "" && !other.Observes &&
			block(at) == block(s.step) && other.Name != s.Name && slices.Equal(at.branch.matcherTexts(), s.step.branch.matcherTexts()) &&
			!slices.ContainsFunc(s.site.steps, func(between *step) bool {
				return at.order < between.order && between.order < s.step.order && between.kind != guards && between.kind != nests && between.kind != directive
			}) {
			return "endpoint " + other.Name
		}
	}
	return ""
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

// Derived is a path that an endpoint guards because its deliveries leave with it.
type Derived struct{ Name, Path string }

func derivedAmong(directives []*Directive) (all []Derived) {
	for _, d := range directives {
		for _, e := range d.Endpoints {
			for _, r := range e.rules {
				if found := (Derived{d.Name, r.text}); r.source == derived && !slices.Contains(all, found) {
					all = append(all, found)
				}
			}
		}
	}
	return all
}

// Shared names the other sites that lead to an endpoint's application and do not guard its path.
type Shared struct {
	Name  string
	Sites []string
}

// maxNamedSites keeps the report short where hundreds of sites have one upstream.
const maxNamedSites = 10

func sharedAmong(trees []*tree) (all []Shared) {
	for _, home := range trees {
		for _, e := range home.endpoints {
			sites := e.otherSites(trees)
			if at := slices.IndexFunc(all, func(s Shared) bool { return s.Name == e.Name }); at >= 0 {
				all[at].Sites = unique(append(all[at].Sites, sites...))
			} else if len(sites) > 0 {
				all = append(all, Shared{e.Name, sites})
			}
		}
	}
	return all
}

func (e *Endpoint) otherSites(trees []*tree) (sites []string) {
	var path *url.URL
	if len(e.rules) > 0 {
		path = &url.URL{Path: fillWildcards.Replace(e.rules[0].text)}
	}
	for _, t := range trees {
		for _, s := range t.steps {
			if len(sites) < maxNamedSites && share(s.upstreams, e.upstreams) && !s.guards(path) && !slices.Contains(e.site.steps, s) {
				sites = unique(append(sites, t.siteOf(s)))
			}
		}
	}
	return sites
}

// guards reports whether the step's own site has an endpoint for a path, or without one any endpoint.
func (s *step) guards(path *url.URL) bool {
	return s.gate != nil && (path == nil || slices.ContainsFunc(s.gate.rules, func(r *rule) bool { return r.match(path) == guarded.Guarded }))
}

// siteOf names a step's site as a Caddyfile would: by its host, if it has one, and its port.
func (t *tree) siteOf(s *step) string {
	listen := cmp.Or(t.server.Listen...)
	if host := s.branch.hosts.samples[0].host; host != unnamedHost {
		return host + listen[max(0, strings.LastIndex(listen, ":")):]
	}
	return listen
}
