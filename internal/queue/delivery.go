// Package queue keeps accepted deliveries in a store, and offers each to the
// application until that answers 2xx. It knows nothing of Caddy.
package queue

import (
	"io"
	"net/http"
	"time"

	"github.com/oklog/ulid/v2"
)

// An ID names a delivery. IDs sort by the time of acceptance.
type ID = ulid.ULID

// A State is where a delivery is in its life.
type State string

// The states. A store removes a delivery that is changed to Dropped.
const (
	Pending   State = "pending"
	Delivered State = "delivered"
	Dead      State = "dead"
	Dropped   State = "dropped"
)

// A Delivery is the part of a queued request that changes. Here and below, the
// field numbers are the storage format: add new ones, and never reuse one.
type Delivery struct {
	ID       ID     `cbor:"-"`
	Endpoint string `cbor:"1,keyasint"`
	// SenderID is the id that the duplicate check goes by, which may be a digest.
	SenderID string `cbor:"2,keyasint,omitempty"`
	Event    string `cbor:"3,keyasint,omitempty"`
	// Size is that of the stored request, in bytes.
	Size  int64 `cbor:"4,keyasint"`
	State State `cbor:"5,keyasint"`
	// Due is when a pending delivery is tried again, or zero for at once. In the
	// other states it is when the delivery expires.
	Due time.Time `cbor:"6,keyasint,omitzero"`
	// Attempts counts all of them, and History holds the latest.
	Attempts int       `cbor:"7,keyasint,omitempty"`
	History  []Attempt `cbor:"8,keyasint,omitempty"`
	Retries  Retries   `cbor:"9,keyasint,omitzero"`
	// URL, if a replay set it, replaces the request's.
	URL string `cbor:"10,keyasint,omitempty"`
	// Awaited is how long after Add its sender waits for the answer, which only that process can relay.
	Awaited time.Duration `cbor:"-"`
}

// Accepted returns when the sender was answered.
func (d *Delivery) Accepted() time.Time { return d.ID.Timestamp() }

// Retries is the progress of a failing delivery. A replay resets it.
type Retries struct {
	// Since is the first failure, from which Policy.RetryFor counts.
	Since time.Time `cbor:"1,keyasint,omitzero"`
	// Backoffs counts the failures of attempts that were due, and Hurries
	// those of attempts made early because the application seemed well again.
	Backoffs int `cbor:"2,keyasint,omitempty"`
	Hurries  int `cbor:"3,keyasint,omitempty"`
	// Firm forbids an attempt before Due.
	Firm bool `cbor:"4,keyasint,omitempty"`
	// Suspect says that the application refuses this delivery while it takes others.
	Suspect bool `cbor:"5,keyasint,omitempty"`
}

// An Attempt is how one offer to the application ended.
type Attempt struct {
	Number int           `cbor:"1,keyasint"`
	At     time.Time     `cbor:"2,keyasint"`
	Took   time.Duration `cbor:"3,keyasint"`
	// Status is zero if there was no answer, and Reply is the start of its body.
	Status int    `cbor:"4,keyasint,omitempty"`
	Reply  string `cbor:"5,keyasint,omitempty"`
	// Error says why there was no answer, or why it does not count.
	Error string `cbor:"6,keyasint,omitempty"`
}

// Succeeded reports whether the application took the delivery.
func (a *Attempt) Succeeded() bool { return a.Status/100 == 2 && a.Error == "" }

// NotStored is the value of a header that held a token, until signing afresh
// puts that back. It is part of the storage format.
const NotStored = "not-stored"

// A Request is the part of a delivery that never changes.
type Request struct {
	Method string `cbor:"1,keyasint"`
	Host   string `cbor:"2,keyasint"`
	// Target is the path and query as they arrived. Path is the escaped path
	// at the point where it was the guarded one, which may be after a rewrite.
	Target     string      `cbor:"3,keyasint"`
	Path       string      `cbor:"4,keyasint"`
	TLS        bool        `cbor:"5,keyasint,omitempty"`
	RemoteAddr string      `cbor:"6,keyasint,omitempty"`
	LocalAddr  string      `cbor:"7,keyasint,omitempty"`
	Header     http.Header `cbor:"8,keyasint,omitempty"`
	Body       []byte      `cbor:"9,keyasint,omitempty"`

	// These are the values of the Hookwall-* headers, beside Delivery.Event.
	Scheme    string `cbor:"10,keyasint,omitempty"`
	ID        string `cbor:"11,keyasint,omitempty"`
	Timestamp string `cbor:"12,keyasint,omitempty"`
	Signed    string `cbor:"13,keyasint,omitempty"`
	Slot      string `cbor:"14,keyasint,omitempty"`

	// Stored, if set, is called by Add once the store has the request, so that
	// Body's memory is not held while the sender waits for an answer.
	Stored func() `cbor:"-"`
	// Lend is set for an attempt that counts against body_memory. It turns Body into a
	// reader that holds less, after which the bytes must be let go. It is called once.
	Lend func(body []byte) io.ReadCloser `cbor:"-"`
}
