package e2e

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/oklog/ulid/v2"

	"github.com/caddyhookwall/caddy-hookwall/internal/queue"
	"github.com/caddyhookwall/caddy-hookwall/internal/store"
	"github.com/caddyhookwall/caddy-hookwall/internal/store/embedded"
)

// A kill leaves the page cache intact, so it cannot show a missing sync. This
// test records Caddy's system calls instead, and works out from them what the
// disk might hold had the power failed just before each sync was done.
func TestNothingAcknowledgedIsLostToAPowerCut(t *testing.T) {
	t.Parallel()
	const seed = 1
	strace, err := exec.LookPath("strace")
	if err == nil {
		err = exec.Command(strace, "true").Run()
	}
	if err != nil {
		lacks(t, "this needs strace, and permission to trace a child process: "+err.Error())
	}
	app := startFlappingBackend(t, seed)
	caddy := newCaddy(t, config{site: stripeEndpoint(queueBlock(quickRetries)) + app.proxy})
	trace := filepath.Join(caddy.dir, "trace")
	caddy.under = []string{
		strace, "-D", "-f", "-y", "-x", "-s", "16777216", "-o", trace, "--seccomp-bpf",
		"-e", "trace=mkdirat,openat,pwrite64,ftruncate,fsync,fdatasync,write",
	}
	caddy.start()
	senders := startSenders(t, seed, caddy)
	senders.awaitMore(t, 100)
	senders.settle(t, app, caddy)
	exit := regexp.MustCompile(fmt.Sprintf(`(?m)^%d +\+\+\+ exited`, caddy.process.Pid))
	caddy.stop()
	var text []byte
	eventually(t, "the trace to end", func() bool {
		text, err = os.ReadFile(trace)
		return err == nil && exit.Match(text[max(0, len(text)-4096):])
	})
	path, err := filepath.EvalSymlinks(filepath.Join(caddy.storeDirectory(), "hookwall.db"))
	must(t, err)
	calls := readTrace(t, string(text))

	// replay returns the first loss. The syncs of ignored paths have no effect.
	replay := func(ignored func(path string) bool) (d *disk, cuts int, loss error) {
		d = &disk{path: path}
		random, dir := rand.New(rand.NewPCG(seed, 2)), t.TempDir()
		for _, c := range append(calls, call{name: "fsync"}) {
			if c.isSync() {
				for _, survives := range []func() bool{func() bool { return false }, func() bool { return random.IntN(2) == 0 }} {
					cuts++
					if err := holdsAll(t, dir, d.afterCut(survives), d.acknowledged, seed); err != nil {
						return d, cuts, fmt.Errorf("cut %d, after %d acknowledgements: %w", cuts, len(d.acknowledged), err)
					}
				}
			}
			if !c.isSync() || !ignored(c.path) {
				d.apply(c)
			}
		}
		return d, cuts, nil
	}
	d, cuts, loss := replay(func(string) bool { return false })
	must(t, loss)
	t.Logf("%d power cuts lost none of %d deliveries", cuts, len(d.acknowledged))
	file, err := os.ReadFile(path)
	must(t, err)
	if !bytes.Equal(file, d.afterCut(func() bool { return true })) || int64(len(d.acknowledged)) != senders.acknowledged.Load() {
		t.Error("the trace misses a write or an acknowledgement")
	}

	for without, ignored := range map[string]func(string) bool{
		"syncs of the file":            func(synced string) bool { return synced == path },
		"a sync of its directory":      func(synced string) bool { return synced == filepath.Dir(path) },
		"a sync of the one above that": func(synced string) bool { return synced == filepath.Dir(filepath.Dir(path)) },
	} {
		if _, _, loss := replay(ignored); loss == nil {
			t.Errorf("nothing is lost without %s, so this test shows nothing", without)
		}
	}
}

// holdsAll opens a file as a store, and looks for each delivery's bytes.
func holdsAll(t *testing.T, dir string, file []byte, ids []ulid.ULID, seed uint64) error {
	must(t, os.WriteFile(filepath.Join(dir, "hookwall.db"), file, 0o600))
	opened, err := embedded.Open(dir, embedded.Options{Now: time.Now})
	must(t, err)
	defer func() { _ = opened.Close() }() // a damaged one fails below
	q := queue.New(queue.Config{Store: opened})
	defer q.Close()
	for _, id := range ids {
		d, request, err := q.Get(t.Context(), store.JobID{Message: id})
		if err != nil {
			return err
		}
		if n, _ := strconv.ParseInt(strings.TrimPrefix(d.SenderID, "evt_"), 10, 64); string(request.Body) != numberedBody(seed, n) {
			return fmt.Errorf("%s has another body", d.SenderID)
		}
	}
	return nil
}

// A call is a system call, with its file, its text and its last number.
type call struct {
	name, path, data string
	number           int
}

func (c call) isSync() bool { return c.name == "fsync" || c.name == "fdatasync" }

var (
	tracedCall = regexp.MustCompile(`^(\w+)\(\w+<([^>]*)>`)
	lastNumber = regexp.MustCompile(`, (\d+)(?:\) += .*| <unfinished \.\.\.>)$`)
	receipt202 = regexp.MustCompile(`(?s)^HTTP/1.1 202 .*"id":"(\w+)"`)
)

// readTrace places a sync where it ended and any other call where it began, so
// that an answer which overtakes its sync comes first.
func readTrace(t *testing.T, text string) (calls []call) {
	syncing := map[string]call{} // by thread
	for line := range strings.Lines(text) {
		thread, line, _ := strings.Cut(line, " ")
		line = strings.TrimSpace(line)
		c, resumed := syncing[thread]
		if parts := tracedCall.FindStringSubmatch(line); parts != nil {
			c = call{name: parts[1], path: parts[2]}
			if rest, hasText := strings.CutPrefix(line[len(parts[0]):], `, "`); hasText {
				end := strings.LastIndex(rest, `", `)
				var err error
				c.data, err = strconv.Unquote(`"` + rest[:end+1])
				must(t, err)
				line = rest[end:]
			}
			if number := lastNumber.FindStringSubmatch(line); number != nil {
				c.number, _ = strconv.Atoi(number[1]) // it is all digits
			}
		} else if !resumed || !strings.Contains(line, "resumed>") {
			continue
		}
		switch delete(syncing, thread); {
		case c.isSync() && strings.HasSuffix(line, "<unfinished ...>"):
			syncing[thread] = c
		case c.isSync() && !strings.HasSuffix(line, "= 0"), c.name == "openat" && !strings.Contains(line, "O_CREAT"):
		default:
			calls = append(calls, c)
		}
	}
	return calls
}

// A disk is what is sure to last of the store's file, and what is not yet.
type disk struct {
	path     string
	synced   []byte
	unsynced []call // at most a page each
	// unlisted are the new names on the path whose directory has not been synced.
	unlisted     []string
	acknowledged []ulid.ULID
}

func (d *disk) apply(c call) {
	const page = 4 << 10
	switch {
	case c.name == "write":
		if id := receipt202.FindStringSubmatch(c.data); id != nil {
			d.acknowledged = append(d.acknowledged, ulid.MustParse(id[1]))
		}
	case c.name == "mkdirat" || c.name == "openat":
		if strings.HasPrefix(d.path+"/", c.data+"/") {
			d.unlisted = append(d.unlisted, c.data)
		}
	case c.path != d.path:
		d.unlisted = slices.DeleteFunc(d.unlisted, func(name string) bool { return c.isSync() && filepath.Dir(name) == c.path })
	case c.isSync():
		d.synced, d.unsynced = d.contents(func() bool { return true }), nil
	case c.name == "ftruncate":
		d.unsynced = append(d.unsynced, c)
	default:
		for at := 0; at < len(c.data); at += page {
			d.unsynced = append(d.unsynced, call{name: c.name, data: c.data[at:min(at+page, len(c.data))], number: c.number + at})
		}
	}
}

// afterCut asks of each unsynced change whether it reached the disk anyway.
func (d *disk) afterCut(survives func() bool) []byte {
	if len(d.unlisted) > 0 {
		return nil
	}
	return d.contents(survives)
}

func (d *disk) contents(survives func() bool) []byte {
	file := slices.Clone(d.synced)
	for _, c := range d.unsynced {
		if !survives() {
			continue
		}
		file = append(file, make([]byte, max(0, c.number+len(c.data)-len(file)))...)
		if copy(file[c.number:], c.data); c.name == "ftruncate" {
			file = file[:c.number]
		}
	}
	return file
}
