package store

import (
	"strings"

	"github.com/oklog/ulid/v2"
)

// Key returns the id as both stores keep it: the ULID's 16 bytes, then the destination. Keys sort as Compare does.
func (id JobID) Key() string { return string(id.Message[:]) + id.Destination }

// JobIDOf is the reverse of JobID.Key.
func JobIDOf(key string) (id JobID) {
	id.Destination = key[min(len(key), len(ulid.ULID{})):]
	copy(id.Message[:], key)
	return id
}

// Key returns the name as both stores keep it: the endpoint, then a slash and the destination unless that is App.
func (q Queue) Key() string {
	if q.Destination == App {
		return q.Endpoint
	}
	return q.Endpoint + "/" + q.Destination
}

// QueueOf is the reverse of Queue.Key.
func QueueOf(key string) Queue {
	endpoint, destination, _ := strings.Cut(key, "/")
	return Queue{endpoint, destination}
}
