package queue

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/caddyhookwall/caddy-hookwall/internal/spool"
)

// attempt offers a leased delivery to the application, and stores how that went.
func (d *dispatcher) attempt(target *Target, id ID, size int64, why reason) {
	var delivery Delivery
	var request []byte
	body, err := d.admit(size)
	admitted := err == nil
	if admitted {
		delivery, request, err = d.store.Get(d.aborted, id)
	}
	// Neither a stop, the store's failure nor the operator's change counts against a delivery.
	if err != nil || delivery.Endpoint != d.endpoint {
		body.Close()
		d.ended <- outcome{why: why}
		if admitted && err != nil && !errors.Is(err, ErrNotFound) {
			d.awaitStore(d.closing, err)
		}
		d.settled <- d.release(id)
		return
	}
	answer, waiter := NewAnswer(maxNoted), d.takeWaiter(id)
	if waiter != nil {
		answer.limit = maxRelayed
	}
	a := Attempt{Number: delivery.Attempts + 1, At: time.Now()}
	err = d.send(target, delivery, request, body, answer)
	body.Close()
	if err == nil && answer.Status == 0 {
		err = errors.New("no handler answered: add a reverse_proxy or php_fastcgi that covers this path")
	}
	if a.Took, a.Status, a.Reply = time.Since(a.At), answer.Status, answer.Excerpt(maxNoted, stars); err != nil {
		a.Error = answer.excerptOf(err.Error(), maxNoted, stars)
	}
	notBefore := answer.notBefore(time.Now())
	if waiter != nil {
		if a.Succeeded() && !answer.cut {
			waiter <- answer
		}
		close(waiter)
	}
	// The next attempt need not wait for the disk.
	d.ended <- outcome{&a, why, delivery.Retries.Suspect}
	d.settled <- d.settle(target, id, a, why, notBefore)
}

// admit waits for memory, and returns nil if the queue counts none.
func (d *dispatcher) admit(size int64) (*spool.Body, error) {
	if d.Admit == nil {
		return nil, nil
	}
	return d.Admit(d.closing, size)
}

func (d *dispatcher) send(target *Target, delivery Delivery, encoded []byte, body *spool.Body, answer *Answer) (err error) {
	defer func() {
		if cause := recover(); cause == http.ErrAbortHandler { //nolint:errorlint // net/http compares it so too
			err = errors.New("the application's reply broke off")
		} else if cause != nil {
			err = fmt.Errorf("a handler panicked: %v", cause)
		}
	}()
	request, err := decodeRequest(delivery.ID, encoded)
	if err != nil {
		return err
	}
	if body != nil {
		request.Lend = body.LendInstead
	}
	return target.Send(d.aborted, &delivery, request, answer)
}

// settle returns the delivery as it now is, or nil.
func (d *dispatcher) settle(target *Target, id ID, a Attempt, why reason, notBefore time.Time) (settled *Delivery) {
	patience := d.closing
	if !a.Succeeded() {
		if d.aborted.Err() != nil {
			return nil
		}
		// A full disk has no room to note a failure, and only a success can make
		// some. So after a while the delivery is tried again instead.
		var cancel func()
		patience, cancel = context.WithTimeout(patience, max(target.probeEvery(), time.Until(notBefore)))
		defer cancel()
	}
	stored := d.persist(patience, func() (err error) {
		settled, err = d.store.Settle(d.aborted, id, func(current *Delivery) { target.settle(current, a, why, notBefore) })
		return err
	})
	if !stored {
		return d.release(id)
	}
	if settled != nil {
		d.reports.Attempted(*settled, a)
	}
	return settled
}

func (d *dispatcher) release(id ID) (released *Delivery) {
	d.persist(d.closing, func() (err error) {
		released, err = d.store.Release(d.aborted, id)
		return err
	})
	return released
}
