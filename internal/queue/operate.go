package queue

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/caddyhookwall/caddy-hookwall/internal/codec"
)

// Get returns a delivery and its request, or ErrNotFound.
func (q *Queue) Get(ctx context.Context, id ID) (Delivery, *Request, error) {
	d, encoded, err := q.store.Get(ctx, id)
	if err != nil {
		return d, nil, err
	}
	r, err := decodeRequest(id, encoded)
	return d, r, err
}

// encodeRequest makes one copy of the body, where Marshal would make two and keep one.
func encodeRequest(r *Request) ([]byte, error) {
	const usualHeaders = 2 << 10
	encoded := bytes.NewBuffer(make([]byte, 0, len(r.Body)+len(r.Body)/16+usualHeaders))
	if err := codec.Encoding.MarshalToBuffer(r, encoded); err != nil {
		return nil, fmt.Errorf("encoding the request: %w", err)
	}
	return encoded.Bytes(), nil
}

func decodeRequest(id ID, encoded []byte) (*Request, error) {
	r := new(Request)
	if err := codec.Decoding.Unmarshal(encoded, r); err != nil {
		return nil, fmt.Errorf("the stored request of delivery %s is damaged: %w", id, err)
	}
	return r, nil
}

// List returns up to limit deliveries that match.
func (q *Queue) List(ctx context.Context, filter Filter, limit int) ([]Delivery, error) {
	return q.store.List(ctx, filter, limit)
}

// Summaries describes each endpoint that has deliveries or is paused.
func (q *Queue) Summaries(ctx context.Context) ([]Summary, error) { return q.store.Summaries(ctx) }

// A Redirect sends a replay elsewhere. The zero Redirect changes nothing.
type Redirect struct{ Endpoint, URL string }

// Replay makes those of the deliveries that still match the filter pending and
// due at once, with a whole RetryFor before them, and returns them.
func (q *Queue) Replay(ctx context.Context, ids []ID, still Filter, to Redirect) ([]Delivery, error) {
	changed, err := q.store.Update(ctx, ids, func(d *Delivery) bool {
		if !still.Matches(d) {
			return false
		}
		d.State, d.Due, d.Retries = Pending, time.Time{}, Retries{}
		// An earlier replay's URL does not lead to the new endpoint.
		if to != (Redirect{}) {
			d.Endpoint, d.URL = cmp.Or(to.Endpoint, d.Endpoint), to.URL
		}
		return true
	})
	for _, d := range changed {
		q.wake(d.Endpoint, false)
	}
	if to.Endpoint != "" {
		q.nudge()
	}
	return changed, err
}

// Drop removes those of the deliveries that still match the filter, and returns
// them. An attempt that is under way runs to its end.
func (q *Queue) Drop(ctx context.Context, ids []ID, still Filter) ([]Delivery, error) {
	defer q.nudge()
	return q.store.Update(ctx, ids, func(d *Delivery) bool {
		matches := still.Matches(d)
		d.State = Dropped
		return matches
	})
}

// SetPaused stops or resumes an endpoint's attempts. It goes on accepting deliveries.
func (q *Queue) SetPaused(ctx context.Context, endpoint string, paused bool) error {
	if err := q.store.SetPaused(ctx, endpoint, paused); err != nil {
		return err
	}
	q.wake(endpoint, true)
	return nil
}
