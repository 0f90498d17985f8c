package valkey

import (
	"crypto/rand"
	"crypto/sha256"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	"github.com/caddyhookwall/caddy-hookwall/dedupe"
	"github.com/caddyhookwall/caddy-hookwall/internal/store/storetest"
	"github.com/caddyhookwall/caddy-hookwall/internal/store/valkey/valkeytest"
)

// The server expires keys by its own clock, which must not reach the tests'.
var epoch = time.Now().Add(24 * time.Hour).Truncate(time.Second)

// A fixture is a store with a prefix of its own, and a clock that only the test moves.
type fixture struct {
	*Store
	t       *testing.T
	config  Config
	options Options
	elapsed *atomic.Int64
}

func newFixture(t *testing.T, config Config) *fixture {
	config.Prefix = rand.Text()
	return (&fixture{t: t, config: config, elapsed: new(atomic.Int64)}).another()
}

// another is a second instance on the same data.
func (f fixture) another() *fixture {
	f.open()
	f.t.Cleanup(func() { _ = f.Close() }) // some tests end with the server down
	return &f
}

func (f *fixture) open() {
	var err error
	f.options.clock = f.Now
	f.Store, err = Open(f.config, f.options)
	must(f.t, err)
	must(f.t, f.Health(f.t.Context()))
}

func (f *fixture) Now() time.Time { return epoch.Add(time.Duration(f.elapsed.Load())) }

// Advance is for an instance that keeps renewing what it holds.
func (f *fixture) Advance(by time.Duration) {
	f.upkeep.Lock()
	defer f.upkeep.Unlock()
	f.elapsed.Add(int64(by))
	f.renew(f.t.Context(), 0)
}

func (f *fixture) Expire() {
	must(f.t, f.eachShard(f.t.Context(), func(shard int) error { return f.tend(f.current.Load(), shard, new(int64)) }))
}

func (f *fixture) SameShard(a, b string) bool { return f.current.Load().same(shardOf(a), shardOf(b)) }

func (f *fixture) Disturb(idle bool) {
	if idle && len(f.current.Load().shards) == 1 {
		must(f.t, f.Close())
		f.open()
	} else {
		f.renew(f.t.Context(), 0)
	}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func delivery(id string) dedupe.Delivery {
	return dedupe.Delivery{ID: dedupe.Mark{Key: dedupe.NewKey(dedupe.IDKind, "orders", id), TTL: time.Hour}, Body: sha256.Sum256([]byte(id))}
}

func (f *fixture) expect(id string, want dedupe.State) dedupe.Claim {
	f.t.Helper()
	result, err := f.Claim(f.t.Context(), delivery(id))
	if err != nil || result.State != want {
		f.t.Fatalf("%s has state %d and error %v, want state %d", id, result.State, err, want)
	}
	return result.Claim
}

func runContract(t *testing.T, config Config) {
	open := func(t *testing.T) storetest.Subject { return newFixture(t, config) }
	t.Run("receipts", func(t *testing.T) { storetest.Run(t, open) })
	t.Run("queue", func(t *testing.T) { storetest.RunQueue(t, open) })
	t.Run("endpoints", func(t *testing.T) { storetest.RunEndpoints(t, open) })
	t.Run("memos", func(t *testing.T) { storetest.RunMemos(t, open) })
}

func TestContract(t *testing.T) {
	t.Parallel()
	for _, program := range valkeytest.Need(t) {
		t.Run(filepath.Base(program), func(t *testing.T) {
			t.Parallel()
			runContract(t, Config{URL: valkeytest.StartProgram(t, program).URL() + "/3"})
		})
	}
	t.Run("cluster", func(t *testing.T) {
		t.Parallel()
		runContract(t, Config{URL: valkeytest.StartCluster(t)[1].URL()})
	})
	t.Run("sentinel", func(t *testing.T) {
		t.Parallel()
		sentinel := valkeytest.StartSentinel(t, valkeytest.StartReplicas(t, 1))
		runContract(t, Config{URL: sentinel.URL(), Sentinel: valkeytest.SentinelName, WaitReplicas: 1})
	})
}
