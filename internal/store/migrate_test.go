package store

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/oklog/ulid/v2"

	"github.com/caddyhookwall/caddy-hookwall/dedupe"
	"github.com/caddyhookwall/caddy-hookwall/internal/endpoints"
	"github.com/caddyhookwall/caddy-hookwall/internal/queue"
	"github.com/caddyhookwall/caddy-hookwall/internal/store/valkey"
	"github.com/caddyhookwall/caddy-hookwall/internal/store/valkey/valkeytest"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func within(t *testing.T, p Place, work func(Store)) {
	t.Helper()
	s, err := openIdle(t.Context(), p)
	must(t, err)
	work(s)
	must(t, s.Close())
}

const samples = 200

// sample is the nth of a series that has every mix of marks. Its parts are its marks one by one.
func sample(n int) (whole dedupe.Delivery, parts [5]dedupe.Delivery) {
	mark := func(kind dedupe.Kind, used bool, ttl time.Duration) (m dedupe.Mark) {
		if used {
			m = dedupe.Mark{Key: dedupe.NewKey(kind, fmt.Sprint("hook-", n%7), fmt.Sprint(n)), TTL: ttl}
		}
		return m
	}
	whole = dedupe.Delivery{
		ID: mark(dedupe.IDKind, n%11 > 0, 2*time.Hour), Guard: mark(dedupe.GuardKind, n%4 > 0, time.Duration(n%4)*time.Hour),
		Nonce: mark(dedupe.NonceKind, n%3 == 0, time.Hour), Token: mark(dedupe.TokenKind, n%13 == 0, time.Hour),
		Body: sha256.Sum256(fmt.Append(nil, n)), PerBody: n%9 == 0,
		Note: dedupe.Note{Mark: mark(dedupe.RepeatsKind, n%6 == 0, time.Hour), For: mark(dedupe.GuardKind, n%12 == 0, 0).Key},
	}
	if n%8 > 0 {
		whole.Facts = dedupe.Facts{
			Variant: dedupe.NewTag(fmt.Sprint(n)), Path: dedupe.NewTag("eu"[:n%3]), Arrived: int64(n), Name: dedupe.NewName(fmt.Sprint("id ", n)),
		}
	}
	return whole, [...]dedupe.Delivery{
		{ID: whole.ID, Body: whole.Body}, {ID: whole.ID, Token: whole.Token}, {Guard: whole.Guard}, {Nonce: whole.Nonce},
		{Seek: dedupe.Seek{Note: whole.Note.Key}},
	}
}

func fill(t *testing.T, s Store) {
	ctx := t.Context()
	for n := range samples {
		marks, _ := sample(n)
		found, err := s.Claim(ctx, marks)
		must(t, err)
		state := [...]queue.State{"", "", queue.Pending, queue.Delivered, queue.Dead}[n%5]
		if state == "" {
			must(t, found.Claim.Keep(ctx, [...]*dedupe.Reply{nil, {Status: 201, ContentType: "a/b", Body: fmt.Append(nil, n)}}[n%5]))
			continue
		}
		request := []byte(strings.Repeat(fmt.Sprint(n), n*50))
		// Some have been replayed to an endpoint other than their receipt's.
		d := queue.Delivery{ID: ulid.Make(), Endpoint: fmt.Sprint("hook-", min(n%7, 5)), State: queue.Pending, Size: int64(len(request))}
		must(t, s.Add(ctx, found.Claim, d, request, anySize))
		_, err = s.Update(ctx, []queue.ID{d.ID}, func(d *queue.Delivery) bool {
			d.State, d.Due, d.Attempts = state, time.Now().Add(time.Hour), n
			return state != queue.Pending || n%2 == 0
		})
		must(t, err)
	}
	for n := range pageSize + 3 {
		id := n % (pageSize + 1)
		must(t, s.SaveEndpoint(ctx, endpoints.Record{
			ID: fmt.Sprint("ep_", id), Version: uint64(1 + n/(pageSize+1)), Keys: []endpoints.KeyHash{{byte(n)}}, Tags: []string{"t"}, Data: []byte{byte(n)},
		}))
	}
	must(t, s.SetPaused(ctx, "hook-1", true))
}

// describe lists all that a user can tell of a store.
func describe(t *testing.T, s Store) (lines []string) {
	ctx := t.Context()
	note := func(facts ...any) { lines = append(lines, fmt.Sprintln(facts...)) }
	for n := range samples {
		_, parts := sample(n)
		for i, part := range parts {
			found, err := s.Claim(ctx, part)
			if note("sample", n, i, found.State, found.By, found.First, found.Reply, err); found.Claim != nil {
				must(t, found.Claim.Release(ctx))
			}
		}
	}
	deliveries, err := s.List(ctx, queue.Filter{}, samples)
	must(t, err)
	for _, d := range deliveries {
		_, request, err := s.Get(ctx, d.ID)
		note(d.ID, d.Endpoint, d.State, d.Due.UTC(), d.Attempts, sha256.Sum256(request), err)
	}
	summaries, err := s.Summaries(ctx)
	note(summaries, err)
	records, err := s.Endpoints(ctx, "t", "", samples)
	must(t, err)
	for _, r := range records {
		byKey, err := s.EndpointByKey(ctx, r.Keys[0])
		note(r.ID, byKey.Data, err)
	}
	return lines
}

// swapStates shows whether receipts still follow their deliveries.
func swapStates(t *testing.T, s Store) {
	deliveries, err := s.List(t.Context(), queue.Filter{Undelivered: true}, samples)
	must(t, err)
	for _, d := range deliveries {
		_, err := s.Update(t.Context(), []queue.ID{d.ID}, func(d *queue.Delivery) bool {
			d.State = map[queue.State]queue.State{queue.Pending: queue.Dead, queue.Dead: queue.Pending}[d.State]
			d.Due = d.Accepted().Add(time.Hour)
			return true
		})
		must(t, err)
	}
}

func TestMigrationThereAndBack(t *testing.T) {
	places := []Place{
		{Directory: t.TempDir()},
		{Valkey: &valkey.Config{URL: valkeytest.Start(t).URL()}},
		{Valkey: &valkey.Config{URL: valkeytest.StartCluster(t)[0].URL()}},
		{Directory: t.TempDir()},
	}
	within(t, places[0], func(s Store) { fill(t, s) })
	for i, to := range places[1:] {
		must(t, (&Migration{From: places[i], To: to}).Run(t.Context()))
		if err := (&Migration{From: places[i], To: to}).Run(t.Context()); !errors.Is(err, ErrNotEmpty) {
			t.Errorf("a second run gave %v", err)
		}
		must(t, (&Migration{From: places[i], To: to, Merge: true}).Run(t.Context()))
	}

	var want []string
	for i, p := range places {
		within(t, p, func(s Store) {
			must(t, s.Receipts(t.Context(), func(d dedupe.Delivery, _ *dedupe.Reply) error {
				if left := d.ID.TTL; left != 0 && (left < 110*time.Minute || left > 121*time.Minute) {
					return fmt.Errorf("in store %d, a receipt for 2 h has %s left", i, left)
				}
				return nil
			}))
			got := describe(t, s)
			swapStates(t, s)
			if got = append(got, describe(t, s)...); i == 0 {
				want = got
			}
			for line := range max(len(got), len(want)) {
				if line >= min(len(got), len(want)) || got[line] != want[line] {
					t.Fatalf("store %d differs from line %d on:\n%.300s\nwant\n%.300s", i, line, fmt.Sprint(got[line:]), fmt.Sprint(want[line:]))
				}
			}
		})
	}
}

func TestMigrationKeepsReceiptsOfOneIDApart(t *testing.T) {
	places := []Place{{Directory: t.TempDir()}, {Valkey: &valkey.Config{URL: valkeytest.Start(t).URL()}}, {Directory: t.TempDir()}}
	first, _ := sample(1)
	copyID := dedupe.NewKey(dedupe.IDKind, "hook-1", "copy")
	first.ByPath, first.Note = true, dedupe.Note{Mark: dedupe.Mark{Key: copyID, TTL: time.Hour}, For: first.ID.Key}
	otherVariant, otherPath := first, first
	otherVariant.Variant, otherPath.Path = dedupe.NewTag("other"), dedupe.NewTag("other")
	within(t, places[0], func(s Store) {
		for _, d := range []dedupe.Delivery{first, otherVariant, otherPath} {
			found, err := s.Claim(t.Context(), d)
			must(t, err)
			must(t, found.Claim.Keep(t.Context(), nil))
		}
	})
	for i, to := range places[1:] {
		for range 2 {
			must(t, (&Migration{From: places[i], To: to}).Run(t.Context()))
		}
	}
	for i, p := range places {
		within(t, p, func(s Store) {
			if receipts, err := s.Forget(t.Context(), copyID); receipts != 3 || err != nil {
				t.Errorf("in store %d the note leads to %d receipts, with error %v", i, receipts, err)
			}
		})
	}
}

// fullStore fails as a target does that runs out of room.
type fullStore struct{ Store }

func (fullStore) Add(context.Context, dedupe.Claim, queue.Delivery, []byte, int64) error {
	return queue.ErrFull
}

func TestMergeAfterAFailureKeepsTheReceipt(t *testing.T) {
	from, to := Place{Directory: t.TempDir()}, Place{Valkey: &valkey.Config{URL: valkeytest.Start(t).URL()}}
	marks, _ := sample(1)
	within(t, from, func(source Store) {
		found, err := source.Claim(t.Context(), marks)
		must(t, err)
		d := queue.Delivery{ID: ulid.Make(), Endpoint: "hook-1", State: queue.Pending, Size: 1}
		must(t, source.Add(t.Context(), found.Claim, d, []byte("r"), anySize))
		within(t, to, func(target Store) {
			if err := (&Migration{source: source, target: fullStore{target}}).copyDelivery(t.Context(), d); !errors.Is(err, queue.ErrFull) {
				t.Fatalf("got error %v", err)
			}
		})
	})
	must(t, (&Migration{From: from, To: to, Merge: true}).Run(t.Context()))
	within(t, to, func(target Store) {
		if found, err := target.Claim(t.Context(), marks); err != nil || found.State != dedupe.Duplicate {
			t.Errorf("the sender's retry has state %d and error %v", found.State, err)
		}
	})
}
