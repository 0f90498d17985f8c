package store

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/caddyhookwall/caddy-hookwall/dedupe"
	"github.com/caddyhookwall/caddy-hookwall/internal/endpoints"
	"github.com/caddyhookwall/caddy-hookwall/internal/queue"
	"github.com/caddyhookwall/caddy-hookwall/internal/store/embedded"
	"github.com/caddyhookwall/caddy-hookwall/internal/store/valkey"
)

const (
	// So many writes at once share the target's syncs and round trips.
	receiptsAtOnce = 256
	pageSize       = 64
	anySize        = 1 << 50
)

// ErrNotEmpty stops a migration that could bring back old deliveries or mix two sets of endpoints.
var ErrNotEmpty = errors.New("the target already holds deliveries or endpoints")

// A Migration copies a store that no Caddy is using. It writes as a request
// would, so it needs to know neither format, and it can be repeated.
type Migration struct {
	From, To Place
	// Merge allows a target that is not empty. What that has already stays as it is.
	Merge bool
	// Check, if set, sees every endpoint before anything is written.
	Check func(endpoints.Record) error

	// These count what has been carried over, and may be read meanwhile.
	Endpoints, Deliveries, Receipts atomic.Int64

	source, target Store
}

// Run leaves the source as it is.
func (m *Migration) Run(ctx context.Context) (err error) {
	if m.From.Valkey == nil && !embedded.Exists(m.From.Directory) {
		return fmt.Errorf("there is no store in %s: run this as Caddy's user, or name the directory in the configuration", m.From.Directory)
	}
	if m.source, err = openIdle(ctx, m.From); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, m.source.Close()) }()
	if m.Check != nil {
		if err := m.eachEndpoint(ctx, m.Check); err != nil {
			return err
		}
	}
	if m.target, err = openIdle(ctx, m.To); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, m.target.Close()) }()
	// A dead letter takes its receipt for a moment, which its resend may need for good.
	for _, step := range []func(context.Context) error{
		m.checkEmpty, m.copyEndpoints, m.copyPauses,
		m.copyDeliveries(queue.Dead), m.copyDeliveries(queue.Pending), m.copyDeliveries(queue.Delivered), m.copyReceipts,
	} {
		if err := step(ctx); err != nil {
			return err
		}
	}
	if shared, is := m.target.(*valkey.Store); is {
		return shared.Sync(ctx)
	}
	return nil
}

func openIdle(ctx context.Context, p Place) (Store, error) {
	s, err := p.Open(valkey.Options{Visiting: true, OnHealth: func(error) {}})
	if errors.Is(err, embedded.ErrLocked) {
		return nil, fmt.Errorf("the store in %s is in use: stop Caddy first", p.Directory)
	} else if err != nil {
		return nil, err
	}
	err = s.Health(ctx)
	if shared, is := s.(*valkey.Store); is && err == nil {
		err = shared.AwaitIdle(ctx)
	}
	if err != nil {
		_ = s.Close() // nothing was written
		return nil, err
	}
	return s, nil
}

func (m *Migration) checkEmpty(ctx context.Context) error {
	records, endpointsErr := m.target.Endpoints(ctx, "", "", 1)
	deliveries, err := m.target.List(ctx, queue.Filter{}, 1)
	if !m.Merge && len(records)+len(deliveries) > 0 {
		return ErrNotEmpty
	}
	return errors.Join(endpointsErr, err)
}

func atOnce[T any](items []T, work func(T) error) error {
	var group errgroup.Group
	for _, item := range items {
		group.Go(func() error { return work(item) })
	}
	return group.Wait()
}

func (m *Migration) eachEndpoint(ctx context.Context, work func(endpoints.Record) error) error {
	for after := ""; ; {
		page, err := m.source.Endpoints(ctx, "", after, pageSize)
		if err == nil {
			err = errors.Join(atOnce(page, work), ctx.Err())
		}
		if err != nil || len(page) == 0 {
			return err
		}
		after = page[len(page)-1].ID
	}
}

func (m *Migration) copyEndpoints(ctx context.Context) error {
	return m.eachEndpoint(ctx, func(r endpoints.Record) error {
		r.Version = 1
		if err := m.target.SaveEndpoint(ctx, r); err != nil && !errors.Is(err, endpoints.ErrChanged) {
			return fmt.Errorf("endpoint %s: %w", r.ID, err)
		}
		m.Endpoints.Add(1)
		return nil
	})
}

func (m *Migration) copyPauses(ctx context.Context) error {
	summaries, err := m.source.Summaries(ctx)
	for _, s := range summaries {
		if s.Paused && err == nil {
			err = m.target.SetPaused(ctx, s.Endpoint, true)
		}
	}
	return err
}

func (m *Migration) copyDeliveries(state queue.State) func(context.Context) error {
	return func(ctx context.Context) error {
		for filter := (queue.Filter{State: state}); ; {
			page, err := m.source.List(ctx, filter, pageSize)
			if err != nil || len(page) == 0 {
				return err
			}
			page = withinBytes(page, 8<<20)
			if err := atOnce(page, func(d queue.Delivery) error {
				// The source may have let it expire meanwhile.
				if err := m.copyDelivery(ctx, d); err != nil && !errors.Is(err, queue.ErrNotFound) {
					return fmt.Errorf("delivery %s: %w", d.ID, err)
				}
				m.Deliveries.Add(1)
				return ctx.Err()
			}); err != nil {
				return err
			}
			filter.After = page[len(page)-1].ID
		}
	}
}

// withinBytes returns at least one.
func withinBytes(page []queue.Delivery, room int64) []queue.Delivery {
	for i, d := range page {
		if room -= d.Size; room < 0 {
			return page[:i+1]
		}
	}
	return page
}

func (m *Migration) copyDelivery(ctx context.Context, d queue.Delivery) error {
	_, _, err := m.target.Get(ctx, d.ID)
	if errors.Is(err, queue.ErrNotFound) {
		err = m.addDelivery(ctx, d)
	}
	if err == nil && d.State == queue.Dead {
		_, err = m.target.Update(ctx, []queue.ID{d.ID}, func(copied *queue.Delivery) bool {
			untouched := copied.State == queue.Pending && copied.Due.Equal(d.Due)
			copied.State = queue.Dead
			return untouched
		})
	}
	return err
}

// addDelivery adds a dead letter as pending, which ties it to the receipt that a
// replay will hold again. A delivered one's receipt goes with the others.
func (m *Migration) addDelivery(ctx context.Context, d queue.Delivery) error {
	_, request, err := m.source.Get(ctx, d.ID)
	if err != nil {
		return err
	}
	var marks dedupe.Delivery
	if d.State != queue.Delivered {
		d.State = queue.Pending
		marks, err = m.source.MarksOf(ctx, d.ID)
	}
	var found dedupe.Result
	if err == nil && marks.ID.TTL > 0 {
		found, err = m.claim(ctx, marks)
	}
	if err != nil {
		return err
	}
	if err = m.target.Add(ctx, found.Claim, d, request, anySize); err != nil && found.Claim != nil {
		// The next run would meet the claim, and copy the delivery without its receipt.
		_ = found.Claim.Release(context.WithoutCancel(ctx))
	}
	return err
}

// claim goes by path, since under duplicates_by path one id has a receipt for each.
func (m *Migration) claim(ctx context.Context, marks dedupe.Delivery) (dedupe.Result, error) {
	marks.ByPath = true
	return m.target.Claim(ctx, marks)
}

func (m *Migration) copyReceipts(ctx context.Context) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(receiptsAtOnce)
	err := m.source.Receipts(ctx, func(marks dedupe.Delivery, reply *dedupe.Reply) error {
		group.Go(func() error {
			err := m.copyReceipt(ctx, marks, reply)
			if err == nil {
				m.Receipts.Add(1)
			}
			return err
		})
		return ctx.Err()
	})
	if failure := group.Wait(); failure != nil {
		return failure
	}
	return err
}

func (m *Migration) copyReceipt(ctx context.Context, marks dedupe.Delivery, reply *dedupe.Reply) error {
	found, err := m.claim(ctx, marks)
	if err != nil {
		return err
	} else if found.State == dedupe.New {
		return found.Claim.Keep(ctx, reply)
	}
	// The target knows one of the marks, which must not keep out the others.
	for _, alone := range [...]dedupe.Delivery{{ID: marks.ID}, {Guard: marks.Guard}, {Nonce: marks.Nonce}} {
		used := alone != dedupe.Delivery{}
		if alone.Body, alone.PerBody, alone.Facts = marks.Body, marks.PerBody, marks.Facts; used && alone != marks && err == nil {
			err = m.copyReceipt(ctx, alone, reply)
		}
	}
	return err
}
