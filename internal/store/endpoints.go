package store

import (
	"context"
	"crypto/sha256"
	"errors"
)

// The refusals of SaveEndpoint.
var (
	ErrChanged  = errors.New("the endpoint was changed meanwhile")
	ErrKeyTaken = errors.New("another endpoint has this key")
)

// Endpoints keep the records of managed endpoints.
type Endpoints interface {
	// SaveEndpoint is atomic and durable. It returns ErrChanged unless the
	// record is the successor of the stored one, or ErrKeyTaken.
	SaveEndpoint(context.Context, EndpointRecord) error
	// FindEndpoints returns the records that a query picks, in the order of their ids.
	FindEndpoints(context.Context, EndpointQuery) ([]EndpointRecord, error)
	// Purge erases an endpoint's record and the receipts with its Facts.Endpoint. The caller has dropped its jobs.
	Purge(ctx context.Context, id string) error
}

// A KeyHash finds an endpoint without the store holding its URL key.
type KeyHash [sha256.Size]byte

// An EndpointRecord is a managed endpoint as a store sees it. The field numbers are the storage format.
type EndpointRecord struct {
	ID string `cbor:"-"`
	// Version is 1 for a new record, and rises by one with each change.
	Version uint64 `cbor:"1,keyasint"`
	// Keys each belong to one record at most. Tags may be shared, and hold no NUL.
	Keys []KeyHash `cbor:"2,keyasint"`
	Tags []string  `cbor:"3,keyasint,omitempty"`
	Data []byte    `cbor:"4,keyasint"`
	// Doubtful is set by a repair that may have found an earlier version, whose secrets were retired.
	Doubtful bool `cbor:"5,keyasint,omitempty"`
}

// An EndpointQuery picks the record with an ID, or else the one with a Key. With
// neither it picks up to Limit records after the id After: those with the Tag, or all for an empty one.
type EndpointQuery struct {
	ID         string
	Key        KeyHash
	Tag, After string
	Limit      int
}
