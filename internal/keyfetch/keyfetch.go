// Package keyfetch gets senders' public keys over HTTPS.
//
// Anyone can send a request that names a key, so a fetch is never owed to one
// request: see [Fetcher.Certificate] and [Fetcher.Key] for what each allows.
// Which hosts may be asked is for the caller to check.
package keyfetch

import (
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/dgraph-io/ristretto/v2"
	"github.com/go-jose/go-jose/v4"
	"golang.org/x/sync/singleflight"

	"github.com/caddyhookwall/caddy-hookwall/limiter"
)

const (
	// freshFor is how soon a key that was withdrawn stops working.
	freshFor = time.Hour
	// pause is the least time between two fetches of one URL.
	pause = 10 * time.Second

	maxCached = 1024
	maxHints  = 16 << 10
	// maxTrusted bounds the trusted certificates. A sender brings about one a year.
	maxTrusted = 256
	// maxKeySets bounds the key sets. Each managed endpoint may name its own.
	maxKeySets = 16 << 10
)

// These two mean that the request can be refused. Any other error means that
// its sender should retry.
var (
	ErrNoSuchKey = errors.New("the sender publishes no such key")
	ErrOffline   = errors.New("the key is not in the cache, and may not be fetched for this request")
)

// A Query is one request's need of a URL.
type Query struct {
	// Context ends the wait, though not a fetch, which others may share. See also [WithClient].
	Context context.Context
	URL     string
	Now     time.Time
	// Offline allows only what is in the cache.
	Offline bool
}

// A Fetcher is safe for concurrent use.
//
// Ristretto may drop any write, so each limit on fetching rests on something
// else: budgets for URLs that a request names, and tables for all others.
type Fetcher struct {
	client  *http.Client
	flights singleflight.Group
	cached  *ristretto.Cache[string, entry]

	// trusted has the certificates that have verified a delivery, and keySets the configured key sets.
	trusted, keySets *table

	budgets, networks limiter.Counter
	// refused has the URLs that were over a budget, and proven the networks that real deliveries
	// came from. They are apart because forgers can fill the first.
	refused, proven *ristretto.Cache[string, struct{}]
}

// An entry is what is known of one URL. A failure leaves earlier keys in it.
type entry struct {
	certificate    *x509.Certificate
	keys           []jose.JSONWebKey
	fetched, tried time.Time
	failure        error
}

// New returns a Fetcher, which must be closed. A nil transport means the
// system's roots and the proxy that the environment names.
func New(transport http.RoundTripper) (*Fetcher, error) {
	f := &Fetcher{client: newClient(transport), trusted: newTable(maxTrusted), keySets: newTable(maxKeySets)}
	f.networks.Bounded = true
	var errs [3]error
	f.cached, errs[0] = newCache[entry](maxCached)
	f.refused, errs[1] = newCache[struct{}](maxHints)
	f.proven, errs[2] = newCache[struct{}](maxHints)
	if err := errors.Join(errs[:]...); err != nil {
		return nil, fmt.Errorf("making the key cache: %w", err)
	}
	return f, nil
}

// Close stops the caches' goroutines.
func (f *Fetcher) Close() {
	f.cached.Close()
	f.refused.Close()
	f.proven.Close()
}

func newCache[V any](size int64) (*ristretto.Cache[string, V], error) {
	return ristretto.NewCache(&ristretto.Config[string, V]{
		NumCounters: 10 * size, MaxCost: size, BufferItems: 64, IgnoreInternalCost: true,
	})
}

// remember stores a value. It waits because Set is asynchronous, and the next request must find the value.
func remember[V any](cache *ristretto.Cache[string, V], key string, value V) {
	cache.Set(key, value, 1)
	cache.Wait()
}

// within reports whether two times are less than span apart, in either order.
// That allows for requests that overtake each other, and a clock that was set back.
func within(span time.Duration, then, now time.Time) bool { return now.Sub(then).Abs() < span }

// share runs update once for all who want the URL just now.
func (f *Fetcher) share(url string, update func() (entry, error)) <-chan singleflight.Result {
	return f.flights.DoChan(url, func() (any, error) { return update() })
}

func (q Query) await(flight <-chan singleflight.Result) (entry, error) {
	select {
	case result := <-flight:
		return result.Val.(entry), result.Err
	case <-q.Context.Done():
		return entry{}, fmt.Errorf("waiting for the sender's key: %w", context.Cause(q.Context))
	}
}
