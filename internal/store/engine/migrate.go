package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/caddyhookwall/caddy-hookwall/dedupe"
	"github.com/caddyhookwall/caddy-hookwall/internal/message"
	"github.com/caddyhookwall/caddy-hookwall/internal/store"
	"github.com/caddyhookwall/caddy-hookwall/internal/store/embedded"
	"github.com/caddyhookwall/caddy-hookwall/internal/store/valkey"
)

const (
	// So many writes at once share the target's syncs and round trips.
	receiptsAtOnce = 256
	pageSize       = 64
	// pageBytes bounds the messages that are in memory at once.
	pageBytes = 8 << 20
	anySize   = 1 << 50
)

// ErrNotEmpty stops a migration that could bring back old deliveries or mix two sets of endpoints.
var ErrNotEmpty = errors.New("the target already holds deliveries or endpoints")

// An exporter is a store that also shows its receipts, which only a migration needs.
type exporter interface {
	store.Store
	// Receipts shows each receipt, bound token and note, some perhaps twice, with the
	// time that its marks have left. It leaves out the marks that a pending job holds.
	Receipts(ctx context.Context, visit func(dedupe.Delivery, *message.Reply) error) error
	// MarksOf returns the marks of the receipt that follows a job's state.
	MarksOf(context.Context, store.JobID) (dedupe.Delivery, error)
}

// A Migration copies a store that no Caddy is using. It writes as a request
// would, so it needs to know neither format, and it can be repeated.
type Migration struct {
	From, To Place
	// Merge allows a target that is not empty. What that has already stays as it is.
	Merge bool
	// Check, if set, sees every endpoint before anything is written.
	Check func(store.EndpointRecord) error

	// These count what has been copied, and may be read meanwhile.
	Endpoints, Jobs, Receipts atomic.Int64

	source, target exporter
}

// Run copies the source to the target, and leaves the source's contents as they are.
func (m *Migration) Run(ctx context.Context) (err error) {
	if m.From.valkey == nil && !embedded.Exists(m.From.Directory) {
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
	for _, step := range []func(context.Context) error{m.checkEmpty, m.copyEndpoints, m.copyPauses, m.copyMessages, m.copyReceipts} {
		if err := step(ctx); err != nil {
			return err
		}
	}
	if server, is := m.target.(*valkey.Store); is {
		return server.Sync(ctx)
	}
	return nil
}

// openIdle opens a store that works, and that no Caddy is using.
func openIdle(ctx context.Context, p Place) (exporter, error) {
	s, err := p.open(valkey.Options{Visiting: true})
	if errors.Is(err, embedded.ErrLocked) {
		return nil, fmt.Errorf("the store in %s is in use: stop Caddy first", p.Directory)
	} else if err != nil {
		return nil, err
	}
	err = s.Health(ctx)
	if server, is := s.(*valkey.Store); is && err == nil {
		err = server.AwaitIdle(ctx)
	}
	if err != nil {
		_ = s.Close() // nothing was written
		return nil, err
	}
	return s, nil
}

func (m *Migration) checkEmpty(ctx context.Context) error {
	records, endpointsErr := m.target.FindEndpoints(ctx, store.EndpointQuery{Limit: 1})
	jobs, err := m.target.List(ctx, store.Filter{}, 1)
	if !m.Merge && len(records)+len(jobs) > 0 {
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

func (m *Migration) eachEndpoint(ctx context.Context, work func(store.EndpointRecord) error) error {
	for query := (store.EndpointQuery{Limit: pageSize}); ; {
		page, err := m.source.FindEndpoints(ctx, query)
		if err == nil {
			err = errors.Join(atOnce(page, work), ctx.Err())
		}
		if err != nil || len(page) == 0 {
			return err
		}
		query.After = page[len(page)-1].ID
	}
}

func (m *Migration) copyEndpoints(ctx context.Context) error {
	return m.eachEndpoint(ctx, func(r store.EndpointRecord) error {
		r.Version = 1
		if err := m.target.SaveEndpoint(ctx, r); err != nil && !errors.Is(err, store.ErrChanged) {
			return fmt.Errorf("endpoint %s: %w", r.ID, err)
		}
		m.Endpoints.Add(1)
		return nil
	})
}

func (m *Migration) copyPauses(ctx context.Context) error {
	queues, err := m.source.Counts(ctx)
	for _, counts := range queues {
		if counts.Paused && err == nil {
			err = m.target.SetPaused(ctx, counts.Queue, true)
		}
	}
	return err
}

// copyMessages copies the messages that have dead jobs first. A dead job takes
// its receipt for a moment, which the sender's resend may need for good.
func (m *Migration) copyMessages(ctx context.Context) error {
	copyOne := func(jobs []store.Job) error {
		if err := m.copyMessage(ctx, jobs); err != nil {
			return fmt.Errorf("delivery %s: %w", jobs[0].ID.Message, err)
		}
		m.Jobs.Add(int64(len(jobs)))
		return ctx.Err()
	}
	err := eachMessagePage(ctx, m.source, func(page [][]store.Job) error {
		var allDead [][]store.Job
		for _, jobs := range page {
			if !slices.ContainsFunc(jobs, func(job store.Job) bool { return !isDead(job) }) {
				allDead = append(allDead, jobs)
			} else if slices.ContainsFunc(jobs, isDead) {
				// This one needs some receipts for good, so no other is copied meanwhile.
				if err := copyOne(jobs); err != nil {
					return err
				}
			}
		}
		return atOnce(allDead, copyOne)
	})
	if err != nil {
		return err
	}
	return eachMessagePage(ctx, m.source, func(page [][]store.Job) error {
		return atOnce(slices.DeleteFunc(page, func(jobs []store.Job) bool { return slices.ContainsFunc(jobs, isDead) }), copyOne)
	})
}

func isDead(job store.Job) bool { return job.State == store.Dead }

// eachMessagePage lists a store's messages a page at a time, each message as all of its jobs.
func eachMessagePage(ctx context.Context, s store.Queues, visit func([][]store.Job) error) error {
	var page [][]store.Job
	var size int64
	for filter := (store.Filter{}); ; {
		jobs, err := s.List(ctx, filter, pageSize)
		if err != nil {
			return err
		} else if len(jobs) == 0 {
			return visit(page)
		}
		for _, job := range jobs {
			if last := len(page) - 1; last >= 0 && page[last][0].ID.Message == job.ID.Message {
				page[last] = append(page[last], job)
				continue
			}
			if len(page) == pageSize || size > pageBytes {
				if err := visit(page); err != nil {
					return err
				}
				page, size = nil, 0
			}
			page, size = append(page, []store.Job{job}), size+job.Size
		}
		filter.After = jobs[len(jobs)-1].ID
	}
}

// asAdded returns one of a message's jobs as it is first added. A dead job is pending, which ties it to the
// receipt that a replay will hold again. All have one endpoint, as Add asks, though a replay may have moved some.
func asAdded(job store.Job, all []store.Job) store.Job {
	if isDead(job) {
		job.State = store.Pending
	}
	job.Endpoint = all[0].Endpoint
	return job
}

// copyMessage adds a message unless the target has it, and then gives each job its own state and endpoint.
func (m *Migration) copyMessage(ctx context.Context, jobs []store.Job) error {
	_, err := messageOf(ctx, m.target, jobs)
	if errors.Is(err, store.ErrNoJob) {
		err = m.addMessage(ctx, jobs)
	}
	if errors.Is(err, store.ErrNoJob) {
		return nil // it has expired in the source meanwhile
	}
	for _, job := range jobs {
		if added := asAdded(job, jobs); err == nil && (added.State != job.State || added.Endpoint != job.Endpoint) {
			_, err = m.target.Update(ctx, []store.JobID{job.ID}, func(copied *store.Job) bool {
				untouched := copied.State == added.State && copied.Endpoint == added.Endpoint && copied.Due.Equal(added.Due)
				copied.State, copied.Endpoint = job.State, job.Endpoint
				return untouched
			})
		}
	}
	return err
}

// messageOf returns the encoded message, or ErrNoJob if a store has none of its jobs.
func messageOf(ctx context.Context, s store.Queues, jobs []store.Job) ([]byte, error) {
	for _, job := range jobs {
		if _, encoded, err := s.Get(ctx, job.ID); !errors.Is(err, store.ErrNoJob) {
			return encoded, err
		}
	}
	return nil, store.ErrNoJob
}

// addMessage adds a message with all of its jobs at once.
func (m *Migration) addMessage(ctx context.Context, jobs []store.Job) (err error) {
	var addition store.Addition
	if addition.Message, err = messageOf(ctx, m.source, jobs); err != nil {
		return err
	}
	defer func() {
		// The next run would meet a claim that is left, and copy its job without the receipt.
		for _, job := range addition.Jobs {
			if err != nil && job.Claim != nil {
				_ = job.Claim.Release(context.WithoutCancel(ctx))
			}
		}
	}()
	for _, job := range jobs {
		added, err := m.withClaim(ctx, asAdded(job, jobs))
		if err == nil {
			addition.Jobs = append(addition.Jobs, added)
		} else if !errors.Is(err, store.ErrNoJob) {
			return err
		}
	}
	if len(addition.Jobs) == 0 {
		return store.ErrNoJob
	}
	return m.target.Add(ctx, addition)
}

// withClaim claims a pending job's marks in the target. A delivered job's receipt is copied with the other receipts.
func (m *Migration) withClaim(ctx context.Context, job store.Job) (store.NewJob, error) {
	added := store.NewJob{Job: job, MaxSize: anySize}
	if job.State == store.Delivered {
		return added, nil
	}
	marks, err := m.source.MarksOf(ctx, job.ID)
	if err != nil || marks.ID.TTL <= 0 {
		return added, err
	}
	found, err := m.claim(ctx, marks)
	added.Claim = found.Claim
	return added, err
}

// claim claims marks in the target. It goes by path, since under duplicates_by path one id has a receipt for each.
func (m *Migration) claim(ctx context.Context, marks dedupe.Delivery) (dedupe.Result, error) {
	marks.ByPath = true
	return m.target.Claim(ctx, marks)
}

func (m *Migration) copyReceipts(ctx context.Context) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(receiptsAtOnce)
	err := m.source.Receipts(ctx, func(marks dedupe.Delivery, reply *message.Reply) error {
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

func (m *Migration) copyReceipt(ctx context.Context, marks dedupe.Delivery, reply *message.Reply) error {
	found, err := m.claim(ctx, marks)
	if err != nil {
		return err
	} else if found.State == dedupe.New {
		return found.Claim.Keep(ctx, reply)
	}
	// The target knows one of the marks, which must not keep out the others.
	for _, alone := range [...]dedupe.Delivery{{ID: marks.ID}, {Guard: marks.Guard}, {Nonce: marks.Nonce}} {
		used := alone != dedupe.Delivery{}
		alone.Body, alone.PerBody, alone.Facts = marks.Body, marks.PerBody, marks.Facts
		if used && alone != marks && err == nil {
			err = m.copyReceipt(ctx, alone, reply)
		}
	}
	return err
}
