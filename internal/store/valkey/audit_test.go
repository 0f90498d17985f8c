package valkey

import (
	"strings"
	"testing"

	"github.com/caddyhookwall/caddy-hookwall/dedupe"
	"github.com/caddyhookwall/caddy-hookwall/internal/store"
	"github.com/caddyhookwall/caddy-hookwall/internal/store/valkey/valkeytest"
)

func TestVolatile(t *testing.T) {
	t.Parallel()
	const noFile, evicts = "no append-only file", "evicts queued deliveries"
	for _, program := range valkeytest.Need(t) {
		server := valkeytest.StartProgram(t, program,
			"user hosted on >x ~* +@all -config", "user noinfo on >x ~* +@all -info", "user blind on >x ~* +@all -config -info")
		expect := func(user string, config Config, want string) {
			t.Helper()
			config.URL = "redis://" + user + ":x@" + server.Address
			got := newFixture(t, config).Volatile()
			if !strings.Contains(got, want) || (got == "") != (want == "") {
				t.Errorf("%s with %+v: got %q, want %q", program, config, got, want)
			}
			if risks, _ := visit(t, config); strings.Contains(risks, "get no 202, because "+got) != (want != "") {
				t.Errorf("%s with %+v: the risks are %q", program, config, risks)
			}
		}
		for _, c := range []struct {
			appendOnly, memory, policy string
			config                     Config
			want                       string
		}{
			{"yes", "1gb", "noeviction", Config{}, ""},
			{"yes", "1gb", "volatile-lru", Config{}, ""},
			{"yes", "0", "allkeys-lru", Config{}, ""},
			{"yes", "1gb", "allkeys-lru", Config{}, evicts},
			{"yes", "1gb", "allkeys-random", Config{WaitReplicas: 1}, evicts},
			{"no", "0", "noeviction", Config{}, noFile},
			{"no", "0", "noeviction", Config{WaitReplicas: 1}, ""},
			{"no", "1gb", "allkeys-lru", Config{AllowVolatile: true}, ""},
		} {
			server.Do(t, "CONFIG", "SET", "appendonly", c.appendOnly, "maxmemory", c.memory, "maxmemory-policy", c.policy)
			expect("hosted", c.config, c.want)
			expect("noinfo", c.config, c.want)
		}
		expect("blind", Config{}, unchecked)
		expect("blind", Config{WaitReplicas: 1}, unchecked)
		expect("blind", Config{AllowVolatile: true}, "")
	}
}

func TestVolatileFollowsEachPrimary(t *testing.T) {
	t.Parallel()
	nodes := valkeytest.StartCluster(t)
	f := newFixture(t, Config{URL: nodes[0].URL()})
	expectCopy := func(volatile bool) {
		t.Helper()
		if found, err := f.Claim(t.Context(), delivery("1")); err != nil || found.State != dedupe.Duplicate || (found.Volatile != "") != volatile {
			t.Errorf("a copy got %+v, error %v", found, err)
		}
	}
	id, err := f.add(f.expect("1", dedupe.New), 0)
	must(t, err)
	expectCopy(false)

	nodes[2].Do(t, "CONFIG", "SET", "appendonly", "no")
	eventually(t, "the store to be volatile", func() bool { return f.Volatile() != "" })
	expectCopy(true)
	f.expectLease(limits{}, "leased")
	f.settle(id, store.Delivered)
	expectCopy(false)

	nodes[2].Do(t, "CONFIG", "SET", "appendonly", "yes")
	eventually(t, "the store to be durable", func() bool { return f.Volatile() == "" })
}
