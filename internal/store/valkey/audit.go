package valkey

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/valkey-io/valkey-go"
)

// auditEvery paces the look at the server's settings, which can change at any time, and do with a failover.
const auditEvery = time.Second

const unchecked = "the server's persistence and eviction policy cannot be checked"

// Volatile implements store.Queues. It is "" until the first audit, before which Add stores
// nothing, so it is to be asked after Add. While the server is away, the last answer stands.
func (s *Store) Volatile() string { return *s.volatile.Load() }

// keepAuditing keeps Volatile current.
func (s *Store) keepAuditing(c *connection) {
	for pause(c.life, auditEvery) {
		risks, _ := s.audit(c, false) // the polls report a server that fails
		for _, risk := range risks {
			s.reportRisk(risk)
		}
	}
}

// audit reads the settings of each primary, and sets Volatile by them. It returns what could lose
// acknowledged deliveries, each with its fix. Afresh is for a connection's first audit.
func (s *Store) audit(c *connection, afresh bool) (risks []string, err error) {
	if err := c.readNodes(); afresh && len(c.settings) == 0 {
		return nil, err
	}
	volatile, primaries := "", 0
	for _, address := range slices.Sorted(maps.Keys(c.settings)) {
		node := c.settings[address]
		if afresh && node.before(7, 0) {
			return nil, fmt.Errorf("%s is version %s: Hookwall needs Valkey 8 or Redis 7", c.location, node["redis_version"])
		}
		if node["role"] != "slave" {
			primaries++
			risks, volatile = append(risks, node.risks(c.Config)...), cmp.Or(volatile, node.volatile(c.Config))
		}
	}
	// Without a primary, as in a failover, the last answer stands.
	if primaries > 0 && !c.AllowVolatile {
		s.volatile.Store(&volatile)
	}
	return risks, nil
}

// readNodes brings c.settings up to date, and returns the first failure. A node that does not answer keeps those that it had.
func (c *connection) readNodes() error {
	ctx, cancel := context.WithTimeout(c.life, callLimit)
	defer cancel()
	nodes, known := c.client.Nodes(), c.settings
	c.settings = map[string]settings{}
	var mu sync.Mutex
	return each(slices.Collect(maps.Keys(nodes)), func(address string) error {
		found, err := readSettings(ctx, nodes[address], known[address][configRefused] == "")
		if err != nil {
			found, err = known[address], c.explain(err)
		}
		mu.Lock()
		defer mu.Unlock()
		if found != nil {
			c.settings[address] = found
		}
		return err
	})
}

// settings are the fields of INFO, and what CONFIG adds to them. A server may keep any of them to itself.
type settings map[string]string

// configRefused marks the settings of a server that refuses CONFIG, as hosted ones do. It is not asked again, since it may log each refusal.
const configRefused = "config refused"

func readSettings(ctx context.Context, node valkey.Client, askConfig bool) (settings, error) {
	commands := []valkey.Completed{node.B().Info().Build()}
	if askConfig {
		commands = append(commands, node.B().ConfigGet().Parameter("appendfsync", "appendonly", "maxmemory", "maxmemory-policy").Build())
	}
	results := node.DoMulti(ctx, commands...)
	for _, result := range results {
		if err := result.Error(); err != nil && !refusesForGood(err) {
			return nil, err
		}
	}
	found := settings{configRefused: "yes"}
	if askConfig && results[1].Error() == nil {
		config, _ := results[1].AsStrMap() // what is missing counts as unknown
		found = settings{
			"appendfsync": config["appendfsync"], "maxmemory": config["maxmemory"], "maxmemory_policy": config["maxmemory-policy"],
			"aof_enabled": map[string]string{"yes": "1", "no": "0"}[config["appendonly"]],
		}
	}
	info, _ := results[0].ToString() // the same
	for line := range strings.Lines(info) {
		name, value, _ := strings.Cut(strings.TrimSpace(line), ":")
		found[name] = value
	}
	return found, nil
}

// refusesForGood tells a command that is unknown or forbidden from a server that cannot answer now.
func refusesForGood(err error) bool {
	refusal, answered := valkey.IsValkeyErr(err)
	return answered && !refusal.IsLoading() && !strings.HasPrefix(refusal.Error(), "BUSY")
}

// volatile returns why the server may lose what Add has stored, with the fix, or "".
// The volatile-* policies do not count: they evict only keys that expire, and no job or message does.
func (s settings) volatile(c Config) string {
	kept, bounded := s["aof_enabled"] == "1" || c.WaitAOF || c.WaitReplicas > 0, s["maxmemory"] != "0"
	switch policy := s["maxmemory_policy"]; {
	case !kept && s["aof_enabled"] == "0":
		return "the server has no append-only file, so its restart would lose queued deliveries: set appendonly yes, or add wait_replicas or allow_volatile"
	case bounded && strings.HasPrefix(policy, "allkeys"):
		return "the server evicts queued deliveries when it is full: set maxmemory-policy noeviction, or add allow_volatile"
	case !kept || bounded && policy == "":
		return unchecked + ": allow its user INFO, or add allow_volatile"
	}
	return ""
}

func (s settings) before(major, minor int) bool {
	var has [2]int
	_, err := fmt.Sscanf(s["redis_version"], "%d.%d", &has[0], &has[1])
	return err == nil && slices.Compare(has[:], []int{major, minor}) < 0
}

func (s settings) risks(c Config) (found []string) {
	if s["aof_enabled"] == "" && s["maxmemory_policy"] == "" {
		return []string{unchecked + ": allow its user INFO"}
	}
	note := func(holds bool, risk string) {
		if holds {
			found = append(found, risk)
		}
	}
	aof, policy := s["aof_enabled"] == "1", s["maxmemory_policy"]
	note(!aof && !c.WaitAOF, "the server has no append-only file, so its restart can lose acknowledged deliveries: "+
		"set appendonly yes and appendfsync always")
	note(aof && !c.WaitAOF && s["appendfsync"] != "always", "the server is not known to sync each write, so a crash of its machine "+
		"can lose acknowledged deliveries: set appendfsync always, or add wait_aof")
	note(c.WaitAOF && (!aof || s.before(7, 2)), "wait_aof needs appendonly yes on Valkey or on Redis 7.2, "+
		"so queued deliveries will get 503")
	note(c.WaitReplicas == 0 && (c.Sentinel != "" || cmp.Or(s["connected_slaves"], "0") != "0"),
		"a failover can lose acknowledged deliveries that a replica has not received yet: add wait_replicas")
	if s["maxmemory"] != "0" {
		note(strings.HasPrefix(policy, "allkeys"), "the server evicts any key when it is full, acknowledged deliveries included: "+
			"set maxmemory-policy noeviction")
		note(strings.HasPrefix(policy, "volatile"), "the server evicts receipts and nonces when it is full, which lets duplicates through: "+
			"set maxmemory-policy noeviction")
	}
	return found
}
