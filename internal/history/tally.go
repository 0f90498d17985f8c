package history

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"slices"
	"time"
	"unique"

	"github.com/caddyhookwall/caddy-hookwall/internal/message"
	"github.com/caddyhookwall/caddy-hookwall/internal/store"
)

// talliedFor is how far back Tallies looks.
const talliedFor = 24 * time.Hour

// A Tally counts the requests of one minute that ended alike, those that are not listed too.
type Tally struct {
	TallyKey
	Count int64
}

// A TallyKey is what the requests of a Tally have in common.
type TallyKey struct {
	// Minute is counted from 1970.
	Minute int64
	// Directive is the endpoint's name, unless that is managed. Only those with a Code have an Endpoint.
	Directive, Endpoint string
	Outcome             message.Result
	Code                string
}

type tallier map[TallyKey]int64

func (t tallier) add(r *Record) {
	if r.Kind != Request && r.Kind != listedCount {
		return
	}
	key := TallyKey{Minute: r.At.Unix() / 60, Directive: cmp.Or(r.Directive, r.Endpoint), Outcome: r.Outcome, Code: r.Code}
	if r.Code != "" {
		key.Endpoint = r.Endpoint
	}
	t[key] += max(1, r.Unlisted)
}

func (t tallier) tallies() []Tally {
	tallies := make([]Tally, 0, len(t))
	for key, count := range t {
		// A text that was read from a block would keep its whole column in memory.
		key.Directive, key.Endpoint = unique.Make(key.Directive).Value(), unique.Make(key.Endpoint).Value()
		tallies = append(tallies, Tally{key, count})
	}
	return tallies
}

// Tallies yields the tallies of the last day, in no order. Several may have the same key. It reads each block only once.
// Its only error is ErrUnread.
func (l *Log) Tallies(ctx context.Context) (iter.Seq[Tally], error) {
	since := l.options.Now().Add(-talliedFor)
	if horizon := l.horizon(); horizon.After(since) {
		since = horizon
	}
	var lists [][]Tally
	x := l.index()
	// The first pass does the slow part, so that the second holds up no write.
	collect := func(blocks []*block) error {
		lists = nil
		for _, b := range slices.Backward(blocks) {
			if b.Shelf != store.UseShelf && b.Shelf != store.FloodShelf && b.Newest >= nanos(since) {
				tallies, err := talliesOf(ctx, x, b)
				if err != nil {
					return err
				}
				lists = append(lists, tallies)
			}
		}
		return nil
	}
	err := x.with(ctx, collect)
	unstored := l.unstored()
	if err == nil {
		// While no batch is on its way, each record is either stored or unstored.
		l.writing.Lock()
		unstored, err = l.unstored(), x.with(ctx, collect)
		l.writing.Unlock()
	}
	if err != nil {
		lists, err = nil, fmt.Errorf("%w: %w", ErrUnread, err)
	}
	latest := tallier{}
	for shelf, r := range unstored {
		if shelf != store.FloodShelf {
			latest.add(r)
		}
	}
	return func(yield func(Tally) bool) {
		for _, list := range append(lists, latest.tallies()) {
			for _, tally := range list {
				if tally.Minute >= since.Unix()/60 && !yield(tally) {
					return
				}
			}
		}
	}, err
}

func talliesOf(ctx context.Context, x *index, b *block) ([]Tally, error) {
	if known := b.tallies.Load(); known != nil {
		return *known, nil
	}
	t := tallier{}
	sound, err := x.read(ctx, b, func(r *reader) {
		records := r.fields(r.allRows(), atColumn)
		for i := range records {
			t.add(&records[i])
		}
	})
	if !sound {
		return nil, err
	}
	tallies := t.tallies()
	b.tallies.Store(&tallies)
	return tallies, nil
}
