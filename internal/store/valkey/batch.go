package valkey

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/valkey-io/valkey-go"
)

// batchEvery is how long calls gather behind a batch that has yet to be confirmed.
const batchEvery = 200 * time.Millisecond

// A batcher sends one shard's durable calls in batches, each on one connection and followed by one WAIT.
//
// A batch leaves when the one before is confirmed, or batchEvery old. So no call waits through two syncs
// of the server, and however large a burst is, it takes no more connections than callLimit has such steps.
type batcher struct {
	mu      sync.Mutex
	waiting []*batched
	sending bool
}

// A batched call has its reply or its error once done is closed.
type batched struct {
	call
	caller context.Context
	since  time.Time

	done  chan struct{}
	reply *reply
	err   error
}

// runBatched runs a call, and waits until the server has confirmed it as the Config asks.
func (c *connection) runBatched(ctx context.Context, k call) (*reply, error) {
	b, own := &c.batchers[k.shard].small, &batched{call: k, caller: ctx, since: time.Now(), done: make(chan struct{})}
	if k.bulk > largeRequest {
		b = &c.batchers[k.shard].large
	}
	b.mu.Lock()
	b.waiting = append(b.waiting, own)
	if !b.sending {
		b.sending = true
		go c.sendBatches(b)
	}
	b.mu.Unlock()
	select {
	case <-own.done:
		return own.reply, own.err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// next takes the calls whose callers still wait. Without any, the sending ends.
func (b *batcher) next() []*batched {
	b.mu.Lock()
	defer b.mu.Unlock()
	calls := slices.DeleteFunc(b.waiting, func(k *batched) bool { return k.caller.Err() != nil })
	b.waiting, b.sending = nil, len(calls) > 0
	return calls
}

func (c *connection) sendBatches(b *batcher) {
	for calls := b.next(); len(calls) > 0; calls = b.next() {
		ended, end := context.WithCancel(context.Background())
		go func(calls []*batched) {
			defer end()
			c.sendBatch(calls)
		}(calls)
		pause(ended, batchEvery)
	}
}

// sendBatch runs the calls, and gives each its result.
func (c *connection) sendBatch(calls []*batched) {
	// WAIT must share the scripts' socket, even if the Cluster would redirect some of them.
	client, release := c.client.Dedicate()
	defer release()
	var commands []valkey.Completed
	// A script's first run brings its source, since a NOSCRIPT would cost a second wait.
	loaded := map[*script]bool{}
	var bulk int64
	writes := 0
	for _, k := range calls {
		commands = append(commands, c.command(k.call, !loaded[k.script]))
		loaded[k.script], bulk, writes = true, bulk+k.bulk, writes+k.writes()
	}
	var checked check
	if c.witness != nil {
		checked = c.witness.check(calls[0].shard, writes)
		commands = append(commands, c.command(checked.call, true))
	}
	ctx, cancel := context.WithTimeout(c.life, timeFor(bulk))
	defer cancel()
	// The oldest call is to learn within its own time that the wait fell short.
	limit := max(waitLimit-time.Since(calls[0].since), batchEvery)
	results := client.DoMulti(ctx, append(commands, c.waitCommands(client.B(), limit)...)...)

	short := c.confirmation(results[len(commands):])
	if c.witness != nil {
		if r, err := newReply(results[len(calls)]); err == nil {
			checked.note(ctx, r, short == nil && writes > 0)
		}
	}
	for i, k := range calls {
		if k.reply, k.err = newReply(results[i]); k.err == nil {
			k.err = short
		}
		close(k.done)
	}
}

func (c *connection) waitCommands(build valkey.Builder, limit time.Duration) (commands []valkey.Completed) {
	if c.WaitAOF {
		commands = append(commands, build.Waitaof().Numlocal(1).Numreplicas(0).Timeout(limit.Milliseconds()).Build())
	}
	if c.WaitReplicas > 0 {
		commands = append(commands, build.Wait().Numreplicas(int64(c.WaitReplicas)).Timeout(limit.Milliseconds()).Build())
	}
	return commands
}

// confirmation returns why the results of waitCommands fall short, or nil.
func (c *connection) confirmation(results []valkey.ValkeyResult) error {
	if c.WaitAOF {
		if synced, err := newReply(results[0]); err != nil {
			return err
		} else if synced.number() < 1 {
			return unconfirmed("the append-only file was not synced in time: set appendfsync always, or check the server's disk")
		}
	}
	if c.WaitReplicas > 0 {
		if replicas, err := results[len(results)-1].AsInt64(); err != nil {
			return err
		} else if replicas < int64(c.WaitReplicas) {
			return unconfirmed(fmt.Sprintf("%d replicas confirmed the write in time, and wait_replicas is %d", replicas, c.WaitReplicas))
		}
	}
	return nil
}
