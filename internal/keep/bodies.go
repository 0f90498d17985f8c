package keep

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/caddyhookwall/caddy-hookwall/dedupe"
	"github.com/caddyhookwall/caddy-hookwall/internal/message"
	"github.com/caddyhookwall/caddy-hookwall/internal/queue"
	"github.com/caddyhookwall/caddy-hookwall/internal/store"
)

// bodyPatience is the longest that an inline delivery waits for the memory of its copy.
const bodyPatience = 50 * time.Millisecond

// BodyLimits are those of one endpoint's inline deliveries.
type BodyLimits struct {
	For time.Duration
	// MaxSize is the queue's max_size, and Memory bounds the copies of all endpoints that are not written yet.
	MaxSize, Memory int64
}

// A Body is the copy of an inline delivery that the application is handling. Keep or Discard must follow.
type Body struct {
	writer  *writer
	entry   entry
	keepFor time.Duration
}

// Body copies an inline delivery before the application gets it. It returns nil if there is no room for the copy.
func (k *Keeper) Body(m *message.Message, arrived time.Time, limits BodyLimits) *Body {
	e, err := k.hold(&k.bodies, m, arrived, room{limit: limits.Memory, patience: bodyPatience})
	if err != nil {
		k.miss(m.Endpoint, fmt.Errorf("%w: check the store, or raise body_memory", err))
		return nil
	}
	e.job.MaxSize = limits.MaxSize
	return &Body{writer: &k.bodies, entry: e, keepFor: limits.For}
}

// Keep stores the delivery with how it went and the marks that it had claimed, and returns its ULID.
func (b *Body) Keep(attempt store.Attempt, marks dedupe.Delivery) string {
	job := &b.entry.job
	attempt.Number = 1
	job.State, job.Due, job.Attempts, job.History = store.Delivered, attempt.At.Add(b.keepFor), 1, []store.Attempt{attempt}
	if !attempt.Succeeded() {
		job.State, job.Marks = store.Failed, queue.EncodeMarks(marks)
	}
	id := job.ID.Message.String()
	b.writer.add(b.entry)
	return id
}

// Discard gives up the copy of a request that did not reach the application after all.
func (b *Body) Discard() { b.writer.memory.Return(b.entry.held) }

func (k *Keeper) addBodies(ctx context.Context, entries []entry) error {
	additions := make([]store.Addition, len(entries))
	for i, e := range entries {
		additions[i] = store.Addition{Message: e.message, Jobs: []store.NewJob{e.job}}
	}
	err := k.config.Store.Add(ctx, additions...)
	if _, full := errors.AsType[store.FullError](err); full {
		return fmt.Errorf("%w: drop dead letters, or raise it", err)
	}
	return err
}
