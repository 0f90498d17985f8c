// Package limiter keeps the counts behind package pipeline's limits: deliveries
// and refusals a minute ([Counter]), and the bytes of the bodies being worked on
// ([Memory]). Plugins have no need of it.
//
// Every call takes its limit, and the time where that matters, so the counts
// outlive the configuration that set the limits. All of it is safe for concurrent use.
package limiter
