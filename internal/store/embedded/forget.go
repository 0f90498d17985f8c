package embedded

import (
	"context"
	"slices"
	"time"

	"github.com/caddyhookwall/caddy-hookwall/dedupe"
)

// Forget implements store.Store. Nonces and tokens stay: they stop replays, and
// a deliberate redelivery brings new ones.
func (s *Store) Forget(ctx context.Context, id dedupe.Key) (forgotten int, err error) {
	f := forgetting{id: id, now: s.options.Now()}
	sequences, err := s.findReceipts(ctx, false, func(r *receipt) bool {
		if r.has(noteMark, id, f.now) {
			f.noted = append(f.noted, dedupe.Key(r.body))
		}
		return f.end(r)
	})
	if err == nil && len(f.noted) > 0 {
		// A note is younger than what it is for, which the first reading had passed by then.
		sequences, err = s.findReceipts(ctx, false, f.end)
	}
	if err != nil || len(sequences) == 0 {
		return 0, err
	}
	err = s.write(ctx, func(c *change) error {
		forgotten = 0
		for _, sequence := range sequences {
			if ended, err := c.editReceipt(sequence, f.end); err != nil {
				return err
			} else if ended {
				forgotten++
			}
		}
		return nil
	})
	if err != nil {
		return 0, err
	}
	return forgotten, nil
}

// forgetting is an id that is to be forgotten, with the keys that its notes are for.
type forgetting struct {
	id    dedupe.Key
	noted []dedupe.Key
	now   time.Time
}

// end ends the marks of r that would stop a redelivery, and reports whether it had any.
func (f *forgetting) end(r *receipt) bool {
	id, guard := r.marks[idMark], r.marks[guardMark]
	switch {
	// A guard can outlast its id.
	case (id.key == f.id || slices.Contains(f.noted, id.key)) && id.expires != 0 && (id.live(f.now) || guard.live(f.now)):
		r.end(idMark, guardMark)
	case slices.Contains(f.noted, guard.key) && guard.live(f.now):
		r.end(guardMark)
	default:
		return false
	}
	return true
}

// findReceipts reads them all, since the index knows a per-body receipt only together with its body.
// It holds up no writer, and gives match copies. Whole is as for decode.
func (s *Store) findReceipts(ctx context.Context, whole bool, match func(*receipt) bool) (sequences []uint64, err error) {
	if err := s.write(ctx, func(*change) error { return nil }); err != nil { // which takes the unwritten ones along
		return nil, err
	}
	err = s.readLong(ctx, func(t *tables) error {
		sequences = nil
		return t.scanReceipts(0, whole, func(sequence uint64, r *receipt) bool {
			if match(r) {
				sequences = append(sequences, sequence)
			}
			return true
		})
	})
	return sequences, err
}
