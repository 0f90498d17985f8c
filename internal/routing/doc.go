// Package routing guards a route rather than a line of the configuration.
//
// [Guard] reads the routes of Caddy's servers once they are loaded. It finds the
// handlers that lead to each endpoint's application, and puts a [Gate] before
// them, after each rewrite on the way, and at the directive itself. A gate
// compares the paths that a request has had with the endpoints' paths, and hands
// it to the endpoint that ranks first.
//
// To learn what the routes do, made-up requests are walked through them at load,
// with no handler run. A matcher that a host and a path cannot settle is followed
// both ways, so a walk finds every way that a real request could take, and perhaps more.
package routing
