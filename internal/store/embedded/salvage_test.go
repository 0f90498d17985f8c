package embedded

import (
	"bytes"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/caddyhookwall/caddy-hookwall/dedupe"
	"github.com/caddyhookwall/caddy-hookwall/internal/store"
)

var spoiltStores = flag.Int("stores", 300, "how many stores TestRandomDamage spoils")

// A sample is a closed store, and what it holds.
type sample struct {
	raw      []byte
	jobs     []store.Job
	messages [][]byte
}

const sampleEndpoints = 40

// newSample has jobs in every state, dropped ones and earlier versions on its free pages, and managed endpoints.
func newSample(t *testing.T, seed uint64, count int) (s sample) {
	f, random := newFixture(t), rand.New(rand.NewPCG(seed, 0))
	f.file.db.NoSync = true
	for n := range count {
		message := make([]byte, []int{20, 300, 1500, pieceSize + 100}[random.IntN(16)/5])
		_, _ = rand.NewChaCha8([32]byte{byte(n), byte(seed)}).Read(message) // it never fails
		job := queued(n, len(message))
		job.State = []store.State{store.Pending, store.Pending, store.Delivered, store.Dead, store.Dropped}[random.IntN(5)]
		s.jobs, s.messages = append(s.jobs, job), append(s.messages, message)
		must(t, f.add(f.expect(delivery(n, time.Hour), dedupe.New), queued(n, len(message)), message, roomy))
	}
	for version := range uint64(2) {
		for n := range min(count, sampleEndpoints) {
			record := store.EndpointRecord{ID: fmt.Sprint("ep_", n), Version: version + 1, Keys: []store.KeyHash{{1, byte(n)}}, Data: make([]byte, 200)}
			must(t, f.SaveEndpoint(t.Context(), record))
		}
	}
	for _, n := range random.Perm(count) {
		if s.jobs[n].State != store.Pending {
			f.move(n, s.jobs[n].State)
		}
	}
	f.close()
	s.raw = f.contents()
	return s
}

// spoilAtRandom returns a copy with a flipped bit, several, a zeroed page or a cut end.
func spoilAtRandom(random *rand.Rand, raw []byte) (spoilt []byte, how string) {
	spoilt = bytes.Clone(raw)
	used := len(bytes.TrimRight(raw, "\x00"))
	flip := func(at int) { spoilt[at] ^= 1 << random.IntN(8) }
	page := random.IntN(used) / pageSize * pageSize
	switch random.IntN(5) {
	case 0:
		flip(random.IntN(used))
		return spoilt, "a bit"
	case 1:
		flip(page + random.IntN(96))
		return spoilt, "a bit in a header"
	case 2:
		for range 20 {
			flip(random.IntN(used))
		}
		return spoilt, "many bits"
	case 3:
		clear(spoilt[page:][:pageSize])
		return spoilt, "a page"
	}
	return spoilt[:random.IntN(used)+1], "the end"
}

// keptItsPages reports whether the pages that held a message and its label are as they were, in at least one place each.
func keptItsPages(raw, spoilt []byte, job store.Job, message []byte) bool {
	parts := [][]byte{labelKey(job.ID)}
	for piece := range slices.Chunk(message, pieceSize) {
		parts = append(parts, piece)
	}
	return !slices.ContainsFunc(parts, func(part []byte) bool {
		// Earlier versions lie on free pages, so it must be every place.
		for from := 0; ; {
			at := bytes.Index(raw[from:], part)
			if at < 0 {
				return false
			}
			at += from
			start, end := at/pageSize*pageSize, min(len(raw), at+len(part)+64)
			for len(raw[start:]) > 8 && int(raw[start])|int(raw[start+1])<<8 != start/pageSize && start > 0 {
				start -= pageSize
			}
			if end > len(spoilt) || !bytes.Equal(raw[at-min(at, 20):end], spoilt[at-min(at, 20):end]) || !bytes.Equal(raw[start:][:512], spoilt[start:][:512]) {
				return true
			}
			from = at + 1
		}
	})
}

func TestRandomDamage(t *testing.T) {
	samples := []sample{newSample(t, 1, 3), newSample(t, 2, 30), newSample(t, 3, 150)}
	var repaired, lost, again int
	for seed := range uint64(*spoiltStores) {
		random := rand.New(rand.NewPCG(seed, 1))
		s := samples[seed%3]
		spoilt, how := spoilAtRandom(random, s.raw)
		f := &fixture{t: t, dir: t.TempDir()}
		must(t, os.WriteFile(FileIn(f.dir), spoilt, 0o600))
		must(t, os.WriteFile(filepath.Join(f.dir, "hookwall.json"), fmt.Appendf(nil, `{"known":{"salt":%d}}`, s.salt(t)), 0o600))
		f.open()
		fail := func(fault string) { t.Errorf("seed %d, %s: %s; the losses are %q", seed, how, fault, f.losses) }
		must(t, f.Health(t.Context()))
		told := strings.Join(f.losses, " ")
		repaired += len(f.losses)
		undone := strings.Contains(told, "the last change")
		narrow := how != "many bits" && how != "the end" && !undone
		for n, want := range s.jobs {
			job, message, err := f.Get(t.Context(), want.ID)
			switch {
			case err == nil && !bytes.Equal(message, s.messages[n]):
				fail(fmt.Sprint("job ", n, " has other bytes"))
			case want.State == store.Dropped:
				if narrow && !errors.Is(err, store.ErrNoJob) {
					fail(fmt.Sprint("job ", n, " has come back"))
				}
			case err != nil:
				lost++
				named := strings.Contains(told, want.ID.Message.String()) || strings.Contains(told, " more") && errors.Is(err, store.ErrDamaged)
				if !named && !strings.Contains(told, "may be missing: deliveries") || keptItsPages(s.raw, spoilt, want, s.messages[n]) {
					fail(fmt.Sprint("job ", n, " is lost though it is intact, or without a word"))
				}
			case job.State != want.State:
				again++
				if !undone && (job.State != store.Pending || !strings.Contains(told, "may arrive again")) {
					fail(fmt.Sprint("job ", n, " is in another state"))
				}
			}
		}
		found, err := f.FindEndpoints(t.Context(), store.EndpointQuery{Limit: 1000})
		must(t, err)
		if len(found) < min(len(s.jobs), sampleEndpoints) && !strings.Contains(told, "managed endpoint") && !strings.Contains(told, " more") {
			fail("endpoints are lost without a word")
		}
		for _, record := range found {
			if record.Version != 2 && !record.Doubtful {
				fail("an endpoint is trusted in an earlier version")
			}
		}
		f.expectConsistent()
		f.takeLosses()
		f.reopen()
		expectEqual(t, "the losses at the next start", f.takeLosses(), nil)
		f.close()
		must(t, os.RemoveAll(f.dir))
	}
	t.Logf("of %d stores %d were repaired, with %d jobs lost and %d pending again", *spoiltStores, repaired, lost, again)
	if repaired < *spoiltStores/3 || lost == 0 {
		t.Error("so little damage shows nothing")
	}
}

func (s sample) salt(t *testing.T) salt {
	_, id, err := source{ReaderAt: bytes.NewReader(s.raw), size: int64(len(s.raw))}.identify()
	must(t, err)
	return id.Salt
}

// expectConsistent checks that the counts and the leases agree with the rows.
func (f *fixture) expectConsistent() {
	pending, err := f.List(f.t.Context(), store.Filter{State: store.Pending}, 1<<20)
	must(f.t, err)
	if counted, leased := f.firstCounts().Pending, len(f.lease(orders, store.New)); counted != int64(len(pending)) || leased != len(pending) {
		f.t.Errorf("of %d pending jobs %d are counted and %d leased", len(pending), counted, leased)
	}
}

// A sender chooses its body, and so could make a part of it look like a page.
func TestRecordsOfAnotherStoreAreNotSalvaged(t *testing.T) {
	own, foreign := newSample(t, 1, 30), newSample(t, 2, 40)
	raw := slices.Concat(own.raw, make([]byte, pageSize))
	at := bytes.LastIndex(foreign.raw, labelKey(foreign.jobs[39].ID)) / pageSize * pageSize
	planted := raw[len(own.raw):]
	copy(planted, foreign.raw[at:])
	planted[0], planted[1] = byte(len(own.raw)/pageSize), byte(len(own.raw)/pageSize>>8)
	clear(raw[:2*pageSize])
	f := &fixture{t: t, dir: t.TempDir()}
	must(t, os.WriteFile(FileIn(f.dir), raw, 0o600))
	f.open()
	defer f.close()
	if _, _, err := f.Get(t.Context(), foreign.jobs[39].ID); !errors.Is(err, store.ErrNoJob) {
		t.Errorf("the planted job gives error %v", err)
	}
	if jobs, _ := f.List(t.Context(), store.Filter{}, 100); len(jobs) < 20 {
		t.Errorf("%d of the store's own jobs are left", len(jobs))
	}
}

func TestCopyOfWhatIsNoStoreReplacesNothing(t *testing.T) {
	path := filepath.Join(t.TempDir(), "backup")
	must(t, os.WriteFile(path, []byte("earlier"), 0o600))
	_, err := SaveBackup(t.Context(), path, strings.NewReader(strings.Repeat("<html>", 10_000)))
	left, _ := os.ReadDir(filepath.Dir(path))
	if kept, _ := os.ReadFile(path); err == nil || string(kept) != "earlier" || len(left) != 1 {
		t.Errorf("the error is %v, and the directory holds %v", err, left)
	}
}

// One commit of them all would hold them in memory, and take a time that grows with the square of their number.
func TestLostRowsAreRestoredInBatches(t *testing.T) {
	f := newFixture(t)
	must(t, f.write(t.Context(), func(c *change) (err error) {
		for n := range batchRecords + 1 {
			err = errors.Join(err, c.jobIndex.put(jobIndexKeys(&row{Job: queued(n, 1)})[0], nil))
		}
		return err
	}))
	raw := f.contents()
	draft, err := openDraft(t.TempDir(), 0, f.file.salt)
	must(t, err)
	defer draft.discard()
	s := &salvage{from: source{ReaderAt: bytes.NewReader(raw), size: int64(len(raw))}, to: draft, earlier: map[address]bool{}}
	s.identity, s.gaps[jobsTable] = f.file.identity(), gaps{{}}
	commits := 0
	s.ctx = steppedContext{t.Context(), func() error {
		commits++
		return nil
	}}
	s.readIndexes()
	must(t, s.err)
	expectEqual(t, "the commits and the rows", []int{commits, len(s.earlier)}, []int{2, batchRecords + 1})
}
