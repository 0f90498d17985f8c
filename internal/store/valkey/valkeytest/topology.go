package valkeytest

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/valkey-io/valkey-go"
)

// Durable are the settings under which a restart loses nothing.
const Durable = "appendonly yes\nappendfsync always"

// SentinelName is that of the primary that StartSentinels watches.
const SentinelName = "hooks"

// Need returns Programs. Without one it skips the test, or in CI fails it.
func Need(t testing.TB) []string {
	t.Helper()
	found := Programs()
	if len(found) == 0 && os.Getenv("CI") != "" {
		t.Fatal(ErrMissing)
	} else if len(found) == 0 {
		t.Skip(ErrMissing)
	}
	return found
}

// Start runs a server until the test ends.
func Start(t testing.TB, settings ...string) *Server {
	t.Helper()
	return StartProgram(t, Need(t)[0], settings...)
}

// StartProgram is Start for one of Programs.
func StartProgram(t testing.TB, program string, settings ...string) *Server {
	t.Helper()
	s, err := Launch(program, t.TempDir(), settings...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(s.Kill)
	return s
}

// Ask sends a command as the default user, and returns the reply as text.
func (s *Server) Ask(command ...string) (string, error) {
	client, err := valkey.NewClient(valkey.ClientOption{
		InitAddress: []string{s.Address}, ForceSingleClient: true, DisableCache: true, DisableRetry: true, PipelineMultiplex: -1,
	})
	if err != nil {
		return "", err
	}
	defer client.Close()
	reply, err := client.Do(context.Background(), client.B().Arbitrary(command...).Build()).ToAny()
	return fmt.Sprint(reply), err
}

// Do is Ask for a command that must work.
func (s *Server) Do(t testing.TB, command ...string) string {
	t.Helper()
	reply, err := s.Ask(command...)
	if err != nil {
		t.Fatalf("%q: %v", command, err)
	}
	return reply
}

// Info returns a number from INFO, or zero if there is none of that name.
func (s *Server) Info(name string) (float64, error) {
	info, err := s.Ask("INFO")
	_, rest, _ := strings.Cut(info, "\n"+name+":")
	value, _, _ := strings.Cut(rest, "\r")
	number, parseErr := strconv.ParseFloat(cmp.Or(value, "0"), 64)
	return number, cmp.Or(err, parseErr)
}

// Await repeats a command until its reply holds a text so many times.
func (s *Server) Await(t testing.TB, text string, times int, command ...string) {
	t.Helper()
	for deadline := time.Now().Add(patience); ; time.Sleep(20 * time.Millisecond) {
		if reply, err := s.Ask(command...); err == nil && strings.Count(reply, text) >= times {
			return
		} else if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %q from %q: %s, error %v", text, command, reply, err)
		}
	}
}

// StartCluster runs a Cluster of three primaries.
func StartCluster(t testing.TB, settings ...string) (nodes []*Server) {
	t.Helper()
	const count, slots = 3, 16384
	for n := range count {
		bus := freePort()
		node := Start(t, append(settings, "cluster-enabled yes", "cluster-port "+bus, "cluster-require-full-coverage no")...)
		node.Do(t, "CLUSTER", "ADDSLOTSRANGE", strconv.Itoa(n*slots/count), strconv.Itoa((n+1)*slots/count-1))
		node.Do(t, "CLUSTER", "SET-CONFIG-EPOCH", strconv.Itoa(n+1))
		for _, other := range nodes {
			other.Do(t, "CLUSTER", "MEET", host, node.port, bus)
		}
		nodes = append(nodes, node)
	}
	for _, node := range nodes {
		node.Await(t, "cluster_slots_ok:16384", 1, "CLUSTER", "INFO")
		node.Await(t, "cluster_state:ok", 1, "CLUSTER", "INFO")
	}
	return nodes
}

// StartClusterReplica adds a replica of one of StartCluster's nodes, and waits until all of them know it as that.
func StartClusterReplica(t testing.TB, nodes []*Server, primary *Server, settings ...string) *Server {
	t.Helper()
	bus, id := freePort(), primary.Do(t, "CLUSTER", "MYID")
	replica := Start(t, append(settings, "cluster-enabled yes", "cluster-port "+bus, "cluster-require-full-coverage no")...)
	for _, node := range nodes {
		node.Do(t, "CLUSTER", "MEET", host, replica.port, bus)
	}
	replica.Await(t, "cluster_slots_ok:16384", 1, "CLUSTER", "INFO")
	primary.Do(t, "CONFIG", "SET", "repl-diskless-sync-delay", "0")
	replica.Do(t, "CLUSTER", "REPLICATE", id)
	replica.Await(t, "master_link_status:up", 1, "INFO", "replication")
	for _, node := range nodes {
		node.Await(t, replica.Address+"@", 1, "CLUSTER", "REPLICAS", id)
	}
	return replica
}

// StartReplicas runs a primary, which comes first, and so many replicas.
func StartReplicas(t testing.TB, count int, settings ...string) []*Server {
	t.Helper()
	settings = append(settings, "repl-diskless-sync-delay 0")
	servers := []*Server{Start(t, settings...)}
	for range count {
		servers = append(servers, Start(t, append(settings, "replicaof "+host+" "+servers[0].port)...))
	}
	servers[0].Await(t, "state=online", count, "INFO", "replication")
	return servers
}

// StartSentinel runs a Sentinel that alone decides to replace the first of StartReplicas.
func StartSentinel(t testing.TB, servers []*Server) *Server {
	t.Helper()
	sentinel := Start(t, fmt.Sprintf("sentinel monitor %[1]s %s %s 1\nsentinel down-after-milliseconds %[1]s 2000\n"+
		"sentinel failover-timeout %[1]s 5000", SentinelName, host, servers[0].port))
	sentinel.Await(t, "master-link-status:ok", len(servers)-1, "SENTINEL", "REPLICAS", SentinelName)
	return sentinel
}
