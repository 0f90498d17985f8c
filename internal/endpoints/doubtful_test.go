package endpoints_test

import (
	"strings"
	"testing"

	"github.com/caddyhookwall/caddy-hookwall/internal/endpoints"
	"github.com/caddyhookwall/caddy-hookwall/internal/store"
)

// createDoubtful returns an endpoint with the secret "retired", as a repair may leave it.
func (f *fixture) createDoubtful() endpoints.View {
	v := f.create(endpoints.Change{NewKeys: endpoints.NewKeys{Secret: new("retired")}})
	records, err := f.FindEndpoints(f.t.Context(), store.EndpointQuery{ID: v.ID})
	must(f.t, err)
	records[0].Version, records[0].Doubtful = records[0].Version+1, true
	must(f.t, f.SaveEndpoint(f.t.Context(), records[0]))
	return v
}

func TestADoubtfulEndpointIsDisabledUntilItIsEnabledOrRotated(t *testing.T) {
	withManager(t, func(t *testing.T, f *fixture) {
		ctx, a, b := t.Context(), f.createDoubtful(), f.createDoubtful()
		// None of these is the operator's word on the secrets.
		_, err := f.Manager.Update(ctx, a.ID, endpoints.Change{Name: new("renamed")})
		must(t, err)
		f.useKeys("second key", "first key")
		_, err = f.Rekey(ctx, "", 10)
		must(t, err)
		if v, err := f.Manager.Get(ctx, a.ID); v.State != endpoints.Disabled || !strings.Contains(v.Problem, "a repair") {
			t.Errorf("it is %s, with the problem %q: %v", v.State, v.Problem, err)
		}
		if s, err := f.Survey(ctx, func(*endpoints.View, bool) {}); s.Disabled != 2 || len(s.Troubled) != 2 {
			t.Errorf("the survey is %+v, %v", s, err)
		}

		_, err = f.SetDisabled(ctx, a.ID, false)
		must(t, err)
		_, err = f.Rotate(ctx, b.ID, endpoints.Rotation{NewKeys: endpoints.NewKeys{Secret: new("fresh")}})
		must(t, err)
		f.wantSecrets(b.URL, nil, "fresh")
		if s, err := f.Survey(ctx, func(*endpoints.View, bool) {}); s.Enabled != 2 || len(s.Troubled) != 0 {
			t.Errorf("the survey is %+v, %v", s, err)
		}
	})
}
