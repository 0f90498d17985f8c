package gateway

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/caddyhookwall/caddy-hookwall/internal/endpoints"
	"github.com/caddyhookwall/caddy-hookwall/internal/store"
)

type failingRecords struct{ store.Endpoints }

var errStoreDown = errors.New("the store is down")

func (failingRecords) FindEndpoints(context.Context, store.EndpointQuery) ([]store.EndpointRecord, error) {
	return nil, errStoreDown
}

func TestAnEndpointThatCannotBeReadGetsNoOtherDirectivesPolicy(t *testing.T) {
	registry := endpoints.NewRegistry(failingRecords{}, time.Now)
	defer registry.Close()
	directives := &Directives{handlers: map[string][]*Managed{"billing": {new(Managed)}}}
	r := &Running{Catalog: &Catalog{directives, &runtime{registry: registry}}}
	if to, err := r.destination(t.Context(), store.Queue{Endpoint: "ep_01ARZ3NDEKTSV4RRFFQ69G5FAV"}); to != nil || !errors.Is(err, errStoreDown) {
		t.Errorf("got the destination %+v and the error %v, want only the store's error", to, err)
	}
	if to, err := r.destination(t.Context(), store.Queue{Endpoint: "renamed"}); to != nil || err != nil {
		t.Errorf("a name that is gone got the destination %+v and the error %v", to, err)
	}
}
