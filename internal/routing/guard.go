package routing

import (
	"maps"
	"slices"

	"github.com/caddyserver/caddy/v2/modules/caddyhttp"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp/requestbody"
)

// A Report is what Guard has found beside the routes that it guards.
type Report struct {
	// Idle are the directives that would never take a request.
	Idle []Idle
	// Shared are the endpoints whose application another site leads to as well.
	Shared []Shared
}

// Guard puts gates into the routes of servers, which must be loaded and not yet serving.
func Guard(servers map[string]*caddyhttp.Server, directives []*Directive) (report Report, err error) {
	var trees []*tree
	reasons := map[*Directive]Idle{}
	for _, name := range slices.Sorted(maps.Keys(servers)) {
		t := newTree(servers[name], directives)
		if trees = append(trees, t); len(t.endpoints) == 0 {
			continue
		}
		for _, idle := range t.placeGates() {
			reasons[idle.Directive] = idle
		}
		if err := t.weave(); err != nil {
			return report, err
		}
	}
	return Report{Idle: idleAmong(directives, reasons), Shared: sharedAmong(trees)}, nil
}

// placeGates returns the endpoints that take no request.
func (t *tree) placeGates() (idle []Idle) {
	for _, e := range t.endpoints {
		e.Server, e.hosts = t.server, e.step.hosts
		e.findRules()
		t.findAfter(e)
		e.gate = t.addGate(e.step, e.rules)
	}
	for _, e := range t.endpoints {
		t.placeGatesOf(e)
	}
	t.findRivals()

	// The derived paths come last, so that those of one endpoint do not depend on another's.
	surveys := make([]*survey, len(t.endpoints))
	for i, e := range t.endpoints {
		surveys[i] = t.survey(e)
	}
	for _, s := range surveys {
		if reason := s.whyIdle(); reason != "" {
			idle = append(idle, Idle{Directive: s.Directive, Reason: reason, hosts: s.hosts, server: t.server})
			continue
		}
		s.Endpoints = append(s.Endpoints, s.Endpoint)
		s.guardExits()
	}
	t.findRivals()
	return idle
}

// findAfter notes the steps that follow an endpoint, and the upstreams among them, which are its application.
func (t *tree) findAfter(e *Endpoint) {
	e.after = map[*step]bool{}
	w := &walk{anyPath: true}
	w.at = func(s *step, on *trip) {
		if on.passed {
			e.after[s] = true
		} else if on.passed = s == e.step; on.passed {
			for _, routes := range s.own {
				w.list(routes, *on)
			}
		}
	}
	w.list(t.routes, trip{})
	// Any handler can fail, so the error routes follow all the others.
	w.list(t.errors, trip{passed: !e.step.branch.inErrors && len(e.after) > 0})
	for _, s := range t.steps {
		if !e.after[s] {
			continue
		} else if !e.hosts.overlap(s.hosts) {
			delete(e.after, s)
		} else {
			e.upstreams = append(e.upstreams, s.upstreams...)
		}
	}
}

// placeGatesOf gives an endpoint's paths to each gate that should have them.
func (t *tree) placeGatesOf(e *Endpoint) {
	// A request is taken as early as it can be, so that later matchers can go by
	// its placeholders. That is not before a hookwall_skip could exempt it, nor
	// while an error could lead it to a proxy, since a taken one gets no error routes.
	earliest, fallsBack := 0, false
	for s := range e.after {
		isFallback := s.kind == proxies && s.branch.inErrors && !e.step.branch.inErrors
		if fallsBack = fallsBack || isFallback; isFallback || s.kind == skips {
			earliest = max(earliest, s.order)
		}
	}
	for _, s := range t.steps {
		// An error page is no application, and a request that failed elsewhere should get it.
		onErrorPage := s.branch.inErrors && !e.step.branch.inErrors && s.kind != proxies && s.kind != unknown
		limit, isLimit := s.handler.(*requestbody.RequestBody)
		switch {
		case e.after[s] && onErrorPage:
		case e.after[s] && s.kind == answers && fallsBack:
			t.addGate(s, nil)
		case e.after[s] && s.isExit(),
			len(e.rules) > 0 && share(s.upstreams, e.upstreams) && e.hosts.overlap(s.hosts):
			t.addGate(s, e.rules)
		case e.after[s] && (s.kind == rewrites || s.kind == guards && !s.followsGuard()) && s.order > earliest && len(e.rules) > 0:
			t.addGate(s, e.rules)
		case isLimit && limit.MaxSize > 0 && s.order < e.step.order && len(e.rules) > 0 && e.hosts.overlap(s.hosts):
			t.addGate(s, e.rules).kind = answers
		}
	}
}

// followsGuard is true of all but the first of a block's guards, which has the gate for all of them.
func (s *step) followsGuard() bool {
	at := s.slot.index
	return at > 0 && s.branch.steps[at-1].kind == guards
}

func (t *tree) addGate(s *step, rules []*rule) *Gate {
	g := s.gate
	if g == nil {
		g = &Gate{kind: s.kind, steps: t.places[s.slot]}
		for _, place := range g.steps {
			place.gate = g
		}
	}
	for _, r := range rules {
		if r.source == derived {
			g.rules = slices.Insert(g.rules, 0, r)
		} else {
			g.rules = append(g.rules, r)
		}
	}
	return g
}

// findRivals gives each endpoint the other rules of the gates by which its deliveries may leave.
func (t *tree) findRivals() {
	for _, e := range t.endpoints {
		e.rivals = nil
		listed, rewritten := map[*rule]bool{}, false
		for _, s := range t.steps {
			if !e.after[s] {
				continue
			}
			rewritten = rewritten || s.mayRewrite()
			e.mayBeRefused = e.mayBeRefused || s.kind == authenticates
			if s.gate == nil || !s.isExit() {
				continue
			}
			for _, r := range s.gate.rules {
				if r.endpoint != e && !listed[r] {
					listed[r], e.rivals = true, append(e.rivals, r)
				}
			}
		}
		e.mayBeRefused = e.mayBeRefused || len(e.rivals) > 0 && (rewritten || e.step.branch.stripped() != "")
	}
}
