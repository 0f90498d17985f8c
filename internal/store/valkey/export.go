package valkey

import (
	"context"
	"fmt"
	"time"

	"github.com/caddyhookwall/caddy-hookwall/dedupe"
	"github.com/caddyhookwall/caddy-hookwall/internal/message"
	"github.com/caddyhookwall/caddy-hookwall/internal/store"
)

// Receipts shows each receipt, bound token and note, some perhaps twice, with the
// time that its marks have left. It leaves out the marks that a pending job holds.
func (s *Store) Receipts(ctx context.Context, visit func(dedupe.Delivery, *message.Reply) error) error {
	return s.scan(ctx, scanReceiptsScript, nil, func(_ int, r *reply) (err error) {
		for r.more() && err == nil {
			err = visit(r.marks(), s.decodeReply(ctx, r.text()))
		}
		return err
	})
}

// scan takes a script that calls scan in marks.lua through all shards, and shows each reply to read.
func (s *Store) scan(ctx context.Context, scanner *script, args []string, read func(shard int, r *reply) error) error {
	c, err := s.connection(ctx)
	if err != nil {
		return err
	}
	for shard := range c.shards {
		for cursor, begun := "0", false; cursor != "0" || !begun; begun = true {
			r, err := c.run(ctx, call{script: scanner, shard: shard, args: append([]string{cursor}, args...)})
			if err != nil {
				return err
			}
			cursor = r.text()
			if err := read(shard, r); err != nil {
				return err
			}
		}
	}
	return nil
}

// MarksOf returns the marks of the receipt that follows a job's state.
func (s *Store) MarksOf(ctx context.Context, id store.JobID) (dedupe.Delivery, error) {
	shard, err := s.locate(ctx, id)
	if err != nil {
		return dedupe.Delivery{}, err
	}
	r, err := s.run(ctx, call{script: marksOfScript, shard: shard, args: []string{id.Key()}})
	if err != nil {
		return dedupe.Delivery{}, err
	}
	return r.marks(), nil
}

func (r *reply) marks() (d dedupe.Delivery) {
	copy(d.Body[:], r.text())
	d.PerBody, d.Facts = r.number() == 1, r.facts()
	for _, mark := range [...]*dedupe.Mark{&d.ID, &d.Guard, &d.Nonce, &d.Token, &d.Note.Mark} {
		if key, left := r.text(), r.number(); left > 0 {
			copy(mark.Key[:], key)
			mark.TTL = time.Duration(left) * time.Millisecond
		}
	}
	if d.Note.TTL > 0 {
		d.Note.For = dedupe.Key(d.Body[:])
		clear(d.Body[:])
	}
	return d
}

func (r *reply) facts() dedupe.Facts {
	return dedupe.Facts{
		Arrived: r.number(), Path: dedupe.Tag(r.text()), Variant: dedupe.Tag(r.text()), Name: dedupe.Name(r.text()), Endpoint: dedupe.Tag(r.text()),
	}
}

// AwaitIdle gives the instances that have just stopped time to count as gone, and fails if one is at work.
func (s *Store) AwaitIdle(ctx context.Context) error {
	c, err := s.connection(ctx)
	for deadline := time.Now().Add(servingFor + time.Second); err == nil; {
		var r *reply
		if r, err = c.run(ctx, c.watchCall(false, false, "")); err != nil {
			break
		}
		_ = r.text() // the format
		if r.number() == 0 {
			return nil
		} else if time.Now().After(deadline) || !pause(ctx, pollEvery) {
			return fmt.Errorf("%s is in use with the prefix %s: stop every Caddy that uses it first", c.location, c.Prefix)
		}
	}
	return err
}

// Sync waits as the Config asks for all that has been written, receipts too.
func (s *Store) Sync(ctx context.Context) error {
	return s.eachShard(ctx, func(shard int) error {
		_, err := s.run(ctx, call{script: barrierScript, shard: shard, durable: true})
		return err
	})
}
