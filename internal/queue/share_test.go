package queue_test

import (
	"context"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/caddyhookwall/caddy-hookwall/internal/queue"
	"github.com/caddyhookwall/caddy-hookwall/internal/store"
)

// share gives three endpoints two places between them.
func (w *world) share() {
	w.Use(w.sharing(queue.Share{Name: "billing", Limit: 2}, "a", "b", "c"))
	w.serve(after(time.Second, answering(http.StatusOK)))
}

func TestEndpointsTakeTurnsAtASharedHandler(t *testing.T) {
	inWorld(t, queue.Options{}, func(t *testing.T, w *world) {
		w.share()
		w.addTo("a", series("a", 50)...)
		w.addTo("b", series("b", 50)...)
		pass(10*time.Second + time.Millisecond)
		w.addTo("c", "c")
		// Its arrivals must not cost an endpoint its place in line.
		w.addTo("c", series("later", 5)...)
		pass(time.Minute)
		expect(t, "the peak", w.peak, 2)
		expect(t, "pending", w.pending(), 0)
		expectWithin(t, "the newcomer's first attempt", w.times("c")[0], 11*time.Second, 12*time.Second)
		expectWithin(t, "the second backlog's first attempt", w.times("b")[0], time.Second, time.Second)
		expect(t, "idle workers, and what they remember", []int{workers(), w.Remembered()}, "[0 0]")
	})
}

func TestCloseEndsTheLineForASharedHandler(t *testing.T) {
	inWorld(t, queue.Options{}, func(t *testing.T, w *world) {
		w.share()
		w.addTo("a", "a1", "a2")
		w.addTo("b", "b1")
		w.Close()
		synctest.Wait()
		expect(t, "calls", w.takeCalls(), []string{"a1", "a2"})
		expect(t, "pending", w.pending(), 1)
		expect(t, "workers", workers(), 0)
	})
}

func TestCustomersThatHangLeaveRoomForTheOthers(t *testing.T) {
	inWorld(t, queue.Options{}, func(t *testing.T, w *world) {
		hanging := series("bad", 16)
		w.Use(w.sharing(queue.Share{Name: "billing", Limit: 64}, append(hanging, orders)...))
		w.serve(picky(after(time.Minute, down)))
		for _, endpoint := range hanging {
			w.addTo(endpoint, series(endpoint, 20)...)
		}
		for _, name := range series("good", 20) {
			w.add(name)
			expect(t, "the state of "+name, w.get(name).State, store.Delivered)
			pass(10 * time.Second)
		}
	})
}

func TestCustomersThatAreAnsweredFillASharedHandler(t *testing.T) {
	inWorld(t, queue.Options{}, func(t *testing.T, w *world) {
		w.Use(w.sharing(queue.Share{Name: "billing", Limit: 6}, orders))
		w.serve(after(time.Second, answering(http.StatusOK)))
		w.add(series("a", 30)...)
		pass(time.Minute)
		expect(t, "the peak, and pending", []any{w.peak, w.pending()}, "[6 0]")
	})
}

func TestNothingIsRememberedOfIdleQueuesAndShares(t *testing.T) {
	inWorld(t, queue.Options{Wait: second, MaxSize: 100}, func(t *testing.T, w *world) {
		w.Use(func(ctx context.Context, q store.Queue) (*queue.Destination, error) {
			return w.sharing(queue.Share{Name: q.Endpoint, Limit: 1}, q.Endpoint)(ctx, q)
		})
		w.serve(picky(after(2*time.Second, answering(http.StatusOK))))
		for _, endpoint := range series("customer", 20) {
			w.addTo(endpoint, "good", "bad")
			_, err := w.post(t.Context(), endpoint, strings.Repeat("x", 100))
			expect(t, "the error", err, store.FullError{})
		}
		pass(time.Minute)
		expect(t, "calls, and what is remembered", []int{len(w.takeCalls()), w.Remembered()}, "[40 0]")
	})
}
