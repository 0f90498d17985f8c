package pipeline_test

import (
	"context"
	"testing"

	"github.com/caddyhookwall/caddy-hookwall/dedupe"
	"github.com/caddyhookwall/caddy-hookwall/schemes"
)

// A taggedStore notes the Facts.Endpoint of each claim that may become a receipt.
type taggedStore struct {
	dedupe.Store
	tags chan dedupe.Tag
}

func (s taggedStore) Claim(ctx context.Context, d dedupe.Delivery) (dedupe.Result, error) {
	if d.ID.TTL > 0 {
		s.tags <- d.Endpoint
	}
	return s.Store.Claim(ctx, d)
}

func TestEachReceiptOfAManagedEndpointCanBeFoundByAPurge(t *testing.T) {
	scheme, _ := schemes.Preset("standard_webhooks")
	ring, err := schemes.NewKeyring(scheme, []schemes.Key{{Secret: secret}}, 0)
	must(t, err)
	for handler, want := range map[string]dedupe.Tag{"": "", "billing": dedupe.NewTag("orders")} {
		g := open(t, idless(schemes.Body, schemes.Habits{}, config{Handler: handler, Resign: ring}))
		tags := make(chan dedupe.Tag, 10)
		g.store.Store = taggedStore{g.store.Store, tags}
		// These leave a receipt by id, one for the retry after a hang-up, and one for the id of a failure's retry.
		g.run(step{want: delivered, header: key("own"), body: "[]"}, leaving(step{want: delivered}), step{want: "500 app", app: crashes, body: "{}"})
		if close(tags); len(tags) != 3 {
			t.Errorf("there were %d claims", len(tags))
		}
		for got := range tags {
			if got != want {
				t.Errorf("with the handler %q, a receipt has the tag %q", handler, got)
			}
		}
	}
}
