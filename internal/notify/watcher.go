package notify

import (
	"cmp"
	"context"
	"crypto/rand"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/caddyhookwall/caddy-hookwall/internal/observe"
)

const (
	checkEvery = 30 * time.Second
	// nudgeGap keeps a run of dead letters from costing a survey each.
	nudgeGap = 5 * time.Second
	// postsPerCheck bounds the flood when many endpoints fail together. The rest wait their turn.
	postsPerCheck = 10
	maxTries      = 5
)

// A Watcher remembers which incidents it has reported. It outlives
// configurations, so that a reload repeats no notification.
type Watcher struct {
	nudged chan struct{}

	mu        sync.Mutex // held for a whole check, since two configurations overlap
	incidents map[key]*incident
}

type incident struct {
	key
	notification
	// id is the same in every try, so that a receiver can tell a repeat.
	id    string
	due   time.Time
	tries int
	sent  bool
}

// A Watch is one configuration's use of a Watcher.
type Watch struct {
	To *Receiver
	// Host names this machine in the notifications.
	Host   string
	Survey func(context.Context) *observe.Survey
	// Failed gets each post that failed. The error never holds a part of the URL.
	Failed func(kind, endpoint string, last bool, err error)
}

// NewWatcher returns a watcher that knows of no incident.
func NewWatcher() *Watcher {
	return &Watcher{nudged: make(chan struct{}, 1), incidents: map[key]*incident{}}
}

// Nudge asks for a check ahead of time. It never blocks.
func (w *Watcher) Nudge() {
	select {
	case w.nudged <- struct{}{}:
	default:
	}
}

// Run watches until ctx ends. The surveys' Now is its clock for all but the pauses.
func (w *Watcher) Run(ctx context.Context, watch Watch) {
	w.retryFailed()
	ticker := time.NewTicker(checkEvery)
	defer ticker.Stop()
	for ctx.Err() == nil {
		w.check(ctx, watch)
		select {
		case <-ctx.Done():
		case <-ticker.C:
		case <-w.nudged:
			w.check(ctx, watch)
			select {
			case <-ctx.Done():
			case <-time.After(nudgeGap):
			}
		}
	}
}

// retryFailed gives failed notifications their tries back, since the URL may have been fixed.
func (w *Watcher) retryFailed() {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, i := range w.incidents {
		if i.tries > 0 {
			i.tries, i.due = 0, time.Time{}
		}
	}
}

// check takes a survey and posts the notifications that are due. It stops at the first post that fails.
func (w *Watcher) check(ctx context.Context, watch Watch) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if ctx.Err() != nil {
		return
	}
	survey := watch.Survey(ctx)
	if ctx.Err() != nil {
		return
	}
	w.update(survey)
	due := slices.DeleteFunc(slices.Collect(maps.Values(w.incidents)), func(i *incident) bool {
		return i.sent || i.tries == maxTries || i.due.After(survey.Now)
	})
	slices.SortFunc(due, func(a, b *incident) int {
		return cmp.Or(a.due.Compare(b.due), cmp.Compare(a.endpoint, b.endpoint), cmp.Compare(a.kind, b.kind))
	})
	for _, i := range due[:min(len(due), postsPerCheck)] {
		n := i.notification
		n.Type, n.Timestamp, n.Data.Host = i.kind, survey.Now.UTC().Truncate(time.Second), watch.Host
		n.Text = "Hookwall on " + cmp.Or(watch.Host, "an unnamed host") + ": " + n.Text
		// A post that a reload cut short might arrive and yet be repeated.
		err := watch.To.post(context.WithoutCancel(ctx), i.id, n, survey.Now)
		i.sent = err == nil
		if !i.sent {
			i.due = survey.Now.Add(checkEvery << i.tries)
			i.tries++
			watch.Failed(i.kind, i.endpoint, i.tries == maxTries, err)
		}
		if !i.sent || ctx.Err() != nil {
			return
		}
	}
}

// update opens the incidents that a survey shows, and closes those that are over.
func (w *Watcher) update(survey *observe.Survey) {
	found := findIncidents(survey, func(k key) bool { return w.incidents[k] != nil && w.incidents[k].sent })
	maps.DeleteFunc(w.incidents, func(k key, _ *incident) bool {
		_, lasts := found[k]
		return !lasts && covers(survey, k.kind)
	})
	for k, n := range found {
		if w.incidents[k] == nil {
			w.incidents[k] = &incident{key: k, id: "msg_" + rand.Text(), due: survey.Now}
			if k.kind == backlog {
				// Deliveries that were just replayed, or waited for a restart, are old but about to go.
				w.incidents[k].due = survey.Now.Add(checkEvery)
			}
		}
		w.incidents[k].notification = n
	}
}
