package valkey

import (
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/caddyhookwall/caddy-hookwall/internal/store"
	"github.com/caddyhookwall/caddy-hookwall/internal/store/valkey/valkeytest"
)

const emptied, rolledBack = "emptied or replaced", "an earlier state"

// witnessed is a fixture with a directory, which counts the losses that its instances report.
func witnessed(t *testing.T, config Config) (f *fixture, reported *atomic.Int64) {
	reported = new(atomic.Int64)
	options := Options{Directory: t.TempDir(), Reports: store.Reports{Lost: func(store.Loss) { reported.Add(1) }}}
	return fixture{t: t, config: config, options: options, elapsed: new(atomic.Int64)}.another(), reported
}

// expectLosses has each shard checked, and then wants a loss for each phrase.
func (f *fixture) expectLosses(phrases ...string) (losses []store.Loss) {
	f.t.Helper()
	eventually(f.t, "the losses", func() bool {
		c := f.current.Load()
		if c == nil || each(c.shardNumbers(), func(shard int) error { return f.tend(c, shard, new(int64)) }) != nil {
			return false
		}
		var err error
		losses, err = f.Losses(f.t.Context())
		return err == nil && len(losses) >= len(phrases) && len(f.unsaved.list()) == 0
	})
	for i, loss := range losses {
		if i >= len(phrases) || !strings.Contains(loss.Cause, phrases[i]) {
			f.t.Fatalf("the losses are %v, want %q", losses, phrases)
		}
	}
	return losses
}

func restart(t *testing.T, server *valkeytest.Server) {
	t.Helper()
	server.Kill()
	must(t, server.Start())
}

func TestFlushIsOneLossForAllInstances(t *testing.T) {
	t.Parallel()
	server := valkeytest.Start(t)
	a, reported := witnessed(t, Config{URL: server.URL()})
	b := a.another()
	a.enqueue(1)
	a.expectLosses()

	server.Do(t, "FLUSHALL")
	// New deliveries do not hide it.
	a.enqueue(3)
	loss := b.expectLosses(emptied)[0]
	must(t, a.Close())
	a.open()
	must(t, a.Acknowledge(t.Context(), loss.At.Add(-time.Millisecond)))
	a.expectLosses(emptied)
	must(t, a.Acknowledge(t.Context(), loss.At))
	b.expectLosses()
	if reported.Load() != 1 {
		t.Errorf("it was reported %d times", reported.Load())
	}
}

func TestEachRollbackIsALoss(t *testing.T) {
	t.Parallel()
	server := valkeytest.Start(t, "appendonly no")
	f, _ := witnessed(t, Config{URL: server.URL()})
	f.enqueue(1)
	server.Do(t, "SAVE")
	restart(t, server)
	var want []string
	for range 2 {
		f.expectLosses(want...)
		server.Do(t, "SAVE")
		f.enqueue(1)
		f.Advance(time.Minute)
		restart(t, server)
		want = append(want, rolledBack)
	}
	f.expectLosses(want...)
}

func TestLossWhileStoppedIsFoundAtTheStart(t *testing.T) {
	t.Parallel()
	server := valkeytest.Start(t, "appendonly no")
	f, reported := witnessed(t, Config{URL: server.URL()})
	stopped := func(meanwhile func()) {
		f.enqueue(1)
		must(t, f.Close())
		meanwhile()
		f.open()
	}
	stopped(func() { server.Do(t, "SAVE") })
	f.expectLosses()
	stopped(func() { restart(t, server) })
	f.expectLosses(rolledBack)
	stopped(func() { server.Do(t, "FLUSHALL") })
	f.expectLosses(emptied)
	stopped(func() { f.config.Prefix = "another" })
	f.expectLosses()
	if reported.Load() != 2 {
		t.Errorf("%d were reported", reported.Load())
	}
}

func TestEmptiedClusterNodeIsOneLoss(t *testing.T) {
	t.Parallel()
	nodes := valkeytest.StartCluster(t)
	f, _ := witnessed(t, Config{URL: nodes[0].URL()})
	for _, node := range nodes {
		node.Do(t, "FLUSHALL")
		// The polls may be noting it for other shards.
		f.expectLosses(emptied)
		f.Advance(0)
		must(t, f.Acknowledge(t.Context(), f.expectLosses(emptied)[0].At))
		f.expectLosses()
	}
}

func TestWritesThatNoReplicaConfirmedAreNoLoss(t *testing.T) {
	t.Parallel()
	servers := valkeytest.StartReplicas(t, 1, "appendonly no")
	f, _ := witnessed(t, Config{URL: servers[0].URL(), WaitReplicas: 1})
	eventually(t, "the replica to confirm", func() bool {
		_, err := f.add(nil, 0)
		return err == nil
	})
	// The snapshot stands for what the replica has.
	servers[0].Do(t, "SAVE")
	servers[1].Kill()
	_, err := f.add(nil, 0)
	wantError(t, err, servers[0].Address)
	f.expectLosses()
	restart(t, servers[0])
	f.expectLosses()
}

func TestOnlyTheLatestLossesAreKept(t *testing.T) {
	t.Parallel()
	f, _ := witnessed(t, Config{URL: valkeytest.Start(t).URL()})
	var causes []string
	for n := range store.MaxLosses + 2 {
		causes = append(causes, "Number "+number(n)+" is gone")
		f.noteLoss(t.Context(), causes[n])
		f.noteLoss(t.Context(), causes[n])
	}
	f.expectLosses(causes[2:]...)
}
