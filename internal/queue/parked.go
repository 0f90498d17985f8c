package queue

import (
	"context"
	"math/bits"
	"sync"
	"time"

	"github.com/caddyhookwall/caddy-hookwall/internal/store"
)

// A job that needs a missing encryption key is parked: it stays pending, but out of the way of the others, and no attempt
// is made. Unpark ends that at once. The job also comes due by itself, since another instance may have the key.
const (
	maxParked = time.Hour
	// parkedAtOnce is how many jobs share one write.
	parkedAtOnce = 256
)

func (w *Workers) canOpen(job *store.Job) error {
	if w.config.CanOpen == nil {
		return nil
	}
	return w.config.CanOpen(job)
}

// parkBehind reports an attempt's missing key, and parks the jobs next in line that need one too.
// One by one, each would take a turn of the queue's rate from the jobs that can be sent.
func (d *dispatcher) parkBehind(a *attempt) {
	if d.parking.Swap(true) {
		return
	}
	w := d.workers
	defer w.Ready(d.queue)
	defer d.parking.Store(false)
	w.config.Reports.Postponed(d.queue, a.missingKey)
	for w.closing.Err() == nil {
		// After an error the attempts meet the same jobs, and report it.
		leased, _ := w.config.Store.Lease(w.aborted, store.LeaseRequest{Queue: d.queue, Pick: picks[a.why], After: a.job.ID, Limit: parkedAtOnce})
		var ids []store.JobID
		for _, job := range leased.Jobs {
			ids = append(ids, job.ID)
		}
		parked, _ := w.park(ids)
		var releasing sync.WaitGroup
		for _, job := range leased.Jobs {
			releasing.Go(func() { (&attempt{workers: w, job: job}).endLease(w.closing, nil) })
		}
		releasing.Wait()
		if len(parked) == 0 {
			return
		}
	}
}

// park parks those of the jobs that cannot be opened, and returns them.
func (w *Workers) park(ids []store.JobID) ([]store.Job, error) {
	if len(ids) == 0 {
		return nil, nil
	}
	w.unparking.RLock()
	defer w.unparking.RUnlock()
	return w.config.Store.Update(w.aborted, ids, func(job *store.Job) bool {
		if job.State != store.Pending || w.canOpen(job) == nil {
			return false
		}
		// The wait doubles with the job's age, and ends on a multiple of itself, so that jobs come due together.
		now := time.Now()
		age := min(max(0, now.Sub(job.Accepted())), maxParked)
		wait := min(time.Second<<bits.Len(uint(age/time.Second)), maxParked)
		moveDue(job, earliest(job.Due, now), now.Add(wait).Truncate(wait))
		job.Retries.NotEarly, job.Retries.Parked = true, true
		return true
	})
}

// moveDue gives a job another due time, and keeps what it had left of its RetryFor at the time from.
func moveDue(job *store.Job, from, due time.Time) {
	if !job.Retries.Since.IsZero() {
		job.Retries.Since = job.Retries.Since.Add(due.Sub(from))
	}
	job.Due = due
}

// Unpark says that the encryption keys have changed. It takes up, in the background, the parked jobs that can now be opened.
func (w *Workers) Unpark() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.closing.Err() != nil {
		return
	}
	w.goroutines.Go(func() {
		for filter, more := (store.Filter{State: store.Pending}), true; more && w.closing.Err() == nil; {
			w.persist(w.closing, func() (err error) {
				more, err = w.unparkPage(w.closing, &filter)
				return err
			})
		}
	})
}

// unparkPage makes one page's parked jobs due if they can be opened, and moves the filter on.
func (w *Workers) unparkPage(ctx context.Context, filter *store.Filter) (more bool, err error) {
	w.unparking.Lock()
	defer w.unparking.Unlock()
	page, err := w.config.Store.List(ctx, *filter, parkedAtOnce)
	if err != nil || len(page) == 0 {
		return false, err
	}
	var ids []store.JobID
	for _, job := range page {
		if job.Retries.Parked && w.canOpen(&job) == nil {
			ids = append(ids, job.ID)
		}
	}
	var unparked []store.Job
	if len(ids) > 0 {
		unparked, err = w.config.Store.Update(ctx, ids, unpark)
	}
	for _, job := range unparked {
		w.Ready(job.Queue())
	}
	if err == nil {
		filter.After = page[len(page)-1].ID
	}
	return true, err
}

// unpark makes a parked job due. One that has never failed is new again.
func unpark(job *store.Job) (changed bool) {
	if job.State != store.Pending || !job.Retries.Parked {
		return false
	}
	moveDue(job, job.Due, time.Now())
	if job.Retries.Since.IsZero() {
		job.Due = time.Time{}
	}
	job.Retries.NotEarly, job.Retries.Parked = false, false
	return true
}
