package e2e

import (
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/caddyhookwall/caddy-hookwall/internal/store/valkey/valkeytest"
)

// withstand queues deliveries on three instances, before a backend that fails
// now and then, and has trouble come again and again. It logs the duplicates.
func withstand(t *testing.T, global string, trouble func(instances []*server, round int, load *senders)) {
	const seed = 6
	rounds := 1
	if atFullSize() {
		rounds = 5
	}
	app := startFlappingBackend(t, seed)
	instances := startInstances(t, 3, config{global: global, site: stripeEndpoint(queueBlock(quickRetries)) + app.proxy})
	load := startSenders(t, seed, instances...)
	for round := range rounds {
		load.awaitMore(t, 200)
		trouble(instances, round, load)
	}
	load.awaitMore(t, 200)
	t.Logf("rounds of trouble: %d", rounds)
	// The senders are faster than the workers, so long trouble leaves a backlog that outlasts one wait.
	load.finish()
	for left := instances[0].pending(t); left > 500; left = instances[0].pending(t) {
		eventually(t, "the backlog to shrink", func() bool { return instances[0].pending(t) < left-250 })
	}
	load.settle(t, app, instances[0])
	// None of this trouble may raise a false alarm.
	instances[0].operate("status").without(t, "LOSS")
}

func TestValkeyLosesNothingToAKilledInstance(t *testing.T) {
	withstand(t, onValkey(valkeytest.Start(t, valkeytest.Durable).URL()), func(instances []*server, round int, _ *senders) {
		instances[round%3].kill()
		instances[round%3].start()
	})
}

func TestValkeyLosesNothingToItsRestart(t *testing.T) {
	store := valkeytest.Start(t, valkeytest.Durable)
	withstand(t, onValkey(store.URL()), func([]*server, int, *senders) {
		store.Kill()
		must(t, store.Start())
	})
}

func TestValkeyLosesNothingToAFailover(t *testing.T) {
	servers := valkeytest.StartReplicas(t, 2, valkeytest.Durable)
	sentinel := valkeytest.StartSentinel(t, servers)
	primary := func() int {
		named := strings.ReplaceAll(sentinel.Do(t, "SENTINEL", "GET-MASTER-ADDR-BY-NAME", valkeytest.SentinelName), " ", ":")
		return slices.IndexFunc(servers, func(s *valkeytest.Server) bool { return named == "["+s.Address+"]" })
	}
	withstand(t, onValkey(sentinel.URL(), "sentinel "+valkeytest.SentinelName, "wait_replicas 1"), func(_ []*server, round int, load *senders) {
		old := primary()
		servers[old].Kill()
		eventually(t, "another primary", func() bool { return primary() != old })
		load.awaitMore(t, 50)
		if atFullSize() {
			must(t, servers[old].Start())
			servers[primary()].Await(t, "state=online", 2, "INFO", "replication")
		}
	})
}

// The URL names only the node that dies first. Until a replica takes over, all nodes refuse, as they do by default.
func TestValkeyLosesNothingToAClusterFailover(t *testing.T) {
	// Without the barrier, the second replica may leave for a primary that has none.
	const settings = valkeytest.Durable + "\ncluster-migration-barrier 2\n" +
		"cluster-node-timeout 2000\ncluster-replica-validity-factor 0\nrepl-diskless-sync-delay 0"
	nodes := valkeytest.StartCluster(t, settings)
	servers := []*valkeytest.Server{nodeOfHook(t, nodes)}
	// The store is healthy only if each primary has a replica to wait for. The one that dies gets a second.
	for _, primary := range slices.Concat(nodes, servers) {
		replica := valkeytest.StartClusterReplica(t, nodes, primary, settings)
		nodes = append(nodes, replica)
		if primary == servers[0] {
			servers = append(servers, replica)
		}
	}
	for _, node := range nodes {
		node.Do(t, "CONFIG", "SET", "cluster-require-full-coverage", "yes")
	}
	primary := func() int {
		return slices.IndexFunc(servers, func(s *valkeytest.Server) bool {
			info, _ := s.Ask("INFO", "replication") // one that is down is not it
			return strings.Contains(info, "role:master")
		})
	}
	withstand(t, onValkey(servers[0].URL(), "wait_replicas 1"), func(instances []*server, _ int, load *senders) {
		old, began := primary(), time.Now()
		servers[old].Kill()
		eventually(t, "another primary", func() bool { return primary() >= 0 })
		t.Logf("the Cluster's failover took %s", time.Since(began).Round(time.Millisecond))
		load.awaitMore(t, 50)
		for _, s := range instances {
			eventually(t, "each instance to work", func() bool { return s.pending(t) >= 0 })
		}
		t.Logf("all instances worked after %s", time.Since(began).Round(time.Millisecond))
		if atFullSize() {
			must(t, servers[old].Start())
			servers[old].Await(t, "master_link_status:up", 1, "INFO", "replication")
			servers[primary()].Await(t, "state=online", 2, "INFO", "replication")
		}
	})
}

// nodeOfHook finds where a Cluster keeps the endpoint "hook", whatever the prefix.
func nodeOfHook(t *testing.T, nodes []*valkeytest.Server) *valkeytest.Server {
	s := startCaddy(t, config{global: onValkey(nodes[0].URL(), "prefix probe"), site: stripeEndpoint("queue")})
	eventually(t, "a pause to be stored", func() bool { return s.operate("pause", "hook").code == 0 })
	s.stop()
	return nodes[slices.IndexFunc(nodes, func(node *valkeytest.Server) bool { return node.Do(t, "KEYS", "probe:*paused") != "[]" })]
}

func TestValkeyLosesNothingToASlowOrCutLink(t *testing.T) {
	link := valkeytest.StartLink(t, valkeytest.Start(t, valkeytest.Durable))
	withstand(t, onValkey(link.URL()), func(instances []*server, _ int, load *senders) {
		link.Delay.Store(int64(50 * time.Millisecond))
		load.awaitMore(t, 16)
		link.Delay.Store(0)
		for _, fail := range []func(bool){
			link.Deaf.Store, link.Cut.Store,
			func(on bool) { link.Delay.Store(map[bool]int64{true: int64(time.Second)}[on]) },
		} {
			failures := len(instances[0].logLines("logger", "hookwall.store", "level", "error"))
			fail(true)
			eventually(t, "the link to count as failed", func() bool {
				return len(instances[0].logLines("logger", "hookwall.store", "level", "error")) > failures
			})
			fail(false)
			eventually(t, "the link to work", func() bool { return instances[0].pending(t) >= 0 })
			load.awaitMore(t, 50)
		}
	})
}

// The claims lapse by the server's own clock here, which takes ten seconds.
func TestValkeyClaimLastsAsLongAsItsInstanceWorks(t *testing.T) {
	t.Parallel()
	app := startBackend(t)
	instances := startInstances(t, 3, config{global: onValkey(valkeytest.Start(t).URL()), site: stripeEndpoint("") + app.proxy})
	release := app.hold(t)
	var answers []<-chan answer
	for i, s := range instances {
		answers = append(answers, inBackground(func() answer { return s.send(nthEvent(i)) }))
		app.awaitCount(t, i+1)
	}
	app.answerWith(nil)
	working, killed, stalled := instances[0], instances[1], instances[2]
	killed.kill()
	must(t, stalled.process.Signal(syscall.SIGSTOP))
	t.Cleanup(func() { _ = stalled.process.Signal(syscall.SIGCONT) })
	began := time.Now()
	working.send(nthEvent(1)).want(t, inProgress)
	for _, i := range []int{1, 2} {
		eventually(t, "a claim to lapse", func() bool { return working.send(nthEvent(i)).outcome() == delivered })
	}
	wantWithin(t, "the lapse", began, 11*time.Second)
	working.send(nthEvent(0)).want(t, inProgress)

	must(t, stalled.process.Signal(syscall.SIGCONT))
	release()
	(<-answers[0]).want(t, delivered)
	(<-answers[2]).want(t, delivered)
	stalled.awaitLog(t, "level", "error", "id", "evt_2")
	working.sendMany(3, 1, nthEvent).want(t, tally{duplicate: 3})
	app.wantCount(t, 5)
}
