package routing

import "slices"

// MayTake reports whether the routes may lead a POST for a host and a path to the directive. An empty host
// is any. It sends no request, so a matcher that asks for more than these two counts as one that may match.
func (d *Directive) MayTake(host, path string) bool {
	return slices.ContainsFunc(d.Endpoints, func(e *Endpoint) (taken bool) {
		s := survey{Endpoint: e, host: host}
		s.run(path, nil, func(_ *step, t *trip) { taken = taken || t.holder() != nil && t.holder().Directive == d })
		return taken && (host == "" || d.Serves(host))
	})
}

// Names reports whether the directive serves a host because a matcher names it, and not as one of all hosts.
func (d *Directive) Names(host string) bool { return d.Serves(host) && !d.Serves(unnamedHost) }
