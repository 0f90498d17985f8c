package queue_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/caddyhookwall/caddy-hookwall/internal/forward"
	"github.com/caddyhookwall/caddy-hookwall/internal/option"
	"github.com/caddyhookwall/caddy-hookwall/internal/queue"
	"github.com/caddyhookwall/caddy-hookwall/internal/store"
)

const (
	day = 24 * time.Hour
	// rounding is what the store may add to a due time.
	rounding = time.Millisecond
)

func TestOnlyAWhole2xxCounts(t *testing.T) {
	then := func(status int, end func() error) application {
		return func(_ context.Context, _ string, w *forward.Recorder) error {
			w.WriteHeader(status)
			return end()
		}
	}
	writing := func(text string) application {
		return func(_ context.Context, _ string, w *forward.Recorder) error {
			w.WriteHeader(http.StatusEarlyHints)
			if err := http.NewResponseController(w).Flush(); err != nil {
				return err
			}
			_, err := io.WriteString(w, text)
			return err
		}
	}
	for name, c := range map[string]struct {
		app   application
		state store.State
		noted string
	}{
		"204":               {answering(http.StatusNoContent), store.Delivered, "204"},
		"299":               {answering(299), store.Delivered, "299"},
		"a body alone":      {writing("ok"), store.Delivered, "200 ok"},
		"a redirect":        {answering(http.StatusFound), store.Pending, "302"},
		"410":               {answering(http.StatusGone), store.Pending, "410"},
		"no final status":   {writing(""), store.Pending, "0 no handler answered"},
		"an error after it": {then(200, func() error { return errors.New("late") }), store.Pending, "200 late"},
		"an abort after it": {then(200, func() error { panic(http.ErrAbortHandler) }), store.Pending, "200 the application's reply broke off"},
		"a panic after it":  {then(200, func() error { panic("oops") }), store.Pending, "200 a handler panicked: oops"},
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, queue.Options{}, func(t *testing.T, w *world) {
				w.serve(c.app)
				w.add("a")
				d := w.get("a")
				expect(t, "state", d.State, c.state)
				noted := fmt.Sprint(d.History[0].Status, " ", d.History[0].Reply, d.History[0].Error)
				expect(t, "history "+noted, strings.HasPrefix(noted, c.noted), true)
			})
		})
	}
}

func TestHistoryIsBounded(t *testing.T) {
	inWorld(t, queue.Options{RetryMax: second}, func(t *testing.T, w *world) {
		w.serve(func(_ context.Context, _ string, a *forward.Recorder) error {
			a.WriteHeader(http.StatusInternalServerError)
			_, err := io.WriteString(a, "x"+strings.Repeat("é", 1000))
			return err
		})
		w.add("a")
		pass(24 * time.Second)
		d := w.get("a")
		expect(t, "attempts, and those kept", []int{d.Attempts, len(d.History), d.History[0].Number, len(w.reported)}, []int{25, 10, 16, 25})
		expect(t, "reply", d.History[9].Reply, "x"+strings.Repeat("é", 149))
	})
}

func TestBackoffDoublesWithJitterUpToItsCeiling(t *testing.T) {
	inWorld(t, queue.Options{RetryMin: 2 * second, RetryMax: 90 * second}, func(t *testing.T, w *world) {
		names := series("a", 20)
		w.serve(answering(http.StatusInternalServerError))
		w.add(names...)
		pass(8 * time.Minute)
		for step, seconds := range []int{2, 4, 8, 16, 32, 60, 60, 60} {
			least := time.Duration(seconds) * time.Second
			var delays []time.Duration
			for _, name := range names {
				times := w.times(name)
				delays = append(delays, times[step+1]-times[step])
			}
			expectWithin(t, "the shortest delay", slices.Min(delays), least, least*3/2)
			expectWithin(t, "the longest delay", slices.Max(delays), slices.Min(delays)+least/10, least*3/2+rounding)
		}
	})
}

func TestRetryAfter(t *testing.T) {
	const ignored, longest = time.Second, 20 * time.Minute
	for text, want := range map[string]time.Duration{
		"600": 10 * time.Minute, " 90.5 ": 90500 * time.Millisecond, "Sat, 01 Jan 2000 00:05:00 GMT": 5 * time.Minute,
		"1201": longest, "1800000000": longest, "99999999999999999999": longest, "Infinity": longest, "Fri, 31 Dec 9999 23:59:59 GMT": longest,
		"0": ignored, "0.2": ignored, "-5": ignored, "NaN": ignored, "soon": ignored, "Fri, 31 Dec 1999 23:00:00 GMT": ignored,
	} {
		t.Run(text, func(t *testing.T) {
			options := queue.Options{RetryMax: option.Duration(longest), RetryFor: hour}
			if want == ignored {
				options.RetryMax = second // which leaves no room for jitter
			}
			inWorld(t, options, func(t *testing.T, w *world) {
				w.serve(picky(answering(http.StatusServiceUnavailable, "Retry-After", text)))
				w.add("bad")
				// None of these may bring the attempt forward.
				if want != ignored {
					w.add("good")
					w.close()
					w.open()
				}
				pass(want)
				expect(t, "attempts", w.times("bad"), []time.Duration{0, want})
			})
		})
	}
}

func TestRetryAfterEndsWithRetryFor(t *testing.T) {
	inWorld(t, queue.Options{RetryFor: minute}, func(t *testing.T, w *world) {
		w.serve(answering(http.StatusTooManyRequests, "Retry-After", "600"))
		w.add("a")
		pass(time.Hour)
		expect(t, "attempts", w.times("a"), "[0s 1m0s]")
	})
}

func TestDeadLetter(t *testing.T) {
	inWorld(t, queue.Options{RetryFor: hour}, func(t *testing.T, w *world) {
		// Waiting for the first attempt uses up none of the time.
		w.pause(true)
		w.add("bad")
		pass(2 * time.Hour)
		w.serve(picky(answering(http.StatusInternalServerError)))
		w.pause(false)
		pass(time.Hour - time.Second)
		expect(t, "state before its time", w.get("bad").State, store.Pending)
		pass(time.Second)
		dead := w.get("bad")
		expect(t, "state, report and life", []any{dead.State, w.reported[len(w.reported)-1].State, time.Until(dead.Due)}, []any{"dead", "dead", 30 * day})

		w.takeCalls()
		w.add("good")
		pass(time.Hour)
		expect(t, "calls while it is dead", w.takeCalls(), "[good]")

		w.replay("bad", queue.Redirect{})
		pass(2 * time.Second)
		expect(t, "attempts after a replay", w.get("bad").Attempts, dead.Attempts+2)
		pass(time.Hour - 3*time.Second)
		expect(t, "state after a replay", w.get("bad").State, store.Pending)
	})
}

// interruptions keep the workers from a queue for two days.
var interruptions = map[string]func(*world){
	"a pause": func(w *world) {
		w.pause(true)
		pass(2 * day)
		w.pause(false)
	},
	"a stop": func(w *world) {
		w.Close()
		pass(2 * day)
		w.close()
		w.open()
	},
}

func TestRetryForLeavesOutTheTimeThatAnAttemptIsOverdue(t *testing.T) {
	for name, interrupt := range interruptions {
		t.Run(name, func(t *testing.T) {
			inWorld(t, queue.Options{RetryMin: minute, RetryMax: minute, RetryFor: hour}, func(t *testing.T, w *world) {
				w.serve(down)
				w.add("a")
				pass(19 * time.Minute)
				interrupt(w)
				pass(40*time.Minute - time.Second)
				expect(t, "state before its time", w.get("a").State, store.Pending)
				pass(time.Second)
				expect(t, "state and attempts", []any{w.get("a").State, w.get("a").Attempts}, "[dead 61]")
			})
		})
	}
}

func TestOurOwnTroubleUsesUpNoneOfRetryFor(t *testing.T) {
	for name, begin := range map[string]func(*world){
		"no lease":   func(w *world) { w.faulty.fail("Lease") },
		"no message": func(w *world) { w.faulty.fail("Get") },
		"no result":  func(w *world) { w.faulty.fail("Settle") },
		"no way to the application": func(w *world) {
			w.serve(func(context.Context, string, *forward.Recorder) error { return queue.Misdirected{Cause: errBroken} })
		},
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, queue.Options{RetryMin: minute, RetryMax: minute, RetryFor: 10 * minute}, func(t *testing.T, w *world) {
				w.serve(down)
				w.add("a")
				pass(4*time.Minute + 30*time.Second)
				begin(w)
				pass(30 * time.Minute)
				w.faulty.fail("")
				w.serve(down)
				pass(4 * time.Minute)
				expect(t, "state before its time", w.get("a").State, store.Pending)
				pass(2 * time.Minute)
				expect(t, "state after it", w.get("a").State, store.Dead)
			})
		})
	}
}

func TestNoJobDiesByOneAttemptAfterAnInterruption(t *testing.T) {
	for name, interrupt := range interruptions {
		t.Run(name, func(t *testing.T) {
			inWorld(t, queue.Options{RetryMin: hour, RetryFor: hour}, func(t *testing.T, w *world) {
				w.serve(down)
				w.add("a")
				interrupt(w)
				w.Wake(store.Queue{Endpoint: orders})
				pass(time.Hour - time.Second)
				expect(t, "state and attempts, with a probe", []any{w.get("a").State, w.get("a").Attempts}, "[pending 3]")
				pass(time.Second)
				expect(t, "state after one more", w.get("a").State, store.Dead)
			})
		})
	}
}

func TestJobsThatAreAlwaysOverdueStillDie(t *testing.T) {
	inWorld(t, queue.Options{Concurrency: 1, RetryMin: minute, RetryMax: minute, RetryFor: 10 * minute}, func(t *testing.T, w *world) {
		w.serve(after(time.Minute, down))
		w.add(series("a", 5)...)
		pass(time.Hour)
		expect(t, "pending", w.pending(), 0)
	})
}

func TestRetention(t *testing.T) {
	for _, kept := range []time.Duration{0, time.Minute} {
		t.Run(kept.String(), func(t *testing.T) {
			inWorld(t, queue.Options{Retention: new(option.Duration(kept))}, func(t *testing.T, w *world) {
				w.add("a")
				pass(kept - time.Second)
				expect(t, "before", w.get("a").State, store.Delivered)
				pass(2 * time.Second)
				expect(t, "after", w.get("a").State, store.Dropped)
			})
		})
	}
}

// backOff adds deliveries that app fails, as if it had done so for hours.
func (w *world) backOff(app application, names ...string) {
	w.serve(app)
	w.add(names...)
	ids := make([]store.JobID, len(names))
	for i, name := range names {
		ids[i] = w.ids[name]
	}
	_, err := w.faulty.Update(w.t.Context(), ids, func(d *store.Job) bool {
		d.Retries.Backoffs = 20
		return true
	})
	must(w.t, err)
	pass(2 * time.Second)
	expectWithin(w.t, "the wait", time.Until(w.get(names[0]).Due), 39*time.Minute, time.Hour)
	w.takeCalls()
}

func TestBacklogDrainsAtOnceWithNewTraffic(t *testing.T) {
	for name, outage := range map[string]application{"down": down, "500": answering(500), "404": answering(404)} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, queue.Options{Concurrency: 1}, func(t *testing.T, w *world) {
				backlog := series("old", 30)
				w.backOff(outage, backlog...)
				w.serve(answering(http.StatusOK))
				w.add("new")
				expect(t, "calls", w.takeCalls(), append([]string{"new"}, backlog...))
				expect(t, "pending deliveries and workers", []any{w.pending(), workers()}, "[0 0]")
			})
		})
	}
}

func TestBacklogDrainsWithinAMinuteWithoutTraffic(t *testing.T) {
	for name, outage := range map[string]application{"down": down, "502": answering(502), "503": answering(503), "504": answering(504)} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, queue.Options{}, func(t *testing.T, w *world) {
				w.backOff(outage, series("a", 4)...)
				due := w.get("a000").Due
				pass(10 * time.Minute)
				expect(t, "probes", w.takeCalls(), "[a000 a001 a002 a003 a000 a001 a002 a003 a000 a001]")
				expect(t, "the schedule", w.get("a000").Due, due)
				w.serve(answering(http.StatusOK))
				pass(time.Minute)
				expect(t, "pending", w.pending(), 0)
			})
		})
	}
}

func TestBacklogDrainsAfterARestart(t *testing.T) {
	inWorld(t, queue.Options{}, func(t *testing.T, w *world) {
		w.backOff(answering(http.StatusInternalServerError), series("a", 20)...)
		w.close()
		w.serve(answering(http.StatusOK))
		w.open()
		expect(t, "pending", w.pending(), 0)
	})
}

func TestProbesHeedRetryMin(t *testing.T) {
	inWorld(t, queue.Options{RetryMin: 10 * minute}, func(t *testing.T, w *world) {
		w.serve(down)
		w.add("a")
		pass(10*time.Minute - time.Second)
		expect(t, "attempts before it", len(w.times("a")), 1)
		pass(time.Second)
		expect(t, "attempts at it", len(w.times("a")), 2)
	})
}

func TestBadDeliveryDoesNotHideARecovery(t *testing.T) {
	inWorld(t, queue.Options{}, func(t *testing.T, w *world) {
		w.backOff(down, "bad1", "bad2", "a", "b")
		w.serve(picky(answering(http.StatusInternalServerError)))
		pass(3 * time.Minute)
		expect(t, "pending", w.pending(), 2)
	})
}

func TestBacklogThatIsRefusedDrainsWithinFiveMinutesWithoutTraffic(t *testing.T) {
	for _, status := range []int{http.StatusInternalServerError, http.StatusNotFound, http.StatusTooManyRequests} {
		for _, size := range []int{1, 40} {
			t.Run(fmt.Sprint(status, " ", size), func(t *testing.T) {
				inWorld(t, queue.Options{}, func(t *testing.T, w *world) {
					w.backOff(answering(status), series("a", size)...)
					pass(30 * time.Minute)
					expect(t, "probes", len(w.takeCalls()), 6)
					w.serve(answering(http.StatusOK))
					pass(5 * time.Minute)
					expect(t, "pending deliveries and workers", []any{w.pending(), workers()}, "[0 0]")
				})
			})
		}
	}
}

func TestProbesSlowDownOnceTheApplicationAnswers(t *testing.T) {
	inWorld(t, queue.Options{}, func(t *testing.T, w *world) {
		w.backOff(down, "a", "b")
		w.serve(answering(http.StatusInternalServerError))
		pass(30 * time.Minute)
		expect(t, "probes", len(w.takeCalls()), 8)
	})
}

func TestAttemptThatFailsDuringARecoveryIsNotLeftBehind(t *testing.T) {
	inWorld(t, queue.Options{}, func(t *testing.T, w *world) {
		w.backOff(down, "bad")
		w.serve(picky(after(10*time.Second, down)))
		pass(time.Minute)
		w.faulty.fail("Settle")
		pass(10 * time.Second)
		w.serve(answering(http.StatusOK))
		w.add("good")
		w.faulty.fail("")
		pass(time.Minute + time.Second)
		expect(t, "pending", w.pending(), 0)
	})
}

// An application whose database is down still takes the events that it has no use for.
func TestBacklogDrainsAfterAPartialOutage(t *testing.T) {
	inWorld(t, queue.Options{}, func(t *testing.T, w *world) {
		w.backOff(picky(answering(http.StatusInternalServerError)), series("bad", 20)...)
		w.add(series("good", 5)...)
		expect(t, "early attempts", len(w.times("bad")), 20)
		w.add("bad-last", "good-last")
		w.serve(answering(http.StatusOK))
		pass(2 * time.Second)
		expect(t, "pending", w.pending(), 0)
	})
}

func TestBacklogDrainsBehindJobsThatAlwaysFailAfterARestart(t *testing.T) {
	inWorld(t, queue.Options{}, func(t *testing.T, w *world) {
		w.backOff(down, append(series("bad", 40), series("c", 30)...)...)
		w.close()
		w.serve(picky(answering(http.StatusInternalServerError)))
		w.open()
		w.add("new")
		expect(t, "pending", w.pending(), 40)
	})
}

func TestBacklogDrainsBehindJobsThatAlwaysFail(t *testing.T) {
	inWorld(t, queue.Options{Concurrency: 1}, func(t *testing.T, w *world) {
		healthy := picky(answering(http.StatusInternalServerError))
		w.backOff(healthy, series("bad", 40)...)
		w.add("good")
		pass(5 * time.Minute)
		w.add("better")
		pass(5 * time.Minute)
		w.add("best")
		w.backOff(down, series("a", 30)...)
		pass(5 * time.Minute)
		w.serve(healthy)
		w.add("new")
		expect(t, "pending", w.pending(), 40)
	})
}

func TestBadDeliveryIsTriedEarlyOnlyNowAndThen(t *testing.T) {
	for status, want := range map[int]string{
		http.StatusInternalServerError: "[2s 5m2s 10m2s]",
		http.StatusBadGateway:          "[2s 5m2s 6m2s 7m2s 8m2s 9m2s 10m2s]",
	} {
		t.Run(fmt.Sprint(status), func(t *testing.T) {
			inWorld(t, queue.Options{}, func(t *testing.T, w *world) {
				w.backOff(picky(answering(status)), "bad")
				w.add(series("good", 20)...)
				pass(10 * time.Minute)
				expect(t, "early attempts", w.times("bad"), want)
			})
		})
	}
}

// Five minutes have one drain amid healthy traffic, two amid flaky traffic, and hardly a probe.
func TestJobsThatAlwaysFailAreNotHammered(t *testing.T) {
	const periods = 6
	for seed := range uint64(8) {
		random := rand.New(rand.NewPCG(seed, 0))
		status, flaky, bad := []int{500, 502}[seed%2], []float64{0, 0.3}[seed/2%2], []int{3, 60}[seed/4]
		t.Run(fmt.Sprintf("seed %d, %d with %d, %v flaky", seed, bad, status, flaky), func(t *testing.T) {
			inWorld(t, queue.Options{}, func(t *testing.T, w *world) {
				names := series("bad", bad)
				w.backOff(answering(status), names...)
				w.serve(func(ctx context.Context, name string, reply *forward.Recorder) error {
					if strings.HasPrefix(name, "flaky") && len(w.times(name)) == 1 {
						return down(ctx, name, reply)
					}
					return picky(answering(status))(ctx, name, reply)
				})
				// No due time comes this soon, so every attempt at a bad job is early.
				for n := 0; time.Since(w.start) < periods*5*time.Minute; n++ {
					kind := "good"
					if random.Float64() < flaky {
						kind = "flaky"
					}
					w.add(fmt.Sprint(kind, n, "."))
					pass(time.Duration(random.IntN(30_000)) * time.Millisecond)
				}
				pass(2 * time.Second)
				expect(t, "pending", w.pending(), bad)
				drains := periods + 1
				if flaky > 0 {
					drains *= 2
				}
				// The first drain tries them all. A later one ends at 16 failures, with up to three more under way.
				expectWithin(t, "early attempts", len(w.times("bad")), 1, bad+(drains-1)*min(bad, 16+3)+periods)
				for _, name := range names {
					expectWithin(t, "early attempts at "+name, len(w.times(name)), 0, drains+periods)
				}
			})
		})
	}
}

func TestSixteenFailuresInARowEndADrain(t *testing.T) {
	inWorld(t, queue.Options{Concurrency: 1}, func(t *testing.T, w *world) {
		w.backOff(picky(down), series("bad", 40)...)
		w.add("good")
		expect(t, "early attempts", len(w.times("bad")), 16)
		w.serve(answering(http.StatusOK))
		pass(time.Minute)
		expect(t, "pending", w.pending(), 0)
	})
}

func TestFailingDeliveriesHoldBackNoOther(t *testing.T) {
	const timeout = time.Minute
	for concurrency, longest := range map[int]time.Duration{8: 0, 2: 0, 1: timeout} {
		t.Run(fmt.Sprint("concurrency ", concurrency), func(t *testing.T) {
			inWorld(t, queue.Options{Concurrency: concurrency, RetryMax: second}, func(t *testing.T, w *world) {
				w.serve(picky(down))
				w.add(series("bad", 20)...)
				w.serve(picky(after(timeout, down)))
				pass(3 * timeout)
				w.takeCalls()
				good := series("good", 60)
				for _, name := range good {
					w.add(name)
					pass(5 * time.Second)
				}
				pass(timeout)
				for _, name := range good {
					d := w.get(name)
					if d.State != store.Delivered {
						t.Fatalf("%s is still %s", name, d.State)
					}
					expectWithin(t, "the wait of "+name, d.History[0].At.Sub(d.Accepted()), 0, longest+rounding)
				}
				expectWithin(t, "attempts at the failing ones", len(w.times("bad")), 5, 30)
			})
		})
	}
}

func TestNewDeliveriesHoldBackNoRetry(t *testing.T) {
	inWorld(t, queue.Options{Concurrency: 1, RetryMax: second}, func(t *testing.T, w *world) {
		w.serve(after(time.Second, picky(answering(http.StatusInternalServerError))))
		w.add("bad")
		w.add(series("good", 60)...)
		pass(30 * time.Second)
		expectWithin(t, "attempts", len(w.times("bad")), 10, 16)
	})
}
