package embedded

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"time"

	"github.com/caddyhookwall/caddy-hookwall/dedupe"
	"github.com/caddyhookwall/caddy-hookwall/internal/message"
	"github.com/caddyhookwall/caddy-hookwall/internal/store"
)

// Exists reports whether dir may hold a store.
func Exists(dir string) bool {
	_, err := os.Stat(FileIn(dir))
	return !errors.Is(err, fs.ErrNotExist)
}

// Receipts shows visit each live receipt, oldest first, with the time that its marks have left.
// It leaves out the marks that a pending job holds, which MarksOf gives.
func (s *Store) Receipts(ctx context.Context, visit func(dedupe.Delivery, *message.Reply) error) error {
	if err := s.Flush(); err != nil {
		return err
	}
	return s.readLong(ctx, func(t *tables) error {
		for _, raw := range t.receipts.walk(nil, nil) {
			var r receipt
			err := r.decode(raw, true)
			if d := r.remaining(s.options.Now()); err == nil && max(d.ID.TTL, d.Guard.TTL, d.Nonce.TTL, d.Token.TTL, d.Note.TTL) > 0 {
				err = visit(d, r.reply)
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
}

// remaining leaves out the marks that are held.
func (r *receipt) remaining(now time.Time) dedupe.Delivery {
	d := dedupe.Delivery{PerBody: r.perBody, Facts: r.facts}
	if r.marks[noteMark].expires != 0 {
		d.Note.For = dedupe.Key(r.body)
	} else {
		copy(d.Body[:], r.body[:])
	}
	for i, mark := range [...]*dedupe.Mark{
		idMark: &d.ID, guardMark: &d.Guard, nonceMark: &d.Nonce, tokenMark: &d.Token, noteMark: &d.Note.Mark,
	} {
		if stored := r.marks[i]; stored.live(now) && stored.expires != held {
			*mark = dedupe.Mark{Key: stored.key, TTL: time.Unix(int64(stored.expires), 0).Sub(now)}
		}
	}
	return d
}

// MarksOf returns the delivery to claim so that a copy of a job gets the same
// receipt in another store. It is zero if the job is gone or has no receipt.
func (s *Store) MarksOf(ctx context.Context, id store.JobID) (d dedupe.Delivery, err error) {
	err = s.read(ctx, func(t *tables) error {
		r, err := t.row(id)
		if r == nil || r.Receipt == nil {
			return err
		}
		var following, stored receipt
		if err := following.decode(r.Receipt, true); err != nil {
			return err
		}
		now := s.options.Now()
		d = following.remaining(now)
		d.ID, d.ByPath = dedupe.Mark{Key: following.marks[idMark].key, TTL: r.KeepFor}, r.ByPath
		if guard := following.marks[guardMark]; guard.expires == held {
			d.Guard = dedupe.Mark{Key: guard.key, TTL: max(r.KeepFor, r.GuardFor)}
		} else if stored.decode(t.receipts.get(sequenceKey(r.Sequence)), false) == nil && stored.marks[idMark] == following.marks[idMark] {
			d.Guard = stored.remaining(now).Guard
		}
		return nil
	})
	return d, err
}
