package valkey

import (
	"compress/gzip"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/caddyhookwall/caddy-hookwall/dedupe"
	"github.com/caddyhookwall/caddy-hookwall/internal/message"
	"github.com/caddyhookwall/caddy-hookwall/internal/store"
	"github.com/caddyhookwall/caddy-hookwall/internal/store/valkey/valkeytest"
)

// format1Time is when the stores in testdata were written.
var format1Time = time.Date(2080, 1, 1, 0, 0, 0, 0, time.UTC)

// format1Jobs are their jobs: each one's name, endpoint, state, and the statuses of its attempts.
// Those that were moved came to orders, and a replay gave them to billing.
const format1Jobs = `delivered orders delivered [200]
dead orders dead [500]
suspect-1 orders pending [500]
waiting orders pending [500]
firm orders pending [429]
suspect-2 orders pending [500]
moved-delivered billing delivered [500 200]
moved-dead billing dead [500 500]
moved-suspect billing pending [500 500]
moved-new billing pending [500]
leased orders pending []
new-1 orders pending []
new-2 orders pending []
new-3 orders pending []
own billing pending []
paused paused pending []
`

// An oldStore is a server or a Cluster that was loaded with format 1.
type oldStore struct {
	t     *testing.T
	nodes []*valkeytest.Server
	// commands are those that loaded it.
	commands [][]string
}

// onFormat1 runs a test on each of the stores in testdata.
func onFormat1(t *testing.T, test func(*testing.T, *oldStore)) {
	t.Parallel()
	for _, kind := range []string{"server", "cluster"} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			old := &oldStore{t: t, commands: readCommands(t, "testdata/format-1."+kind+".gz")}
			if kind == "cluster" {
				old.nodes = valkeytest.StartCluster(t)
			} else {
				old.nodes = append(old.nodes, valkeytest.Start(t))
			}
			for _, command := range old.commands {
				old.do(command...)
			}
			test(t, old)
		})
	}
}

func readCommands(t *testing.T, path string) (commands [][]string) {
	file, err := os.Open(path)
	must(t, err)
	defer func() { must(t, file.Close()) }()
	unpacker, err := gzip.NewReader(file)
	must(t, err)
	text, err := io.ReadAll(unpacker)
	must(t, err)
	for line := range strings.Lines(string(text)) {
		command := strings.Fields(line)
		for i, word := range command[1:] {
			argument, err := hex.DecodeString(word)
			must(t, err)
			command[1+i] = string(argument)
		}
		commands = append(commands, command)
	}
	return commands
}

// do sends a command to the node that has its key.
func (o *oldStore) do(command ...string) string {
	last := len(o.nodes) - 1
	for _, node := range o.nodes[:last] {
		if reply, err := node.Ask(command...); err == nil {
			return reply
		}
	}
	return o.nodes[last].Do(o.t, command...)
}

func (o *oldStore) open(options Options) *fixture {
	elapsed := new(atomic.Int64)
	elapsed.Store(int64(format1Time.Sub(epoch)))
	return fixture{t: o.t, config: Config{URL: o.nodes[0].URL()}, options: options, elapsed: elapsed}.another()
}

func (o *oldStore) expectFormat(want string) {
	o.t.Helper()
	if got := o.do("GET", "hookwall:{6u}format"); !strings.HasPrefix(got, want+"/") {
		o.t.Errorf("the format is %s, want %s", got, want)
	}
}

// converted reports whether none is left of the keys that only format 1 has.
func (o *oldStore) converted() bool {
	return !slices.ContainsFunc(o.nodes, func(node *valkeytest.Server) bool {
		keys := node.Do(o.t, "KEYS", "*")
		return strings.Contains(keys, "}fresh:") || strings.Contains(keys, "}suspects:") || strings.Contains(keys, "}guests")
	})
}

func (f *fixture) jobs() []store.Job {
	jobs, err := f.List(f.t.Context(), store.Filter{}, 100)
	must(f.t, err)
	return jobs
}

// expectContents reads all that the stores in testdata hold, and changes nothing.
func (f *fixture) expectContents() {
	f.t.Helper()
	ctx, got := f.t.Context(), ""
	for _, job := range f.jobs() {
		statuses := []int{}
		for _, attempt := range job.History {
			statuses = append(statuses, attempt.Status)
		}
		got += fmt.Sprintln(job.SenderID, job.Endpoint, job.State, statuses)
		_, encoded, err := f.Get(ctx, job.ID)
		must(f.t, err)
		marks, err := f.MarksOf(ctx, job.ID)
		must(f.t, err)
		want := format1Marks(job.SenderID)
		if f.hasMoved(job) {
			want = dedupe.Delivery{}
		}
		if string(encoded) != "message of "+job.SenderID || job.Attempts != len(statuses) || !job.Accepted().Equal(format1Time) ||
			marks.ID != want.ID || marks.Guard != want.Guard {
			f.t.Errorf("%+v has the message %q and the marks %+v", job, encoded, marks)
		}
	}
	queues, err := f.Counts(ctx)
	must(f.t, err)
	for _, c := range queues {
		got += fmt.Sprintln(c.Queue.Key(), c.Pending, c.Dead, c.Bytes, c.Delivered, c.DeliveredBytes, c.Paused)
	}
	for _, query := range []store.EndpointQuery{{Limit: 9}, {Tag: "o:acme", Limit: 9}, {Key: store.KeyHash{2}}} {
		records, err := f.FindEndpoints(ctx, query)
		must(f.t, err)
		for _, record := range records {
			got += fmt.Sprintf("%s/%d/%s ", record.ID, record.Version, record.Data)
		}
	}
	want := format1Jobs + "billing 3 1 79 1 26 false\norders 8 1 153 1 20 false\npaused 1 0 17 0 0 true\n" +
		"ep_1/2/first ep_2/1/second ep_1/2/first ep_2/1/second "
	if got != want {
		f.t.Errorf("the store holds\n%s\nwant\n%s", got, want)
	}
}

// hasMoved reports whether a job has left the shard of its receipt, as the upgrade makes some do on a Cluster.
func (f *fixture) hasMoved(job store.Job) bool {
	shard, err := f.locate(f.t.Context(), job.ID)
	must(f.t, err)
	return !f.current.Load().same(shard, shardOfKey(format1Marks(job.SenderID).ID.Key))
}

func format1Marks(name string) dedupe.Delivery {
	endpoint := "orders"
	if other, found := map[string]string{"own": "billing", "paused": "paused"}[name]; found {
		endpoint = other
	}
	return dedupe.Delivery{
		ID:    dedupe.Mark{Key: dedupe.NewKey(dedupe.IDKind, endpoint, name), TTL: time.Hour},
		Guard: dedupe.Mark{Key: dedupe.NewKey(dedupe.GuardKind, endpoint, name), TTL: time.Hour},
		Body:  sha256.Sum256([]byte(name)),
	}
}

// expectDuplicates checks for each job whether its receipt stops a copy.
func (f *fixture) expectDuplicates(want func(store.Job) bool) {
	f.t.Helper()
	for _, job := range f.jobs() {
		found, err := f.Claim(f.t.Context(), format1Marks(job.SenderID))
		if err != nil || (found.State == dedupe.Duplicate) != want(job) {
			f.t.Errorf("a copy of %s, which is %s, has state %d and error %v", job.SenderID, job.State, found.State, err)
		} else if found.Claim != nil {
			must(f.t, found.Claim.Release(f.t.Context()))
		}
	}
}

// expectPick leases all of a pick, compares the names, and then leaves the jobs in a state.
func (f *fixture) expectPick(endpoint string, pick store.Pick, want string, then store.State) {
	f.t.Helper()
	leased, err := f.Lease(f.t.Context(), store.LeaseRequest{Queue: store.Queue{Endpoint: endpoint}, Pick: pick, Limit: 99})
	must(f.t, err)
	var names []string
	for _, job := range leased.Jobs {
		names = append(names, job.SenderID)
		if then != store.Pending {
			f.settle(job.ID, then)
		} else if _, err := f.Settle(f.t.Context(), job.ID, nil); err != nil {
			f.t.Error(err)
		}
	}
	if got := strings.Join(names, " "); got != want {
		f.t.Errorf("pick %d of %s gave %q, want %q", pick, endpoint, got, want)
	}
}

// expectUpgraded works through the jobs of the stores in testdata.
func (f *fixture) expectUpgraded() {
	f.t.Helper()
	f.expectContents()
	f.expectDuplicates(func(job store.Job) bool {
		return job.State == store.Delivered || job.State == store.Pending && !f.hasMoved(job)
	})
	if found, err := f.Claim(f.t.Context(), delivery("inline")); err != nil || found.Reply == nil ||
		found.Reply.Status != 201 || found.Reply.Header.Get("Content-Type") != "text/plain" || string(found.Reply.Body) != "kept" {
		f.t.Errorf("the inline receipt gave %+v, error %v", found.Reply, err)
	}
	f.expectPick("orders", store.New, "new-1 new-2 new-3", store.Delivered)
	f.expectPick("orders", store.Due, "", store.Pending)
	f.expectPick("orders", store.Early, "suspect-1 waiting suspect-2", store.Pending)
	f.expectPick("billing", store.Early, "moved-suspect", store.Pending)
	f.expectPick("paused", store.New, "", store.Pending)

	// The old instance's lease lapses, and so do the receipts that no pending job holds.
	f.Advance(2 * time.Hour)
	f.Expire()
	f.expectDuplicates(func(job store.Job) bool { return job.State == store.Pending && !f.hasMoved(job) })
	must(f.t, f.SetPaused(f.t.Context(), store.Queue{Endpoint: "paused"}, false))
	f.expectPick("paused", store.New, "paused", store.Dead)
	f.expectPick("orders", store.New, "leased", store.Dead)
	f.expectPick("orders", store.Due, "suspect-2 waiting suspect-1 firm", store.Dead)
	f.expectPick("billing", store.New, "moved-new own", store.Dead)
	f.expectPick("billing", store.Due, "moved-suspect", store.Dead)
	f.expectDuplicates(func(store.Job) bool { return false })
}

func TestFormat1OpensWhole(t *testing.T) {
	onFormat1(t, func(t *testing.T, old *oldStore) {
		var reports []string
		ended := make(chan struct{})
		f := old.open(Options{Reports: store.Reports{Upgrade: func(jobs int64, done bool) {
			reports = append(reports, fmt.Sprint(jobs, done))
			if done {
				close(ended)
			}
		}}})
		old.expectFormat("2")
		var ready sync.Map
		f.Watch(store.Watcher{Ready: func(queue store.Queue) { ready.Store(queue.Endpoint, true) }})
		<-ended
		// Nine are listed anew, and on a Cluster four are moved.
		want := map[int]string{1: "9 true", 3: "13 true"}[len(old.nodes)]
		if reports[0] != "0 false" || reports[len(reports)-1] != want || !old.converted() {
			t.Errorf("the reports are %q, and converted is %t", reports, old.converted())
		}
		eventually(t, "the queues to be ready", func() bool { return has(&ready, "orders") && has(&ready, "billing") })
		f.expectUpgraded()
	})
}

func TestUpgradeCanStopAfterEveryBatch(t *testing.T) {
	onFormat1(t, func(t *testing.T, old *oldStore) {
		for !old.converted() && !t.Failed() {
			// A visitor converts nothing by itself. Each starts from the beginning, and stops after one job.
			f := old.open(Options{Visiting: true})
			var jobs int64
			for shard := range f.current.Load().shards {
				for from := "-"; from != "" && jobs == 0; {
					var err error
					from, jobs, err = f.upgradeBatch(t.Context(), shard, from, 1)
					must(t, err)
				}
			}
			f.expectContents()
			must(t, f.Close())
		}
		old.open(Options{}).expectUpgraded()
	})
}

func TestSeveralInstancesUpgradeAtOnce(t *testing.T) {
	onFormat1(t, func(t *testing.T, old *oldStore) {
		visitors := []*fixture{old.open(Options{Visiting: true}), old.open(Options{Visiting: true}), old.open(Options{Visiting: true})}
		must(t, each(visitors, func(f *fixture) error { return f.upgradePass(f.current.Load()) }))
		if !old.converted() {
			t.Error("keys of format 1 are left")
		}
		old.open(Options{}).expectUpgraded()
	})
}

// Loading the shard of orders again stands for an old instance's late scripts. It also
// puts back the originals of the moved jobs, as a kill after their copies leaves them.
func TestUpgradePicksUpWhatIsWrittenLate(t *testing.T) {
	onFormat1(t, func(t *testing.T, old *oldStore) {
		f := old.open(Options{})
		eventually(t, "the upgrade", old.converted)
		shards := f.current.Load().shards
		base := strings.TrimSuffix(shards[shardOf("orders")%len(shards)][0], "?")
		late := [][]string{{"DEL", base + "due:orders"}}
		for _, command := range old.commands {
			if strings.HasPrefix(command[1], base) {
				late = append(late, command)
			}
		}
		// One script writes it all at once, as an instance's would.
		args := []string{"EVAL", `local i = 1
			while ARGV[i] do redis.call(unpack(ARGV, i + 1, i + ARGV[i])); i = i + 1 + ARGV[i] end
			return 0`, "1", base}
		for _, command := range late {
			args = append(append(args, number(len(command))), command...)
		}
		old.do(args...)
		eventually(t, "the late jobs", old.converted)
		f.expectUpgraded()
	})
}

func TestJobsDroppedBeforeTheirUpgradeLeaveNothing(t *testing.T) {
	onFormat1(t, func(t *testing.T, old *oldStore) {
		f := old.open(Options{Visiting: true})
		for _, job := range f.jobs() {
			f.update(job.ID, func(job *store.Job) { job.State = store.Dropped })
		}
		must(t, f.upgradePass(f.current.Load()))
		if jobs := f.jobs(); len(jobs) > 0 || !old.converted() {
			t.Errorf("%d jobs are left, and converted is %t", len(jobs), old.converted())
		}
	})
}

func TestVisitorReadsFormat1AndLeavesIt(t *testing.T) {
	onFormat1(t, func(t *testing.T, old *oldStore) {
		f := old.open(Options{Visiting: true})
		must(t, f.AwaitIdle(t.Context()))
		f.expectContents()
		var receipts int
		must(t, f.Receipts(t.Context(), func(dedupe.Delivery, *message.Reply) error {
			receipts++
			return nil
		}))
		if receipts != 3 || old.converted() {
			t.Errorf("it saw %d receipts, and converted is %t", receipts, old.converted())
		}
		old.expectFormat("1")
		f.enqueue(1)
		old.expectFormat("2")
	})
}

// An instance of format 1 that leases a converted job does not take it out of the due set.
func TestEntryThatAnOldInstanceLeftIsNotLeased(t *testing.T) {
	a, b := twoInstances(t)
	id := a.enqueue(1)
	leave := func() {
		client := a.current.Load().client
		must(t, client.Do(t.Context(), client.B().Zadd().Key(a.config.Prefix+":{6u}due:orders").ScoreMember().ScoreMember(0, id.Key()).Build()).Error())
	}
	a.expectLease(limits{}, "leased")
	leave()
	b.expectLease(limits{}, "none")
	a.settle(id, store.Delivered)
	leave()
	b.expectLease(limits{}, "none")
}

func TestResendSettlesADeadLetterOfFormat1(t *testing.T) {
	onFormat1(t, func(t *testing.T, old *oldStore) {
		ended := make(chan struct{})
		f := old.open(Options{Reports: store.Reports{Upgrade: func(_ int64, done bool) {
			if done {
				close(ended)
			}
		}}})
		<-ended
		found, err := f.Claim(t.Context(), format1Marks("dead"))
		must(t, err)
		resend, err := f.add(found.Claim, 0)
		must(t, err)
		f.update(resend, func(job *store.Job) { job.State, job.Due = store.Delivered, f.Now().Add(time.Hour) })
		letters, err := f.List(t.Context(), store.Filter{SenderID: "dead"}, 1)
		if err != nil || letters[0].State != store.Delivered || letters[0].ResentAs != resend.Message {
			t.Errorf("got %+v, error %v", letters, err)
		}
	})
}
