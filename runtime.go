package hookwall

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/caddyserver/caddy/v2"
	"go.uber.org/zap"

	"github.com/caddyhookwall/caddy-hookwall/internal/activity"
	"github.com/caddyhookwall/caddy-hookwall/internal/endpoints"
	"github.com/caddyhookwall/caddy-hookwall/internal/events"
	"github.com/caddyhookwall/caddy-hookwall/internal/notify"
	"github.com/caddyhookwall/caddy-hookwall/internal/queue"
	"github.com/caddyhookwall/caddy-hookwall/internal/spool"
	"github.com/caddyhookwall/caddy-hookwall/internal/store"
	"github.com/caddyhookwall/caddy-hookwall/internal/store/valkey"
	"github.com/caddyhookwall/caddy-hookwall/pipeline"
)

// runtimes are pooled by store, so that a reload resets nothing.
var runtimes = caddy.NewUsagePool()

// A runtime is a hold on the state that outlives a configuration.
//
// The app holds it from Start to Cleanup, and each request holds it too:
// requests arrive before Start, and are still running after Cleanup.
type runtime struct {
	*pooledState
	// byRequest marks a hold that an exit waits for.
	byRequest bool
}

// pooledState is what all holds on one store share.
type pooledState struct {
	key       string
	store     store.Store
	state     *pipeline.State
	queue     *queue.Queue
	endpoints *endpoints.Registry
	activity  activity.Log
	events    *events.Bus
	watcher   *notify.Watcher
	// current is the latest app to have started, whose loggers the workers use.
	current atomic.Pointer[App]

	// requests counts the holds that are byRequest, and requestHold is the one that they all use.
	requests    atomic.Int64
	requestHold *runtime
	// closing lets an exit flush the store while a last request may be closing it.
	closing sync.Mutex
	closed  bool
}

// holdRuntime must be followed by release, unless it fails.
func holdRuntime(place *storePlace) (*runtime, error) {
	held, _, err := runtimes.LoadOrNew(place.key, func() (caddy.Destructor, error) {
		store, err := place.Open(valkey.Options{OnHealth: place.logHealth, OnRisk: place.logRisk})
		if err != nil {
			return nil, err
		}
		state, err := pipeline.NewState(store)
		if err != nil {
			return nil, errors.Join(err, store.Close())
		}
		state.Bodies = spool.New(place.Directory, logSpoolFailure)
		registry, err := endpoints.NewRegistry(store, time.Now)
		if err != nil {
			state.Close()
			return nil, errors.Join(err, store.Close())
		}
		if shared, is := store.(*valkey.Store); is {
			shared.WatchEndpoints(registry.Changed)
		}
		r := &runtime{pooledState: &pooledState{key: place.key, store: store, state: state, endpoints: registry}}
		r.requestHold = &runtime{r.pooledState, true}
		r.events, r.watcher = events.NewBus(&totals.DroppedEvents), notify.NewWatcher()
		r.queue = queue.New(store, queue.Reports{Attempted: r.reportAttempt, Stranded: r.logStranded, StoreFailed: r.logStoreFailure})
		r.queue.Admit = r.admitAttempt
		atExit.add(r.pooledState)
		return r, nil
	})
	if err != nil {
		return nil, err
	}
	return held.(*runtime), nil
}

// hold is holdRuntime for a request, which goes on without one to be refused.
func (a *App) hold() *runtime {
	running, err := holdRuntime(&a.place)
	if err != nil {
		a.requests.Error("the store cannot be opened", zap.Error(err))
		return nil
	}
	running.requests.Add(1)
	return running.requestHold
}

func (r *runtime) release() {
	if r == nil {
		return
	}
	if r.byRequest {
		// Last, since the last hold closes the store.
		defer r.requests.Add(-1)
	}
	if _, err := runtimes.Delete(r.key); err != nil {
		storeLogger().Error("closing the store failed: its last receipts may be lost", zap.Error(err))
	}
}

// admitAttempt implements queue.Queue.Admit.
func (r *runtime) admitAttempt(ctx context.Context, size int64) (*spool.Body, error) {
	return r.state.AdmitAttempt(ctx, size, r.current.Load().BodyMemory)
}

// Destruct implements caddy.Destructor.
func (r *runtime) Destruct() error {
	r.closing.Lock()
	defer r.closing.Unlock()
	defer atExit.remove(r.pooledState)
	r.closed = true
	r.queue.Close()
	r.endpoints.Close()
	r.events.Close()
	r.state.Close()
	return r.store.Close()
}

// storeLogger is looked up each time, because a runtime outlives any one
// configuration's loggers.
func storeLogger() *zap.Logger { return caddy.Log().Named(moduleName + ".store") }

func (p storePlace) logHealth(failure error) {
	if failure == nil {
		storeLogger().Info("the store works again")
		return
	}
	fix := "free disk space, or move a damaged file away"
	if p.Valkey != nil {
		fix = "check its server, and the way there"
	}
	storeLogger().Error("the store has failed, and new deliveries get 503 until it recovers: "+fix, zap.Error(failure))
}

func logSpoolFailure(err error) {
	storeLogger().Warn("large bodies cannot wait on disk, so they must fit in body_memory: "+
		"make the store's directory writable, or free its disk", zap.Error(err))
}

func (p storePlace) logRisk(risk string) { storeLogger().Warn(risk, zap.String("store", p.Location())) }

var _ caddy.Destructor = (*runtime)(nil)
