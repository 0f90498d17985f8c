// Package store opens either of the two stores, and moves the contents of one to another.
package store

import (
	"context"
	"time"

	"github.com/caddyhookwall/caddy-hookwall/dedupe"
	"github.com/caddyhookwall/caddy-hookwall/internal/endpoints"
	"github.com/caddyhookwall/caddy-hookwall/internal/queue"
	"github.com/caddyhookwall/caddy-hookwall/internal/store/embedded"
	"github.com/caddyhookwall/caddy-hookwall/internal/store/valkey"
)

// The types of store.
const (
	Embedded = "embedded"
	Valkey   = "valkey"
)

// A Store is all that both stores do.
type Store interface {
	dedupe.Store
	queue.Store
	endpoints.Store

	// Forget ends the id and the body guard of each receipt with this id, and
	// what the notes under the id are for. It returns how many receipts that changed.
	Forget(ctx context.Context, id dedupe.Key) (receipts int, err error)
	// Receipts shows each receipt, bound token and note, some perhaps twice, with the
	// time that its marks have left. It leaves out the marks that a pending delivery holds.
	Receipts(ctx context.Context, visit func(dedupe.Delivery, *dedupe.Reply) error) error
	// MarksOf returns the marks of the receipt that follows a delivery's state.
	MarksOf(context.Context, queue.ID) (dedupe.Delivery, error)

	// Health returns why the store refuses new deliveries, or nil.
	Health(context.Context) error
	// Flush stores what is still in memory alone.
	Flush() error
	Close() error
}

// A Place says where a store is.
type Place struct {
	// Directory holds the embedded store, and with either what is not shared.
	Directory string
	// Valkey is nil for the embedded store, and has been checked.
	Valkey *valkey.Config
}

// Type returns Embedded or Valkey.
func (p Place) Type() string {
	if p.Valkey == nil {
		return Embedded
	}
	return Valkey
}

// Location is safe to show.
func (p Place) Location() string {
	if p.Valkey == nil {
		return p.Directory
	}
	location, _ := p.Valkey.Locate()
	return location
}

// Open fails only for what the operator must mend. The embedded store uses OnHealth alone.
func (p Place) Open(options valkey.Options) (Store, error) {
	if p.Valkey != nil {
		return valkey.Open(*p.Valkey, options)
	}
	return embedded.Open(p.Directory, embedded.Options{Now: time.Now, OnHealth: options.OnHealth})
}
