package routing

import (
	"cmp"
	"net/http"
	"net/url"
	"slices"

	"github.com/caddyserver/caddy/v2/modules/caddyhttp"

	"github.com/caddyhookwall/caddy-hookwall/internal/guarded"
)

// A status is what the gates so far have made of a request.
type status struct {
	// taken enforces, and leaves the request to no other. An observer does.
	taken, observer *Endpoint
	// deferred would have taken the request, but for one that may rank higher further on.
	deferred claim
	skipped  bool
}

func (s *status) holder() *Endpoint { return cmp.Or(s.taken, s.observer) }

// A subject is the request that a gate decides on, real or made up.
type subject struct {
	// paths are all that it has had: first as it arrived, and last as it goes on.
	paths []*url.URL
	// hosts are its host now, and as it arrived if a handler could have changed that.
	hosts [2]string
	// reading is the request if it is a GET or HEAD without a body, and otherwise nil.
	reading *http.Request
}

// A claim is an endpoint's on a request. The zero value is none.
type claim struct {
	endpoint  *Endpoint
	rule      *rule // nil for an endpoint that takes whatever comes to its directive
	disguised bool
}

// rank orders claims: one that enforces comes first, and then the longest path.
// A disguised spelling outranks both, so that no endpoint's key opens it.
func (c claim) rank() int {
	if c.endpoint == nil {
		return 0
	}
	rank := 1
	if c.rule != nil {
		rank += 1 + c.rule.path.Length()
	}
	if c.disguised {
		rank += 1 << 28
	}
	if !c.endpoint.Observes {
		rank += 1 << 29
	}
	return rank
}

// stronger returns the claim that ranks higher, and of two equal ones the first.
func stronger(a, b claim) claim {
	if b.rank() > a.rank() {
		return b
	}
	return a
}

// decide returns the claim by which a request is taken at this gate, or none.
// It notes in st what it has decided.
func (g *Gate) decide(st *status, s *subject) claim {
	if st.taken != nil {
		return claim{}
	}
	// Of equal claims, that of the directive here goes first, and then that of one which the request has passed.
	best := g.best(g.rules, st, s)
	if standing := g.standing(st, s); standing.endpoint != nil {
		best = stronger(stronger(standing, best), st.deferred)
	} else if !st.skipped {
		best = stronger(st.deferred, best)
	}
	if best.endpoint == nil {
		return best
	}
	if best.endpoint.needsErrors && !best.disguised && g.mayEndInError() {
		st.deferred = best
		return claim{}
	} else if g.kind == unknown { // it may be the application, so the request cannot wait for a rival
		best = stronger(best, g.best(best.endpoint.rivals, st, s))
	} else if !g.isLast() {
		rival := g.best(best.endpoint.rivals, st, s)
		if rival.rank() > best.rank() || rival.rank() == best.rank() && g.liesAhead(rival, best) {
			st.deferred = best
			return claim{}
		}
	}
	if st.deferred = (claim{}); best.endpoint.Observes {
		st.observer = best.endpoint
	} else {
		st.taken = best.endpoint
	}
	return best
}

// isLast reports whether no other gate can follow this one.
func (g *Gate) isLast() bool { return g.kind == proxies || g.kind == answers || g.explains }

// mayEndInError reports whether a request that goes on from here may yet come to the error routes.
func (g *Gate) mayEndInError() bool {
	_, responds := g.steps[0].handler.(*caddyhttp.StaticResponse)
	return !g.steps[0].branch.inErrors && g.kind != proxies && g.kind != unknown && !g.explains && !responds
}

// liesAhead reports whether the request may still come to the directive of a rival, which is then nearer the proxy.
func (g *Gate) liesAhead(rival, best claim) bool {
	at := rival.endpoint.step
	return rival.rule.source != derived && rival.endpoint.Name != best.endpoint.Name && best.endpoint.after[at] && at.order > g.steps[0].order
}

// standing returns the claim of the directive at this gate, by the path as it is here.
func (g *Gate) standing(st *status, s *subject) claim {
	if g.kind != directive {
		return claim{}
	}
	// A named route has a place for each invoke.
	e := g.steps[0].endpoint
	for _, at := range g.steps[1:] {
		if !s.isAt(e.hosts) {
			e = at.endpoint
		}
	}
	c := claim{endpoint: e}
	if e.Path != "" {
		if len(s.paths) == 0 {
			return claim{}
		}
		match := e.rules[0].path.Match(s.paths[len(s.paths)-1])
		if c.rule, c.disguised = e.rules[0], match == guarded.Disguised; match == guarded.Elsewhere {
			return claim{}
		}
	}
	if st.exempts(c) {
		return claim{}
	}
	return c
}

func (s *status) exempts(c claim) bool {
	return s.skipped && !c.disguised || s.observer != nil && c.endpoint.Observes
}

// best returns the strongest claim by a list of rules. Of equal ones the later
// counts, since the lists end with the endpoint nearest the proxy.
func (g *Gate) best(rules []*rule, st *status, s *subject) (best claim) {
	for _, r := range rules {
		for i, path := range s.paths {
			match := r.match(path)
			// A path that one of the endpoint's rules reads plainly disguises nothing.
			if match == guarded.Elsewhere || match == guarded.Disguised && r.endpoint.guards(path) {
				continue
			}
			c := claim{r.endpoint, r, match == guarded.Disguised}
			byOwnPath := i == 0 && r.source == written
			if c.rank() >= best.rank() && !st.exempts(c) && g.serves(r.endpoint, s) &&
				(byOwnPath || c.disguised || s.reading == nil || r.endpoint.Reads(s.reading)) {
				best = c
			}
		}
	}
	return best
}

// serves reports whether the request's host is one of an endpoint's.
func (g *Gate) serves(e *Endpoint, s *subject) bool {
	return e.hosts.scope == nil || len(g.steps) == 1 && g.steps[0].isWithin(e.hosts.scope) || s.isAt(e.hosts)
}

func (s *subject) isAt(h *hosts) bool {
	return h.admit(newQuestion(s.hosts[0], "")) || s.hosts[1] != "" && h.admit(newQuestion(s.hosts[1], ""))
}

// trespass returns the endpoint into whose path a delivery of another would leave, or nil.
// Where the endpoint's own path leads there too, that is the site's choice and not the sender's.
func (g *Gate) trespass(st *status, s *subject) *Endpoint {
	// A path that has not changed was compared with the rivals when the request was taken.
	if len(s.paths) == 1 {
		return nil
	}
	at := slices.IndexFunc(g.rules, func(r *rule) bool {
		return r.endpoint.Name != st.taken.Name && !r.endpoint.Observes && st.taken.yieldsTo(r) && slices.ContainsFunc(s.paths, func(path *url.URL) bool {
			match := r.match(path)
			return match == guarded.Disguised || match == guarded.Guarded && !st.skipped && r.path.Length() > st.taken.reach(path)
		}) && g.serves(r.endpoint, s)
	})
	if at < 0 {
		return nil
	}
	return g.rules[at].endpoint
}
