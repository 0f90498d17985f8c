package history

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/caddyhookwall/caddy-hookwall/internal/message"
	"github.com/caddyhookwall/caddy-hookwall/internal/store"
)

// picks is the plain meaning of a Filter.
func picks(f Filter, r Record) bool {
	is := func(wanted string, texts ...string) bool { return wanted == "" || slices.Contains(texts, wanted) }
	all := strings.Join([]string{string(r.Outcome), r.Code, r.Event, r.ID, r.Delivery, r.Address}, " ")
	return is(f.Endpoint, r.Endpoint, r.Directive) && is(f.Owner, r.Owner) && is(f.ID, r.ID, r.Delivery, r.Kept) && is(f.Event, r.Event) &&
		is(f.Code, r.Code) && is(string(f.Kind), string(r.Kind)) && (f.Outcomes == nil || slices.Contains(f.Outcomes, r.Outcome)) &&
		(!f.WithCode || r.Code != "") && (!f.Verified || !r.Unverified) && strings.Contains(strings.ToLower(all), strings.ToLower(f.Part)) &&
		!r.At.Before(f.Since) && (f.Until.IsZero() || r.At.Before(f.Until))
}

func TestTwoInstancesAgreeWithAPlainList(t *testing.T) {
	onEachStore(t, func(t *testing.T, a, b store.History) {
		random, c := rand.New(rand.NewPCG(16, 1)), newClock()
		logs := []*Log{c.log(a, "a", 1<<30), c.log(b, "b", 1<<30)}
		_, position, err := logs[1].Follow(t.Context(), Filter{}, "", 1)
		must(t, err)
		var model, followed []Record
		follow := func() bool {
			var page []Record
			page, position, err = logs[1].Follow(t.Context(), Filter{}, position, 1+random.IntN(12))
			must(t, err)
			followed = append(followed, page...)
			return len(page) > 0
		}
		for range 1500 {
			l, r := logs[random.IntN(2)], randomRecord(random)
			c.pass(time.Duration(1 + random.IntN(1e9)))
			l.Add(r)
			r.At, r.Instance = c.now.UTC(), l.options.Instance
			model = append(model, r)
			if random.IntN(15) == 0 {
				settle(t, l)
				follow()
			}
		}
		slices.Reverse(model)
		// The first instance also shows what it has not stored.
		settle(t, logs[1])
		for _, f := range []Filter{
			{}, {Endpoint: "e3"}, {Endpoint: "d1", Owner: "o2"}, {ID: "id7"}, {ID: "D7"}, {ID: "K7"}, {ID: "none"}, {Event: "v1", Code: "c2"},
			{Outcomes: []message.Result{Dead, message.Refused}, Kind: Attempt}, {WithCode: true, Owner: "o1"}, {Part: "ID1"}, {Part: "0.0.19"}, {Verified: true},
			{Since: model[900].At, Until: model[800].At}, {Until: time.Date(9999, 1, 1, 0, 0, 0, 0, time.UTC), Since: time.Unix(-1e10, 0), Event: "v2"},
		} {
			want := slices.DeleteFunc(slices.Clone(model), func(r Record) bool { return !picks(f, r) })
			if got := search(t, logs[0], f, 97); !same(got, want) || len(want) == 0 != (f.ID == "none") {
				t.Errorf("%+v finds %d records, not the %d", f, len(got), len(want))
			}
		}
		requests := slices.DeleteFunc(slices.Clone(model), func(r Record) bool { return r.Kind != Request || cmp.Or(r.Directive, r.Endpoint) != "d1" })
		if got := tallied(t, logs[0], func(t Tally) bool { return t.Directive == "d1" }); got != int64(len(requests)) {
			t.Errorf("%d of %d requests are tallied", got, len(requests))
		}
		settle(t, logs[0])
		for more := true; more; {
			more = follow()
		}
		slices.SortFunc(followed, func(a, b Record) int { return b.At.Compare(a.At) })
		if blocks, _ := storedBytes(t, a); !same(followed, model) || blocks > 50 {
			t.Errorf("%d of %d records were followed, in %d blocks", len(followed), len(model), blocks)
		}

		must(t, logs[1].Erase(t.Context(), "e3"))
		model = slices.DeleteFunc(model, func(r Record) bool { return r.Endpoint == "e3" })
		if got := search(t, c.log(a, "restarted", 1<<30), Filter{}, 1000); !same(got, model) || follow() {
			t.Errorf("an erasure left %d records, not the %d, or a follower got some again", len(got), len(model))
		}
	})
}

func TestAFollowerStartsAtTheEndOrAtSince(t *testing.T) {
	c := newClock()
	l := c.log(InMemory(), "a", 1<<30)
	l.Add(delivered("shop", "old"))
	c.pass(time.Hour)
	l.Add(delivered("shop", "recent"))
	settle(t, l)
	if records, _, err := l.Follow(t.Context(), Filter{}, "", 10); len(records) != 0 || err != nil {
		t.Errorf("from the end came %v, %v", records, err)
	}
	if records, _, err := l.Follow(t.Context(), Filter{Since: c.now}, "", 10); len(records) != 1 || records[0].ID != "recent" {
		t.Errorf("from a time came %v, %v", records, err)
	}
	_, _, following := l.Follow(t.Context(), Filter{}, "x", 10)
	if _, _, err := l.Search(t.Context(), Filter{}, "-1", 10); !errors.Is(err, ErrBadCursor) || !errors.Is(following, ErrBadCursor) {
		t.Errorf("bad places gave %v and %v", err, following)
	}
}

func TestRecordsOfOneMomentArePagedOnce(t *testing.T) {
	l := newClock().log(InMemory(), "a", 1<<30)
	for n := range 10 {
		l.Add(delivered("shop", fmt.Sprint(n)))
	}
	if got := search(t, l, Filter{}, 3); len(got) != 10 || got[0].ID != "9" {
		t.Errorf("got %v", got)
	}
}

func TestAnIdThatNoHeaderCanCarryIsFound(t *testing.T) {
	l, id := newClock().log(InMemory(), "a", 1<<30), strings.Repeat("long\n", 1000)
	r := forged("shop", "", id)
	r.Cause = strings.Repeat("é", maxText)
	l.Add(r)
	if got := search(t, l, Filter{ID: id}, 1); len(got) != 1 || len(got[0].ID) > 100 || len(got[0].Cause) > maxText+3 {
		t.Errorf("got %v", got)
	}
}

func TestAQuietServersRecordsCostLittleAndExpire(t *testing.T) {
	c, s := newClock(), InMemory()
	l := c.log(s, "a", 1<<30)
	const days, perDay = 40, 48
	for n := range days * perDay {
		c.pass(24 * time.Hour / perDay)
		l.Add(delivered("shop", fmt.Sprint("evt_", n)))
		settle(t, l)
	}
	blocks, size := storedBytes(t, s)
	if got := len(search(t, l, Filter{}, 1000)); got != 30*perDay+1 || blocks > 31+mergeAt || size > 30*perDay*40 {
		t.Errorf("%d records are shown, and %d blocks take %d bytes", got, blocks, size)
	}
	if got := tallied(t, l, func(Tally) bool { return true }); got != perDay+1 {
		t.Errorf("%d are tallied", got)
	}
	c.pass(defaultAge + time.Second)
	settle(t, l)
	if blocks, _ := storedBytes(t, s); blocks != 0 {
		t.Errorf("%d blocks have outlived their age", blocks)
	}
}

func TestTheOldestRecordsMakeWay(t *testing.T) {
	onEachStore(t, func(t *testing.T, s, _ store.History) {
		random, c := rand.New(rand.NewPCG(16, 2)), newClock()
		l, id := c.log(s, "a", minSize), ""
		for n := range 60_000 {
			id = fmt.Sprintf("%x", [8]uint64{random.Uint64(), random.Uint64(), random.Uint64(), random.Uint64(), random.Uint64(), random.Uint64(), random.Uint64(), random.Uint64()})
			if l.Add(delivered("shop", id)); n%1000 == 999 {
				settle(t, l)
			}
		}
		_, size := storedBytes(t, s)
		if got := search(t, l, Filter{}, 1000); size > minSize*3/4 || len(got) < 25_000 || len(got) == 60_000 || got[0].ID != id {
			t.Errorf("%d records take %d bytes", len(got), size)
		}
	})
}

// A flaky store stores or not, and fails or not.
type flaky struct {
	store.History
	stores, fails bool
}

func (f *flaky) Add(ctx context.Context, batch string, blocks []store.NewBlock) (err error) {
	if f.stores {
		err = f.History.Add(ctx, batch, blocks)
	}
	if f.fails {
		return errors.New("no space left")
	}
	return err
}

func TestAFailedStoreLosesOnlyWhatCannotWaitAndSaysSo(t *testing.T) {
	c, s := newClock(), &flaky{History: InMemory(), fails: true}
	l := c.log(s, "a", 1<<30)
	l.Add(delivered("shop", "first"))
	l.setHealth(&l.failure, l.flush(t.Context()))
	if err := l.Health(); err == nil || !strings.Contains(err.Error(), "no space left") || len(search(t, l, Filter{ID: "first"}, 1)) != 1 {
		t.Errorf("the health is %v, or the record is not shown meanwhile", err)
	}
	for range maxWaiting + 5 {
		l.Add(delivered("shop", "more"))
	}
	s.stores, s.fails = true, false
	l.setHealth(&l.failure, l.flush(t.Context()))
	if got := tallied(t, l, func(Tally) bool { return true }); got != 1+maxWaiting || !errors.Is(l.Health(), errOverflow) {
		t.Errorf("%d records are stored, and the health is %v", got, l.Health())
	}
	c.pass(lossShown)
	must(t, l.Health())
}

func TestAnErasureReachesRecordsThatWait(t *testing.T) {
	s := &flaky{History: InMemory(), fails: true}
	l := newClock().log(s, "a", 1<<30)
	for range 2 {
		l.Add(delivered("kept", "1"))
		l.Add(delivered("gone", "1"))
		for range calmBurst + listedPerAddress + 1 {
			l.Add(forged("gone", "192.0.2.1", "1"))
		}
		if l.flush(t.Context()) == nil {
			t.Fatal("the store has not failed")
		}
	}
	must(t, l.Erase(t.Context(), "gone"))
	s.stores, s.fails = true, false
	settle(t, l)
	if got := search(t, l, Filter{}, 10); len(got) != 2 || tallied(t, l, func(Tally) bool { return true }) != 2 {
		t.Errorf("%d records are left", len(got))
	}
}

func TestOffRemovesTheRecordsAndKeepsLastUses(t *testing.T) {
	c, s := newClock(), InMemory()
	l := c.log(s, "a", 1<<30)
	l.Add(delivered("shop", "stored"))
	settle(t, l)
	l.Use(Limits{Off: true})
	l.Add(delivered("shop", "remembered"))
	l.NoteUse("shop", "key", c.now)
	settle(t, l)
	if got := search(t, l, Filter{}, 10); len(got) != 1 || got[0].ID != "remembered" {
		t.Errorf("while it is off, it has %v", got)
	}
	restarted := c.log(s, "a", 1<<30)
	settle(t, restarted)
	if got := search(t, restarted, Filter{}, 10); len(got) != 0 || !restarted.LastUses("shop")["key"].Equal(c.now) {
		t.Errorf("the store has %v, and the uses %v", got, restarted.LastUses("shop"))
	}
}

func TestLastUsesAreSharedAndStaySmall(t *testing.T) {
	onEachStore(t, func(t *testing.T, a, b store.History) {
		c := newClock()
		one, other, began := c.log(a, "a", minSize), c.log(b, "b", minSize), c.now
		other.NoteUse("shop", "old", began)
		other.NoteUse("gone", "old", began)
		settle(t, other)
		for range 40 {
			c.pass(defaultAge)
			one.NoteUse("shop", "new", c.now)
			settle(t, one)
		}
		other.NoteUse("shop", "new", began)
		must(t, other.Erase(t.Context(), "gone"))
		settle(t, other)
		for _, l := range []*Log{one, other, c.log(a, "restarted", minSize)} {
			settle(t, l)
			if uses := l.LastUses("shop"); !uses["old"].Equal(began) || !uses["new"].Equal(c.now) || l != one && len(l.LastUses("gone")) > 0 {
				t.Errorf("%s knows of %v and %v", l.options.Instance, uses, l.LastUses("gone"))
			}
		}
		if blocks, _ := storedBytes(t, a); blocks > mergeAt {
			t.Errorf("they take %d blocks", blocks)
		}
	})
}

func TestLastUsesOfManyEndpointsStayInBoundedBlocks(t *testing.T) {
	const endpoints = 3 * maxRecords
	c, s := newClock(), InMemory()
	l := c.log(s, "a", minSize)
	for range 7 {
		c.pass(time.Minute)
		for n := range endpoints {
			l.NoteUse(fmt.Sprint("ep_", n), "key", c.now)
		}
		settle(t, l)
	}
	blocks, err := l.stored.blocks(t.Context())
	must(t, err)
	stored := 0
	for _, b := range blocks {
		stored += b.Records
		if b.Records > 2*maxRecords {
			t.Errorf("a block has %d records", b.Records)
		}
	}
	restarted := c.log(s, "a", minSize)
	settle(t, restarted)
	if last := restarted.LastUses("ep_0")["key"]; stored > 2*endpoints+maxRecords || restarted.uses.count != endpoints || !last.Equal(c.now) {
		t.Errorf("%d records tell of %d uses, the first at %v", stored, restarted.uses.count, last)
	}
}

func TestAnOrderlyStopLosesNothingOfConcurrentWork(t *testing.T) {
	onEachStore(t, func(t *testing.T, a, b store.History) {
		const writers, each = 4, 3000
		l := Open(a, Options{Instance: "a"})
		l.Use(Limits{Age: defaultAge, Size: 1 << 30})
		var group sync.WaitGroup
		for w := range writers {
			group.Go(func() {
				for n := range each {
					id := fmt.Sprint(w, "-", n)
					if l.Add(delivered("shop", id)); n%300 != 0 {
						continue
					}
					found, _, err := l.Search(t.Context(), Filter{ID: id}, "", 5)
					if err = errors.Join(err, l.Flush()); len(found) != 1 || err != nil {
						t.Errorf("%s was found %d times: %v", id, len(found), err)
					}
				}
			})
		}
		group.Wait()
		must(t, l.Close())
		if got := tallied(t, newLog(b, Options{}), func(Tally) bool { return true }); got != writers*each {
			t.Errorf("%d records are stored", got)
		}
	})
}
