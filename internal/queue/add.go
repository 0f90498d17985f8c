package queue

import (
	"context"

	"github.com/oklog/ulid/v2"

	"github.com/caddyhookwall/caddy-hookwall/dedupe"
	"github.com/caddyhookwall/caddy-hookwall/internal/message"
	"github.com/caddyhookwall/caddy-hookwall/internal/store"
)

// Add stores a message with one job, for its endpoint's application, and turns
// the claim into a receipt unless it fails. The options have their defaults.
// The caller may then free the body, and must call the ticket's Wait.
func (w *Workers) Add(ctx context.Context, m *message.Message, claim dedupe.Claim, o Options) (*Ticket, error) {
	encoded, err := Encode(m)
	if err != nil {
		return nil, err
	}
	job := store.Job{
		ID:       store.JobID{Message: ulid.MustNew(ulid.Now(), &w.entropy), Destination: store.App},
		Endpoint: m.Endpoint, SenderID: m.SenderID, Event: m.Event, Size: int64(len(encoded)), State: store.Pending, Test: m.Test,
	}
	ticket := &Ticket{ID: job.ID.Message, workers: w, job: job.ID, wait: o.Wait.Time(), first: make(chan firstAttempt, 1)}
	ticket.prepare()
	// A sender that has hung up by now may never retry, so the message is stored all the same.
	err = w.config.Store.Add(context.WithoutCancel(ctx), store.Addition{
		Message: encoded,
		Jobs:    []store.NewJob{{Job: job, Claim: claim, MaxSize: o.MaxSize, Reserved: ticket.wait}},
	})
	if err != nil {
		w.tickets.Delete(job.ID)
		return nil, err
	}
	ticket.prepare() // a store that has only just connected did not know its server before
	w.notify(job.Queue(), jobAdded)
	return ticket, nil
}
