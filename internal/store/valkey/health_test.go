package valkey

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/caddyhookwall/caddy-hookwall/internal/store/valkey/valkeytest"
)

// expectHealthToFollow makes trouble and mends it. No delivery comes meanwhile.
func expectHealthToFollow(t *testing.T, config Config, phrase string, trouble, mend func()) {
	t.Helper()
	var reported atomic.Pointer[error]
	reported.Store(new(error))
	f := fixture{t: t, config: config, elapsed: new(atomic.Int64)}
	f.options.Reports.Health = func(err error) { reported.Store(&err) }
	s := f.another()
	trouble()
	eventually(t, phrase, func() bool {
		return strings.Contains(fmt.Sprint(s.Health(t.Context())), phrase) && *reported.Load() != nil
	})
	mend()
	eventually(t, "the recovery", func() bool { return s.Health(t.Context()) == nil && *reported.Load() == nil })
	s.enqueue(1)
}

func TestHealthNeedsWrites(t *testing.T) {
	t.Parallel()
	for phrase, setting := range map[string]string{"OOM": "maxmemory", "NOREPLICAS": "min-replicas-to-write"} {
		t.Run(phrase, func(t *testing.T) {
			t.Parallel()
			server := valkeytest.Start(t)
			expectHealthToFollow(t, Config{URL: server.URL()}, phrase,
				func() { server.Do(t, "CONFIG", "SET", setting, "1") }, func() { server.Do(t, "CONFIG", "SET", setting, "0") })
		})
	}
	t.Run("a replica", func(t *testing.T) {
		t.Parallel()
		server, primary := valkeytest.Start(t), valkeytest.Start(t)
		host, port, _ := strings.Cut(primary.Address, ":")
		expectHealthToFollow(t, Config{URL: server.URL()}, "READONLY",
			func() { server.Do(t, "REPLICAOF", host, port) }, func() { server.Do(t, "REPLICAOF", "NO", "ONE") })
	})
	t.Run("a failed snapshot", func(t *testing.T) {
		t.Parallel()
		snapshot := filepath.Join(t.TempDir(), "dump.rdb")
		server := valkeytest.Start(t, "save 3600 1", fmt.Sprintf("dir %q", filepath.Dir(snapshot)))
		expectHealthToFollow(t, Config{URL: server.URL()}, "MISCONF", func() {
			must(t, os.Mkdir(snapshot, 0o700))
			server.Do(t, "BGSAVE")
		}, func() {
			must(t, os.Remove(snapshot))
			server.Do(t, "SAVE")
		})
	})
	t.Run("a lost replica", func(t *testing.T) {
		t.Parallel()
		servers := valkeytest.StartReplicas(t, 1)
		expectHealthToFollow(t, Config{URL: servers[0].URL(), WaitReplicas: 1}, "0 replicas confirmed",
			servers[1].Kill, func() { must(t, servers[1].Start()) })
	})
	t.Run("one full node", func(t *testing.T) {
		t.Parallel()
		nodes := valkeytest.StartCluster(t)
		expectHealthToFollow(t, Config{URL: nodes[0].URL()}, "OOM",
			func() { nodes[1].Do(t, "CONFIG", "SET", "maxmemory", "1") }, func() { nodes[1].Do(t, "CONFIG", "SET", "maxmemory", "0") })
	})
}
