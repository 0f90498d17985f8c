package gateway

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp"
	"go.uber.org/zap"
)

const (
	// settleTime is what a delivery may take beside its backend_timeout, for its checks and its receipt.
	settleTime = 5 * time.Second
	exitPoll   = 10 * time.Millisecond
)

// An exit lets running deliveries end, and stores their receipts.
//
// Caddy waits for connections, but a delivery over HTTP/2 outlives the
// connection of a sender that hung up. It may also outlive its configuration,
// and with that every Hookwall app, so the exit belongs to the process.
type exit struct {
	register sync.Once
	waited   sync.Once

	// open has each open runtime as a key.
	open sync.Map
	// grace is the grace_period of the last configuration with Hookwall, or zero for none.
	grace atomic.Int64
}

var atExit exit

func (e *exit) add(s *runtime) {
	e.register.Do(func() { caddy.OnExit(e.finish) })
	e.open.Store(s, nil)
}

// AwaitRequestsAtExit has an exit wait in a started configuration's HTTP app, once its servers
// have shut down. Its grace period is still running then, and no module is cleaned up.
func AwaitRequestsAtExit(ctx caddy.Context) {
	found, _ := ctx.AppIfConfigured("http")
	app, configured := found.(*caddyhttp.App)
	if !configured {
		return
	}
	for _, server := range app.Servers {
		server.RegisterOnStop(func(grace context.Context) error {
			if caddy.Exiting() {
				atExit.awaitRequests(grace)
			}
			return nil
		})
	}
	atExit.grace.Store(int64(app.GracePeriod))
}

// awaitRequests waits at its first call alone, so that an exit has one grace period.
func (e *exit) awaitRequests(grace context.Context) {
	e.waited.Do(func() {
		began := time.Now()
		for key := range e.open.Range {
			s := key.(*runtime)
			if running := s.requests.count.Load(); running > 0 {
				storeLogger().Info("waiting for running deliveries before stopping", zap.Int64("requests", running))
			}
			// The time is bounded here too, since FastCGI takes no notice of backend_timeout.
			for s.requests.count.Load() > 0 && grace.Err() == nil && time.Since(began) < time.Duration(s.requests.longest.Load())+settleTime {
				time.Sleep(exitPoll)
			}
			if left := s.requests.count.Load(); left > 0 {
				storeLogger().Warn("stopping with deliveries still running, which their senders' retries may repeat: "+
					"give grace_period more time than backend_timeout", zap.Int64("requests", left))
			}
		}
	})
}

// finish runs after every app has been cleaned up. It waits if no configuration
// did, and flushes the stores that requests still keep from closing.
func (e *exit) finish(ctx context.Context) {
	if grace := time.Duration(e.grace.Load()); grace > 0 {
		var cancel func()
		ctx, cancel = context.WithTimeout(ctx, grace)
		defer cancel()
	}
	e.awaitRequests(ctx)
	for key := range e.open.Range {
		if err := key.(*runtime).flush(); err != nil {
			storeLogger().Error("flushing the store failed: its last receipts may be lost", zap.Error(err))
		}
	}
}

// runningRequests counts the requests that an exit waits for.
type runningRequests struct {
	count atomic.Int64
	// longest is the most time that any request has had for its application.
	longest atomic.Int64
}

func (r *runningRequests) allow(timeout time.Duration) {
	for longest := r.longest.Load(); int64(timeout) > longest; longest = r.longest.Load() {
		r.longest.CompareAndSwap(longest, int64(timeout))
	}
}
