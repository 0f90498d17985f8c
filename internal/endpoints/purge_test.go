package endpoints_test

import (
	"errors"
	"testing"

	"github.com/caddyhookwall/caddy-hookwall/internal/endpoints"
)

func TestAPurgeThatFailsCanBeRepeatedButNotUndone(t *testing.T) {
	withManager(t, func(t *testing.T, f *fixture) {
		ctx, calls := t.Context(), 0
		e, err := f.Create(ctx, endpoints.Creation{Change: endpoints.Change{Handler: new("billing")}})
		must(t, err)
		purge := func(rest, want error, wantCalls int) {
			t.Helper()
			err := f.Registry.Purge(ctx, e.ID, func() error {
				calls++
				return rest
			})
			if !errors.Is(err, want) || calls != wantCalls {
				t.Fatalf("got %v after %d calls, want %v after %d", err, calls, want, wantCalls)
			}
		}
		purge(nil, endpoints.ErrNotDeleted, 0)
		_, err = f.SetDeleted(ctx, e.ID, true)
		must(t, err)
		full := errors.New("the disk is full")
		purge(full, full, 1)
		if _, err := f.SetDeleted(ctx, e.ID, false); !errors.Is(err, endpoints.ErrPurging) {
			t.Errorf("the restore gave %v", err)
		}
		_, err = f.ByID(ctx, e.ID)
		must(t, err)
		purge(nil, nil, 2)
		if _, err := f.ByID(ctx, e.ID); !errors.Is(err, endpoints.ErrNotFound) {
			t.Errorf("a request still finds it: %v", err)
		}
		purge(nil, endpoints.ErrNotFound, 3)
	})
}
