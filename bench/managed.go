package main

import (
	"context"
	"fmt"
	"net/http"

	"github.com/caddyhookwall/caddy-hookwall/internal/admin"
	"github.com/caddyhookwall/caddy-hookwall/internal/endpoints"
)

const (
	managedPath = "/webhooks"
	creators    = 256
	// stride is a prime, so that deliveries visit every endpoint, and not in the store's order.
	stride = 1_000_003
)

func urlKey(endpoint uint64) string { return fmt.Sprintf("%0*d", endpoints.KeyLength, endpoint) }

// fillEndpoints creates them through the admin API in the fixture's first
// trial, and sends the load to each of the first few in turn.
func fillEndpoints(stored, active int) step {
	return func(t *trial) error {
		paths := make([]string, t.scaled(active))
		for i := range paths {
			paths[i] = managedPath + "/" + urlKey(uint64(i))
		}
		t.load.path = func(number uint64) string { return paths[number*stride%uint64(len(paths))] }
		if _, filled := t.fillings[t.fixture]; filled {
			return nil
		}
		t.fillings[t.fixture] = filling{}
		if err := t.start(); err != nil {
			return err
		}
		defer t.server.Stop()
		api, transport := t.api(), &http.Transport{MaxIdleConnsPerHost: creators}
		defer transport.CloseIdleConnections()
		api.Transport = transport
		create := func(ctx context.Context, i uint64) error {
			_, err := admin.CreateEndpoint.Call(ctx, api, endpoints.Creation{Change: endpoints.Change{
				Handler: new("app"), Scheme: new("github"), Key: new(urlKey(i)), NewKeys: endpoints.NewKeys{Secret: new(secret)},
			}})
			return err
		}
		return inParallel(t.ctx, "endpoints", t.scaled(stored), creators, create)
	}
}

// sendToCached is sendNew, once each of the endpoints has had a delivery.
func sendToCached(count int) step {
	return func(t *trial) error {
		for t.load.answered.Load() < int64(t.scaled(count)) {
			if _, err := t.load.saturate(t.ctx, t.warmUp); err != nil {
				return err
			}
		}
		return sendNew(t)
	}
}
