package storetest

import (
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"github.com/caddyhookwall/caddy-hookwall/dedupe"
)

// runConcurrent races copies that have one mark in common. The first to win a
// delivery releases it, and of all the others only one may ever keep it.
func runConcurrent(t *testing.T, subject Subject) {
	const copies, deliveries = 16, 90
	var holders, wins [deliveries]atomic.Int32
	send := func(n, sender int) {
		shared := fmt.Sprint(n)
		d := dedupe.Delivery{ID: mark(dedupe.IDKind, fmt.Sprint(n, "/", sender), time.Hour), Body: digest(shared)}
		switch n % 3 {
		case 0:
			d.ID = mark(dedupe.IDKind, shared, time.Hour)
		case 1:
			d.Guard = mark(dedupe.GuardKind, shared, time.Hour)
		case 2:
			d.Nonce = mark(dedupe.NonceKind, shared, time.Hour)
		}
		held := claim(t, subject, d).Claim
		if held == nil {
			return
		}
		if holders[n].Add(1) > 1 {
			t.Errorf("delivery %d is held twice", n)
		}
		subject.Disturb(false) // which also gives the others time to try
		holders[n].Add(-1)
		if wins[n].Add(1) == 1 {
			check(t, held.Release(t.Context()))
		} else {
			check(t, held.Keep(t.Context(), nil))
		}
	}
	for range 2 {
		race(copies, func(sender int) {
			for n := range deliveries {
				send(n, sender)
			}
		})
	}
	for n := range wins {
		if got := wins[n].Load(); got != 2 {
			t.Errorf("delivery %d was claimed %d times, want one release and one receipt", n, got)
		}
	}
}

// runConcurrentOnce races copies for a few receipts that each stop one.
func runConcurrentOnce(t *testing.T, subject Subject) {
	const copies, receipts = 16, 5
	awaited := mark(dedupe.IDKind, "awaited", time.Hour)
	for n := range receipts {
		d := dedupe.Delivery{ID: awaited, Facts: dedupe.Facts{Variant: dedupe.NewTag(fmt.Sprint(n))}}
		check(t, claim(t, subject, d).Claim.Keep(t.Context(), nil))
	}
	var stopped atomic.Int32
	race(copies, func(int) {
		if held := claim(t, subject, dedupe.Delivery{Seek: dedupe.Seek{Once: awaited.Key}}).Claim; held != nil {
			check(t, held.Keep(t.Context(), nil))
		} else {
			stopped.Add(1)
		}
	})
	if got := stopped.Load(); got != receipts {
		t.Errorf("%d receipts stopped %d copies", receipts, got)
	}
}
