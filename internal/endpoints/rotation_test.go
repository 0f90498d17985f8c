package endpoints_test

import (
	"errors"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/caddyhookwall/caddy-hookwall/internal/endpoints"
)

func creation(key, owner string) endpoints.Creation {
	return endpoints.Creation{Change: endpoints.Change{Handler: new("billing"), Owner: &owner}, IdempotencyKey: key}
}

func (f *fixture) rotate(id string, r endpoints.Rotation) endpoints.View {
	f.t.Helper()
	v, err := f.Rotate(f.t.Context(), id, r)
	must(f.t, err)
	return v
}

func wantError(t *testing.T, want error) func(endpoints.View, error) {
	return func(v endpoints.View, err error) {
		t.Helper()
		if !errors.Is(err, want) || v.Secret != "" {
			t.Errorf("got %+v and %v, want %v", v, err, want)
		}
	}
}

func TestRacingRepeatsHaveOneResult(t *testing.T) {
	withManager(t, func(t *testing.T, f *fixture) {
		race := func(request func() (endpoints.View, error)) endpoints.View {
			var racers sync.WaitGroup
			views, firsts := make([]endpoints.View, 8), 0
			for i := range views {
				racers.Go(func() { views[i], _ = request() }) // a failure leaves no secret
			}
			racers.Wait()
			for _, v := range views {
				if v.Secret == "" || v.Secret != views[0].Secret || v.URL != views[0].URL || v.ID != views[0].ID {
					t.Errorf("got %+v and %+v", v, views[0])
				} else if !v.Repeated {
					firsts++
				}
			}
			if firsts != 1 {
				t.Errorf("%d were not told that they are repeats", firsts)
			}
			return views[0]
		}
		made := race(func() (endpoints.View, error) { return f.Create(t.Context(), creation("k", "acme")) })
		rotated := race(func() (endpoints.View, error) {
			return f.Rotate(t.Context(), made.ID, endpoints.Rotation{IdempotencyKey: "r"})
		})
		f.wantSecrets(made.URL, nil, rotated.Secret, made.Secret)
	})
}

func TestARepeatThatCannotHaveItsResultChangesNothing(t *testing.T) {
	withManager(t, func(t *testing.T, f *fixture) {
		ctx := t.Context()
		made, err := f.Create(ctx, creation("k", "acme"))
		must(t, err)
		if other, err := f.Create(ctx, creation("k", "globex")); err != nil || other.ID == made.ID {
			t.Errorf("another owner's key gave %+v, %v", other, err)
		}
		different := creation("k", "acme")
		different.Name = new("another")
		wantError(t, endpoints.ErrKeyReused)(f.Create(ctx, different))

		first, second := endpoints.Rotation{IdempotencyKey: "1"}, endpoints.Rotation{IdempotencyKey: "2", Overlap: new(0)}
		f.rotate(made.ID, first)
		latest := f.rotate(made.ID, second)
		f.rotate(made.ID, endpoints.Rotation{What: "key", Overlap: new(999_999)})
		wantError(t, endpoints.ErrAlreadyDone)(f.Create(ctx, creation("k", "acme")))
		wantError(t, endpoints.ErrAlreadyDone)(f.Rotate(ctx, made.ID, first))
		if again := f.rotate(made.ID, second); again.Secret != latest.Secret {
			t.Errorf("after the URL's rotation, the secret's repeat gave %+v", again)
		}
		time.Sleep(25 * time.Hour)
		wantError(t, endpoints.ErrAlreadyDone)(f.Rotate(ctx, made.ID, second))
		f.wantSecrets(made.URL, nil, latest.Secret)
	})
}

func TestASecondRotationKeepsWhatTheSenderUses(t *testing.T) {
	withManager(t, func(t *testing.T, f *fixture) {
		made := f.create(endpoints.Change{})
		lost := f.rotate(made.ID, endpoints.Rotation{Overlap: new(60)})
		got := f.rotate(made.ID, endpoints.Rotation{})
		f.wantSecrets(made.URL, nil, got.Secret, made.Secret)
		if !got.Secrets[1].Until.Equal(lost.Secrets[1].Until) {
			t.Errorf("the old secret's overlap has grown: %+v", got.Secrets)
		}
		lost = f.rotate(made.ID, endpoints.Rotation{What: "key"})
		f.rotate(made.ID, endpoints.Rotation{What: "key"})
		f.wantSecrets(made.URL, nil, got.Secret, made.Secret)
		f.wantSecrets(lost.URL, endpoints.ErrNotFound)
	})
}

func TestARotationToWhatIsInUseIsRefused(t *testing.T) {
	withManager(t, func(t *testing.T, f *fixture) {
		made := f.create(endpoints.Change{})
		next := f.rotate(made.ID, endpoints.Rotation{})
		for _, r := range []endpoints.Rotation{
			{NewKeys: endpoints.NewKeys{Secret: new(next.Secret + "\n")}, Overlap: new(0)},
			{NewKeys: endpoints.NewKeys{Secret: new(strings.TrimPrefix(next.Secret, "whsec_"))}},
			{NewKeys: endpoints.NewKeys{Secret: &made.Secret}},
			{Key: new(made.URL[1:]), Overlap: new(0)},
		} {
			if _, err := f.Rotate(t.Context(), made.ID, r); err == nil || !strings.Contains(err.Error(), "already") {
				t.Errorf("%+v gave %v", r, err)
			}
		}
		f.wantSecrets(made.URL, nil, next.Secret, made.Secret)
	})
}
