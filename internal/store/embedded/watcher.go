package embedded

import (
	"sync"

	"github.com/caddyhookwall/caddy-hookwall/internal/store"
)

// A watcher passes on the changes that an upgrade or a repair has made.
type watcher struct {
	mu sync.Mutex
	to store.Watcher
	// unannounced are the queues that have gained jobs before anyone watched.
	unannounced map[store.Queue]bool
}

// set says who is told, and tells of the queues so far.
func (w *watcher) set(to store.Watcher) {
	w.mu.Lock()
	w.to = to
	w.mu.Unlock()
	w.announce(nil)
}

// announce tells of queues that may have jobs to lease.
func (w *watcher) announce(queues []store.Queue) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.unannounced == nil {
		w.unannounced = map[store.Queue]bool{}
	}
	for _, queue := range queues {
		w.unannounced[queue] = true
	}
	if w.to.Ready == nil {
		return
	}
	for queue := range w.unannounced {
		w.to.Ready(queue)
	}
	clear(w.unannounced)
}

func (w *watcher) endpointsChanged() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.to.EndpointChanged != nil {
		w.to.EndpointChanged("")
	}
}
