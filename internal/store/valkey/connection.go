package valkey

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"time"

	"github.com/valkey-io/valkey-go"
)

const (
	// callLimit lets a sender have its 503 within 2 s, and waitLimit leaves WAIT time to say that it fell short.
	callLimit = 1700 * time.Millisecond
	waitLimit = 1500 * time.Millisecond
	// A request above largeRequest gets a connection to itself, and more time.
	largeRequest      = 256 << 10
	slowestBytesPerMs = 2 << 10

	formatVersion = 2
)

// shardTags are hash tags whose slots lie evenly across a Cluster. Other servers use only the first.
var shardTags = strings.Fields("6u by 25 f9 tf db o2 gg 8c 06 po 4v ed m1 fa iq k4 ca 4h x5 63 ez 2s yk z6 rc ab i7 c9 tx gy p8")

// A connection is a client of the server, from when it works until it fails.
type connection struct {
	*target
	client valkey.Client
	// Ending it closes every socket, which frees callers wherever the client has them waiting.
	life context.Context
	end  context.CancelFunc
	// shards holds each one's two declared keys, which never exist. While their slot is being
	// moved, a Cluster therefore refuses a script at the start, and not halfway through.
	shards [][]string
	// clock is nil for the server's.
	clock func() time.Time
}

func connect(ctx context.Context, t *target, addresses []string, clock func() time.Time) (c *connection, err error) {
	c = &connection{target: t, clock: clock}
	c.life, c.end = context.WithCancel(ctx)
	option := valkey.ClientOption{
		InitAddress: slices.Clone(addresses), Username: t.user, Password: t.password, SelectDB: t.database,
		Dialer: net.Dialer{Timeout: callLimit}, DialCtxFn: c.dial,
		// dial does the handshake, but this decides which port of a Cluster's node the client takes.
		TLSConfig:    t.tls,
		DisableCache: true, DisableRetry: true, PipelineMultiplex: -1, BlockingPoolCleanup: time.Minute,
		ReadBufferEachConn: 32 << 10, WriteBufferEachConn: 32 << 10,
		ClusterOption: valkey.ClusterOption{ShardsRefreshInterval: 2 * time.Second},
		Sentinel: valkey.SentinelOption{
			MasterSet: t.Sentinel, Username: t.SentinelUser, Password: t.SentinelPassword,
			Dialer: net.Dialer{Timeout: callLimit}, TopologyRefreshInterval: time.Second,
		},
	}
	if c.client, err = valkey.NewClient(option); err != nil {
		c.end()
		if len(addresses) > 1 && strings.Contains(err.Error(), "cluster support disabled") {
			err = fmt.Errorf("%w: several hosts must be nodes of a Cluster, or go with the option sentinel", err)
		}
		return nil, err
	}
	count := 1
	if c.inCluster() {
		count = len(shardTags)
	}
	for _, tag := range shardTags[:count] {
		base := t.Prefix + ":{" + tag + "}"
		c.shards = append(c.shards, []string{base + "?", base + "!"})
	}
	return c, nil
}

func (c *connection) inCluster() bool { return c.client.Mode() == valkey.ClientModeCluster }

func (c *connection) close() {
	c.end()
	c.client.Close()
}

func (c *connection) dial(ctx context.Context, address string, dialer *net.Dialer, _ *tls.Config) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, callLimit)
	defer cancel()
	defer context.AfterFunc(c.life, cancel)()
	raw, err := dialer.DialContext(ctx, c.network, address)
	if err != nil {
		return nil, err
	}
	conn := socket{raw, context.AfterFunc(c.life, func() { _ = raw.Close() })}
	if c.tls == nil {
		return conn, nil
	}
	secure := tls.Client(conn, c.tlsFor(address))
	if err := secure.HandshakeContext(ctx); err != nil {
		_ = conn.Close() // a handshake that timed out has closed it already
		if ctx.Err() != nil {
			err = fmt.Errorf("no TLS handshake, and a server without TLS needs redis://: %w", err)
		}
		return nil, err
	}
	return secure, nil
}

// tlsFor expects the URL's first name of a node that Sentinel or Cluster gives by its IP address.
func (c *connection) tlsFor(address string) *tls.Config {
	config := c.tls.Clone()
	config.ServerName, _, _ = net.SplitHostPort(address)
	if named, _, _ := net.SplitHostPort(c.addresses[0]); net.ParseIP(config.ServerName) != nil && net.ParseIP(named) == nil {
		config.ServerName = named
	}
	return config
}

type socket struct {
	net.Conn
	unwatch func() bool
}

func (s socket) Close() error {
	s.unwatch()
	return s.Conn.Close()
}

// A call is one run of a script, in one round trip.
type call struct {
	*script
	// shard may be any number that is not negative, and is taken modulo the count.
	shard int
	args  []string
	// durable has the call wait as the Config asks.
	durable bool
	// bulk is the size of the messages that go or come with it.
	bulk int64
}

func (c *connection) waits() bool { return c.WaitAOF || c.WaitReplicas > 0 }

func (c *connection) run(ctx context.Context, k call) (*reply, error) {
	ctx, cancel := context.WithTimeout(ctx, callLimit+time.Duration(k.bulk/slowestBytesPerMs)*time.Millisecond)
	defer cancel()
	if !c.inCluster() {
		return c.exchange(ctx, k)
	}
	// Once its pipeline to a node is full, the client takes no notice of ctx. The end of
	// the connection frees such callers, but one silent node does not end a Cluster's.
	type outcome struct {
		reply *reply
		err   error
	}
	done := make(chan outcome, 1)
	if ctx.Err() == nil {
		go func() {
			r, err := c.exchange(ctx, k)
			done <- outcome{r, err}
		}()
	}
	select {
	case o := <-done:
		return o.reply, o.err
	case <-ctx.Done():
		return nil, c.explain(ctx.Err())
	}
}

func (c *connection) exchange(ctx context.Context, k call) (*reply, error) {
	var client valkey.CommandClient = c.client
	if k.durable = k.durable && c.waits(); k.durable || k.bulk > largeRequest {
		// WAIT must share the script's socket, even if the Cluster would redirect one of them.
		dedicated, release := c.client.Dedicate()
		defer release()
		client = dedicated
	}
	clock := ""
	if c.clock != nil {
		clock = number(c.clock().UnixMilli())
	}
	keys := c.shards[k.shard%len(c.shards)]
	r, err := c.send(ctx, client, k.durable, client.B().Evalsha().Sha1(k.sha1).Numkeys(2).Key(keys...).Arg(clock).Arg(k.args...).Build())
	if refusal, ok := valkey.IsValkeyErr(err); ok && refusal.IsNoScript() {
		r, err = c.send(ctx, client, k.durable, client.B().Eval().Script(k.source).Numkeys(2).Key(keys...).Arg(clock).Arg(k.args...).Build())
	}
	if err != nil {
		return nil, c.explain(err)
	}
	return r, nil
}

func (c *connection) send(ctx context.Context, client valkey.CommandClient, durable bool, script valkey.Completed) (*reply, error) {
	if !durable {
		return newReply(client.Do(ctx, script))
	}
	commands, limit := []valkey.Completed{script}, waitLimit.Milliseconds()
	if c.WaitAOF {
		commands = append(commands, client.B().Waitaof().Numlocal(1).Numreplicas(0).Timeout(limit).Build())
	}
	if c.WaitReplicas > 0 {
		commands = append(commands, client.B().Wait().Numreplicas(int64(c.WaitReplicas)).Timeout(limit).Build())
	}
	results := client.DoMulti(ctx, commands...)
	r, err := newReply(results[0])
	if err == nil && c.WaitAOF {
		var synced *reply
		if synced, err = newReply(results[1]); err == nil && synced.number() < 1 {
			err = unconfirmed("the append-only file was not synced in time: set appendfsync always, or check the server's disk")
		}
	}
	if err == nil && c.WaitReplicas > 0 {
		var replicas int64
		if replicas, err = results[len(results)-1].AsInt64(); err == nil && replicas < int64(c.WaitReplicas) {
			err = unconfirmed(fmt.Sprintf("%d replicas confirmed the write in time, and wait_replicas is %d", replicas, c.WaitReplicas))
		}
	}
	return r, err
}

// explain names the server. One that does not know a command quotes its arguments, a password included.
func (t *target) explain(err error) error {
	if before, _, quotes := strings.Cut(err.Error(), ", with args beginning with"); quotes {
		err = errors.New(before)
	}
	if errors.Is(err, context.DeadlineExceeded) {
		return fmt.Errorf("%s did not answer in time: %w", t.location, err)
	}
	return fmt.Errorf("%s: %w", t.location, err)
}

// format is how a version is stored. The number of shards is part of it, since that decides where keys are.
func (c *connection) format(version int) string { return number(version) + "/" + number(len(c.shards)) }
