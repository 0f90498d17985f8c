package history

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/caddyhookwall/caddy-hookwall/internal/sender"
	"github.com/caddyhookwall/caddy-hookwall/internal/store"
)

const (
	// maxRecords is how many records make a whole block.
	maxRecords = 4096
	// maxWaiting bounds the records that wait for the store, on the main shelf. Each other has a quarter of it.
	maxWaiting = 16 * maxRecords
	// maxText bounds a cause, in bytes.
	maxText = 1000
	// lossShown is how long Health tells of lost records.
	lossShown = time.Hour
)

// Options are a Log's surroundings.
type Options struct {
	// Instance names this process in its records.
	Instance string
	// Health, if set, gets each change of what Log.Health returns.
	Health func(error)
	// Now is the clock. Default: time.Now.
	Now func() time.Time
}

// A Log is the history of one store. It is safe for concurrent use.
//
// Invariants:
//   - A record is in waiting or counts, then in sending, then in a block. It is in two of these for a moment, but never in none.
//   - A slice of waiting or sending is only appended to or replaced, so a copy of it can be read without mu.
//   - mu is never held during I/O. Only the holder of writing changes sending.
type Log struct {
	options Options
	// memory takes the place of stored while the history is off.
	stored, memory *index
	// limits is nil until Use, and nothing is removed.
	limits atomic.Pointer[Limits]
	uses   uses

	due     chan struct{} // signals that a whole block is waiting
	stop    context.CancelFunc
	workers sync.WaitGroup
	// writing is held while a batch is sent.
	writing sync.Mutex
	// reported is what options.Health last got. It belongs to keepWriting.
	reported error

	mu      sync.Mutex
	last    time.Time
	floods  floods
	waiting shelves
	counts  counts
	sending *batch
	// failure is why writes fail, and untidy why the upkeep does. loss is why records were last lost, at lostAt.
	failure, untidy, loss error
	lostAt                time.Time
}

// shelves are records by where they go.
type shelves [store.UseShelf][]Record

// Open returns the history that a store keeps, and writes to it in the background until Close.
func Open(s store.History, options Options) *Log {
	l := newLog(s, options)
	ctx, stop := context.WithCancel(context.Background())
	l.stop = stop
	l.workers.Go(func() { l.keepWriting(ctx) })
	l.workers.Go(func() { l.keepTidy(ctx) })
	return l
}

func newLog(s store.History, options Options) *Log {
	if options.Now == nil {
		options.Now = time.Now
	}
	l := &Log{options: options, due: make(chan struct{}, 1), counts: counts{}, floods: floods{ahead: map[stream]time.Time{}}}
	l.uses.latest, l.uses.unsaved = map[string][]lastUse{}, map[use]time.Time{}
	damaged := func(id store.BlockID) {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.lose(fmt.Errorf("a damaged block of the history, begun at %s, was removed with its records: check the store's disk or server",
			time.UnixMicro(id.First).UTC().Format(time.RFC3339)))
	}
	l.stored, l.memory = newIndex(s, damaged), newIndex(InMemory(), damaged)
	return l
}

// Use puts limits in force. The zero Limits are none.
func (l *Log) Use(limits Limits) {
	if limits == (Limits{}) {
		l.limits.Store(nil)
	} else {
		l.limits.Store(&limits)
	}
}

// Off reports whether records are only kept in this instance's memory, for a day at most.
func (l *Log) Off() bool {
	limits := l.limits.Load()
	return limits != nil && limits.Off
}

// index returns where the records are.
func (l *Log) index() *index {
	if l.Off() {
		return l.memory
	}
	return l.stored
}

// horizon returns the time before which records have expired.
func (l *Log) horizon() time.Time {
	switch limits := l.limits.Load(); {
	case limits == nil:
		return time.Time{}
	case limits.Off:
		return l.options.Now().Add(-whileOff.Age)
	default:
		return l.options.Now().Add(-limits.Age)
	}
}

// Add takes a record, and gives it its time and instance. It waits for no store.
func (l *Log) Add(r Record) {
	// These may be parts of a large body, which they must not keep in memory.
	r.ID, r.Event, r.Cause = strings.Clone(sender.HeaderSafe(r.ID)), strings.Clone(sender.HeaderSafe(r.Event)), detach(r.Cause)
	r.Instance, r.At = l.options.Instance, l.options.Now().UTC()
	l.mu.Lock()
	defer l.mu.Unlock()
	// A page ends at a time, so no two records have the same one. A clock that was set back is followed.
	if behind := l.last.Sub(r.At); behind >= 0 && behind < time.Second {
		r.At = l.last.Add(1)
	}
	l.last = r.At
	shelf, room := store.MainShelf, maxWaiting
	if r.Unverified {
		shelf, room = l.floods.shelfFor(&r), maxWaiting/4
	}
	switch full := len(l.waiting[shelf]) >= room; {
	case shelf == store.CountShelf || full && r.Unverified:
		l.counts.add(r.Kind, &r)
	case full:
		l.lose(errOverflow)
	default:
		if shelf == store.FloodShelf {
			l.counts.add(listedCount, &r)
		}
		l.waiting[shelf] = append(l.waiting[shelf], r)
		if len(l.waiting[shelf]) == maxRecords {
			select {
			case l.due <- struct{}{}:
			default:
			}
		}
	}
}

var errOverflow = errors.New("the history lacks some records, which came while its store could not take them")

// detach returns a bounded copy of a text.
func detach(text string) string {
	if len(text) > maxText {
		return strings.ToValidUTF8(text[:maxText], "") + "…"
	}
	return strings.Clone(text)
}

// lose notes that records are lost. The caller has locked mu.
func (l *Log) lose(why error) { l.loss, l.lostAt = why, l.options.Now() }

// Health returns why records cannot be stored, or else why some were lost in the last hour, or nil.
func (l *Log) Health() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.options.Now().Sub(l.lostAt) >= lossShown {
		l.loss = nil
	}
	return cmp.Or(l.failure, l.untidy, l.loss)
}

// unstored yields the records that are not known to be in the store, as they are at the call, each with its shelf.
func (l *Log) unstored() iter.Seq2[store.Shelf, *Record] {
	l.mu.Lock()
	defer l.mu.Unlock()
	all := []shelves{l.waiting}
	all[0][store.CountShelf] = l.counts.records()
	if l.sending != nil {
		all = append(all, l.sending.records)
	}
	return func(yield func(store.Shelf, *Record) bool) {
		for _, lists := range all {
			for shelf, list := range lists {
				for i := range list {
					if !yield(store.Shelf(shelf), &list[i]) {
						return
					}
				}
			}
		}
	}
}
