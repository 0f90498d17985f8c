package limiter

import (
	"context"
	"errors"
	"strings"
	"testing"
	"testing/synctest"
)

// lineUp has requests such as "a6", of source a for 6 bytes, wait behind the
// first, and returns the order in which they are served.
func lineUp(t *testing.T, requests string) string {
	var order []string
	synctest.Test(t, func(t *testing.T) {
		var m Memory
		all := strings.Fields(requests)
		served := make(chan string, len(all))
		for _, r := range all {
			// With a limit of one byte they go one at a time, so their order shows.
			go func() {
				if m.Take(t.Context(), Source{r[0]}, int64(r[1]-'0'), 1) == nil {
					served <- r
				}
			}()
			synctest.Wait()
		}
		for range all {
			r := <-served
			if synctest.Wait(); len(served) > 0 {
				t.Errorf("another request was served beside %s", r)
			}
			order = append(order, r)
			m.Return(int64(r[1] - '0'))
		}
	})
	return strings.Join(order, " ")
}

func TestTheOrderOfMemorysLine(t *testing.T) {
	for name, c := range map[string]struct{ requests, want string }{
		"the first and the smallest get equal bytes": {"a6 a6 a6 a6 a2 a2 a2 a2 a2 a2 a2", "a6 a2 a2 a2 a6 a2 a2 a2 a6 a2 a6"},
		"sources take turns":                         {"a6 a6 a6 a6 a6 b6 b6 c6", "a6 a6 b6 c6 a6 b6 a6 a6"},
	} {
		if got := lineUp(t, c.requests); got != c.want {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}

func TestMemoryIsExact(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var m Memory
		ctx, cancel := context.WithCancel(t.Context())
		results := make(chan error, 150)
		for range cap(results) {
			go func() { results <- m.Take(ctx, Source{}, 10, 1000) }()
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
