package limiter

import (
	"context"
	"errors"
	"slices"
	"testing"
	"testing/synctest"
)

// lineUp has requests wait behind one that fills the limit, and returns the order in which they are served.
func lineUp(t *testing.T, limit int64, sizes ...int64) (order []int64) {
	synctest.Test(t, func(t *testing.T) {
		var m Memory
		served := make(chan int64, len(sizes))
		for _, size := range slices.Concat([]int64{limit}, sizes) {
			// With a limit of one byte they go one at a time, so their order shows.
			go func() {
				if m.Take(t.Context(), size, 1) == nil {
					served <- size
				}
			}()
			synctest.Wait()
		}
		for range len(sizes) + 1 {
			size := <-served
			if synctest.Wait(); len(served) > 0 {
				t.Errorf("another request was served beside one of %d", size)
			}
			order = append(order, size)
			m.Return(size)
		}
	})
	return order[1:]
}

func TestMemoryServesTheOldestAndTheSmallestByTurns(t *testing.T) {
	got := lineUp(t, 6, 6, 6, 6, 2, 2, 2, 2, 2, 2, 2)
	if want := []int64{2, 2, 2, 6, 2, 2, 2, 6, 2, 6}; !slices.Equal(got, want) {
		t.Errorf("the order was %v, want %v", got, want)
	}
}

func TestMemoryIsExact(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var m Memory
		ctx, cancel := context.WithCancel(t.Context())
		results := make(chan error, 150)
		for range cap(results) {
			go func() { results <- m.Take(ctx, 10, 1000) }()
		}
		if synctest.Wait(); len(results) != 100 {
			t.Errorf("%d were let through, want 100", len(results))
		}
		m.Return(30)
		if synctest.Wait(); len(results) != 103 {
			t.Errorf("%d were let through after three had left, want 103", len(results))
		}
		cancel()
		for i := range cap(results) {
			if err := <-results; errors.Is(err, context.Canceled) != (i >= 103) {
				t.Errorf("request %d got %v", i, err)
			}
		}
		if m.used != 1000 || len(m.line) != 0 {
			t.Errorf("%d bytes are used and %d wait, want 1000 and none", m.used, len(m.line))
		}
	})
}
