package valkey

import (
	"bytes"
	"errors"
	"runtime"
	"strings"
	"sync"
	"testing"

	"github.com/oklog/ulid/v2"

	"github.com/caddyhookwall/caddy-hookwall/internal/store"
	"github.com/caddyhookwall/caddy-hookwall/internal/store/valkey/valkeytest"
)

func (f *fixture) addMessage(endpoint string, message []byte, maxSize int64) (store.JobID, error) {
	job := store.Job{ID: store.JobID{Message: ulid.Make()}, Endpoint: endpoint, State: store.Pending, Size: int64(len(message))}
	return job.ID, f.Add(f.t.Context(), store.Addition{Message: message, Jobs: []store.NewJob{{Job: job, MaxSize: maxSize}}})
}

// This is not parallel, since it counts what the process allocates.
func TestLargeMessagePassesNoScriptAndIsNotCopied(t *testing.T) {
	server := valkeytest.Start(t)
	f := newFixture(t, Config{URL: server.URL()})
	message := bytes.Repeat([]byte("m"), 8<<20)
	allocated := func(work func()) float64 {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		work()
		runtime.ReadMemStats(&after)
		return float64(after.TotalAlloc-before.TotalAlloc) / float64(len(message))
	}
	// The slow log shows what clients send, and how many bytes it leaves out of an argument.
	server.Do(t, "CONFIG", "SET", "slowlog-log-slower-than", "0", "slowlog-max-len", "10000")
	var id store.JobID
	var got []byte
	var addErr, getErr error
	written := allocated(func() { id, addErr = f.addMessage("orders", message, 1<<30) })
	read := allocated(func() { _, got, getErr = f.Get(t.Context(), id) })
	if must(t, errors.Join(addErr, getErr)); written > 0.25 || read > 1.25 || !bytes.Equal(got, message) {
		t.Errorf("writing took %.2f times its size, and reading %.2f for %d bytes", written, read, len(got))
	}
	log := server.Do(t, "SLOWLOG", "GET", "-1")
	if carried := strings.Count(log, "mmm... ("); carried != 1 || !strings.Contains(log, "[SET "+f.ordersKey("upload:")) {
		t.Errorf("%d commands carried the message, and only a SET should", carried)
	}

	if _, err := f.addMessage("orders", message, 1); !errors.Is(err, store.FullError{Queue: orders}) {
		t.Errorf("got error %v", err)
	}
	if left, ttl := server.Do(t, "KEYS", "*upload:*"), f.command("PTTL", f.ordersKey("request:"+id.Key())); left != "[]" || ttl != "-1" {
		t.Errorf("the uploads %s are left, and the stored message expires in %s ms", left, ttl)
	}
}

func TestLargeMessageThatIsBeingReplacedIsReadWithItsOwnJob(t *testing.T) {
	t.Parallel()
	f := newFixture(t, Config{URL: valkeytest.Start(t).URL()})
	version := func(key string) []byte { return append(make([]byte, largeRequest+1), key...) }
	id, err := f.addMessage("orders", version(""), 1<<30)
	must(t, err)
	var readers sync.WaitGroup
	for range 3 {
		readers.Go(func() {
			for range 40 {
				if job, got, err := f.Get(t.Context(), id); err != nil || !bytes.Equal(got, version(job.SealedWith)) {
					t.Errorf("got %+v with %d bytes, error %v", job, len(got), err)
				}
			}
		})
	}
	for n := range 40 {
		must(t, f.ReplaceMessage(t.Context(), id.Message, version(number(n)), func(job *store.Job) { job.SealedWith = number(n) }))
	}
	readers.Wait()
	f.expectLosses()
}
