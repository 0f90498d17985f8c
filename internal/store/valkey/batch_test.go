package valkey

import (
	"testing"

	"github.com/caddyhookwall/caddy-hookwall/internal/store/valkey/valkeytest"
)

func TestBurstThatWaitsTakesFewConnections(t *testing.T) {
	t.Parallel()
	const burst = 200
	servers := valkeytest.StartReplicas(t, 1, "maxclients 20")
	f := newFixture(t, Config{URL: servers[0].URL(), WaitReplicas: 1})
	add := func(int) error {
		_, err := f.add(nil, 0)
		return err
	}
	eventually(t, "the replica to confirm", func() bool { return add(0) == nil })
	must(t, each(make([]int, burst), add))

	// Now each waits for as long as it may.
	servers[1].Kill()
	must(t, each(make([]int, burst), func(int) error {
		if add(0) == nil {
			t.Error("a delivery was acknowledged without the replica")
		}
		return nil
	}))
	if rejected, err := servers[0].Info("rejected_connections"); rejected != 0 || err != nil {
		t.Errorf("the server rejected %v connections, error %v", rejected, err)
	}
}
