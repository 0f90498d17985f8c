package queue

import (
	"context"
	"sync"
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
	ticket := w.tickets.issue(&job, o.Wait.Time())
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

// tickets are those whose senders wait for the application.
type tickets struct {
	mu   sync.Mutex
	byID map[store.JobID]*Ticket
}

// issue returns a job's ticket, which find returns too if the sender waits.
func (all *tickets) issue(job *store.Job, wait time.Duration) *Ticket {
	id := job.ID
	if wait == 0 {
		return &Ticket{ID: id.Message, cancel: func() {}}
	}
	all.mu.Lock()
	defer all.mu.Unlock()
	all.byID[id] = &Ticket{
		ID: id.Message, reply: make(chan *message.Reply, 1), deadline: job.Accepted().Add(wait),
		cancel: func() { all.remove(id) },
	}
	return all.byID[id]
}

func (all *tickets) find(id store.JobID) *Ticket {
	all.mu.Lock()
	defer all.mu.Unlock()
	return all.byID[id]
}

func (all *tickets) remove(id store.JobID) {
	all.mu.Lock()
	defer all.mu.Unlock()
	delete(all.byID, id)
}
