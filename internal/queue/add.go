package queue

import (
	"context"
	"time"

	"github.com/oklog/ulid/v2"

	"github.com/caddyhookwall/caddy-hookwall/dedupe"
	"github.com/caddyhookwall/caddy-hookwall/internal/message"
	"github.com/caddyhookwall/caddy-hookwall/internal/store"
)

// Add stores a message with one job, for its endpoint's application, and turns
// the claim into a receipt unless it fails. The options have their defaults.
// The caller may then free the body, and must call the ticket's Wait.
func (w *Workers) Add(ctx context.Context, m *message.Message, claim dedupe.Claim, o Options) (*Ticket, error) {
	encoded, err := encode(m)
	if err != nil {
		return nil, err
	}
	job := store.Job{
		ID:       store.JobID{Message: ulid.MustNew(ulid.Now(), &w.entropy), Destination: store.App},
		Endpoint: m.Endpoint, SenderID: m.SenderID, Event: m.Event, Size: int64(len(encoded)), State: store.Pending,
	}
	ticket := &Ticket{ID: job.ID.Message, cancel: func() { w.tickets.Delete(job.ID) }}
	if o.Wait > 0 {
		ticket.reply, ticket.deadline = make(chan *message.Reply, 1), job.Accepted().Add(o.Wait.Time())
		w.tickets.Store(job.ID, ticket)
	}
	// A sender that has hung up by now may never retry, so the message is stored all the same.
	err = w.config.Store.Add(context.WithoutCancel(ctx), store.Addition{
		Message: encoded,
		Jobs:    []store.NewJob{{Job: job, Claim: claim, MaxSize: o.MaxSize, Reserved: o.Wait.Time()}},
	})
	if err != nil {
		ticket.cancel()
		return nil, err
	}
	w.notify(job.Queue(), jobAdded)
	return ticket, nil
}

// A Ticket stands for a stored message, whose sender has yet to be answered.
type Ticket struct {
	ID ulid.ULID

	reply    chan *message.Reply // nil if the sender does not wait
	deadline time.Time
	cancel   func()
}

// Wait returns the application's whole 2xx reply if the first attempt gets one within Options.Wait, and otherwise nil.
func (t *Ticket) Wait(ctx context.Context) *message.Reply {
	if t.reply == nil {
		return nil
	}
	defer t.cancel()
	select {
	case reply := <-t.reply:
		return reply
	case <-time.After(time.Until(t.deadline)):
	case <-ctx.Done():
	}
	return nil
}

// answer ends Wait with a reply or nil. Only the first call counts.
func (t *Ticket) answer(reply *message.Reply) {
	select {
	case t.reply <- reply:
	default:
	}
}
