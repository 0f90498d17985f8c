package hookwall

import (
	"context"
	"maps"
	"slices"
	"sync"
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

	mu   sync.Mutex
	open map[*pooledState]bool
	// grace is the grace_period of the last configuration with Hookwall, or zero for none.
	grace time.Duration
}

var atExit = exit{open: map[*pooledState]bool{}}

func (e *exit) add(s *pooledState) {
	e.register.Do(func() { caddy.OnExit(e.finish) })
	e.mu.Lock()
	defer e.mu.Unlock()
	e.open[s] = true
}

func (e *exit) remove(s *pooledState) {
	e.mu.Lock()
	defer e.mu.Unlock()
	delete(e.open, s)
}

func (e *exit) states() []*pooledState {
	e.mu.Lock()
	defer e.mu.Unlock()
	return slices.Collect(maps.Keys(e.open))
}

// follow has the exit wait in a started configuration's HTTP app, once its servers
// have shut down. Its grace period is still running then, and no module is cleaned up.
func (e *exit) follow(ctx caddy.Context) {
	found, _ := ctx.AppIfConfigured("http")
	app, configured := found.(*caddyhttp.App)
	if !configured {
		return
	}
	for _, server := range app.Servers {
		server.RegisterOnStop(func(grace context.Context) error {
			if caddy.Exiting() {
				e.awaitRequests(grace)
			}
			return nil
		})
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	e.grace = time.Duration(app.GracePeriod)
}

// awaitRequests waits at its first call alone, so that an exit has one grace period.
func (e *exit) awaitRequests(grace context.Context) {
	e.waited.Do(func() {
		began := time.Now()
		for _, s := range e.states() {
			if running := s.requests.Load(); running > 0 {
				storeLogger().Info("waiting for running deliveries before stopping", zap.Int64("requests", running))
			}
			// The time is bounded here too, since FastCGI takes no notice of backend_timeout.
			for s.requests.Load() > 0 && grace.Err() == nil && time.Since(began) < s.state.LongestTimeout()+settleTime {
				time.Sleep(exitPoll)
			}
			if left := s.requests.Load(); left > 0 {
				storeLogger().Warn("stopping with deliveries still running, which their senders' retries may repeat: "+
					"give grace_period more time than backend_timeout", zap.Int64("requests", left))
			}
		}
	})
}

// finish runs after every app has been cleaned up. It waits if no configuration
// did, and flushes the stores that requests still keep from closing.
func (e *exit) finish(ctx context.Context) {
	e.mu.Lock()
	grace := e.grace
	e.mu.Unlock()
	if grace > 0 {
		var cancel func()
		ctx, cancel = context.WithTimeout(ctx, grace)
		defer cancel()
	}
	e.awaitRequests(ctx)
	for _, s := range e.states() {
		if err := s.flush(); err != nil {
			storeLogger().Error("flushing the store failed: its last receipts may be lost", zap.Error(err))
		}
	}
}

func (s *pooledState) flush() error {
	s.closing.Lock()
	defer s.closing.Unlock()
	if s.closed {
		return nil
	}
	s.queue.Close()
	return s.store.Flush()
}
