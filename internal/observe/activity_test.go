package observe

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net/netip"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/caddyhookwall/caddy-hookwall/internal/message"
)

var (
	start  = time.Date(2027, 1, 31, 12, 0, 0, 0, time.UTC)
	client = netip.MustParseAddr("192.0.2.1")
)

func ended(endpoint string, result message.Result, code, id string) *message.Outcome {
	return &message.Outcome{Facts: message.Facts{Endpoint: endpoint, SenderID: id}, Directive: endpoint, Result: result, Code: code}
}

func everything(*Record) bool { return true }

func TestARecordKeepsItsOutcomeWithoutSecrets(t *testing.T) {
	var a Activity
	o := message.Outcome{
		Facts: message.Facts{Endpoint: "hook", ID: "evt_1", Event: "paid", Delivery: "01ABC"}, Directive: "hook", Client: client,
		Result: message.Refused, Status: 409, Code: "in_progress", Cause: "x" + strings.Repeat("é", maxText), Observed: true,
		OfferedSecret: "secret", StoreError: errors.New("full"),
	}
	a.add(start, &o)
	want := Record{
		Number: 1, At: start, Endpoint: "hook", Directive: "hook", Result: message.Refused, Client: "192.0.2.1", Status: 409, Code: "in_progress",
		Cause: "x" + strings.Repeat("é", maxText/2-1) + "…", SenderID: "evt_1", Event: "paid", Delivery: "01ABC", Observed: true,
	}
	if got := a.Recent(0, 10, everything); len(got) != 1 || *got[0] != want {
		t.Errorf("got %+v", got)
	}
}

func TestAFloodDisplacesOnlyItsLike(t *testing.T) {
	var a Activity
	a.add(start, ended("hook", message.Delivered, "", "real"))
	a.add(start, ended("hook", message.Refused, "idempotency_key_reused", "real"))
	a.add(start, ended("hook", message.Failed, "backend_failed", "real"))
	for i := range 50_000 {
		a.add(start, ended("hook", message.Refused, "invalid_signature", ""))
		a.add(start, ended(fmt.Sprint("other", i%1000), message.Refused, "missing_signature", ""))
		a.add(start, ended("hook", message.Handshake, "", ""))
		a.add(start, ended("hook", message.Duplicate, "duplicate", "captured"))
		a.add(start, ended("busy", message.Delivered, "", "other"))
	}
	if got := a.Recent(0, 10, func(e *Record) bool { return e.SenderID == "real" }); len(got) != 3 {
		t.Errorf("of three signed requests there are left: %+v", got)
	}
	if got := a.Recent(0, 1000, func(e *Record) bool { return e.Code == "invalid_signature" }); len(got) != unverifiedPerList {
		t.Errorf("%d forgeries are kept", len(got))
	}
}

func TestPagesHoldEachRecordOnceInOrder(t *testing.T) {
	var a Activity
	random := rand.New(rand.NewPCG(1, 2))
	var want, got []string
	for i := range 900 {
		a.add(start, ended(fmt.Sprint("hook", random.IntN(7)), message.Queued, "", strconv.Itoa(i)))
		want = append(want, strconv.Itoa(899-i))
	}
	for page := a.Recent(0, 64, everything); len(page) > 0; page = a.Recent(page[len(page)-1].Number, 64, everything) {
		for _, e := range page {
			got = append(got, e.SenderID)
		}
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %v", got)
	}
}

func TestTheListLongestUnusedMakesWay(t *testing.T) {
	var a Activity
	for range 3 {
		a.add(start, ended("old", message.Refused, "code", ""))
	}
	for i := range maxLists {
		a.add(start, ended(strconv.Itoa(i), message.Refused, "code", ""))
	}
	if got := a.Recent(0, 1000, everything); len(got) != maxLists || got[maxLists-1].Endpoint != "0" {
		t.Errorf("got %d entries, the last %+v", len(got), got[len(got)-1])
	}
}

func TestManagedEndpointsShareTheirDirectivesRoom(t *testing.T) {
	var a Activity
	a.add(start, ended("hook", message.Delivered, "", "real"))
	const managed = 2 * maxCharts
	for i := range managed {
		o := ended(fmt.Sprint("ep_", i), message.Delivered, "", "evt")
		o.Directive = "webhooks"
		a.add(start, o)
	}
	traffic := a.Traffic(start)
	if len(traffic) != 2 || traffic[1].Endpoint != "webhooks" || traffic[1].Hour.Steps[59].Accepted != managed {
		t.Errorf("%d names are counted", len(traffic))
	}
	kept := a.Recent(0, managed, everything)
	if len(kept) != verifiedPerList+1 || kept[verifiedPerList].SenderID != "real" || kept[0].Endpoint != fmt.Sprint("ep_", managed-1) {
		t.Errorf("%d entries are kept, the newest %+v", len(kept), kept[0])
	}
}

func TestCountsMoveWithTime(t *testing.T) {
	var a Activity
	for _, result := range []message.Result{
		message.Delivered, message.Queued, message.Duplicate, message.Ignored, message.Failed, message.Refused, message.Handshake,
	} {
		a.add(start.Add(59*time.Second), ended("hook", result, "", ""))
	}
	first := Step{Accepted: 2, Duplicate: 1, Ignored: 1, Failed: 1, Refused: 1}
	want := func(s Series, start time.Time, counts map[int]Step) {
		t.Helper()
		if !s.Start.Equal(start) {
			t.Errorf("the series starts at %s, want %s", s.Start, start)
		}
		for i, got := range s.Steps {
			if got != counts[i] {
				t.Errorf("step %d from %s is %+v, want %+v", i, start, got, counts[i])
			}
		}
	}
	want(a.Traffic(start.Add(59 * time.Minute))[0].Hour, start, map[int]Step{0: first})
	want(a.Traffic(start.Add(time.Hour))[0].Hour, start.Add(time.Minute), nil)

	a.add(start.Add(time.Hour), ended("hook", message.Refused, "", ""))
	traffic := a.Traffic(start.Add(time.Hour))[0]
	want(traffic.Hour, start.Add(time.Minute), map[int]Step{59: {Refused: 1}})
	want(traffic.Day, start.Add(-45*30*time.Minute), map[int]Step{45: first, 47: {Refused: 1}})
	if left := a.Traffic(start.Add(25 * time.Hour)); len(left) > 0 {
		t.Errorf("a day later there is %+v", left)
	}
}

func TestConcurrentRequestsAreAllCounted(t *testing.T) {
	var a Activity
	var all sync.WaitGroup
	for range 4 {
		all.Go(func() {
			for i := range 2000 {
				a.add(start, ended("hook", message.Delivered, "", "id"))
				if i%500 == 0 {
					a.Recent(0, 10, everything)
					a.Traffic(start)
				}
			}
		})
	}
	all.Wait()
	if got := a.Traffic(start)[0].Hour.Steps[59].Accepted; got != 8000 {
		t.Errorf("counted %d", got)
	}
}

func TestMemoryIsBounded(t *testing.T) {
	heap := func() int64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	before, a := heap(), new(Activity)
	for i := range 5 * maxCharts {
		for _, result := range []message.Result{message.Delivered, message.Refused} {
			a.add(start, ended(fmt.Sprintf("ep_%026d", i), result, "", ""))
		}
	}
	for range 100 {
		body := strings.Repeat("x", 1<<20)
		a.add(start, ended("hook", message.Delivered, "", body[:30]))
	}
	if grown := heap() - before; grown > 16<<20 {
		t.Errorf("the activity holds %d bytes", grown)
	}
	runtime.KeepAlive(a)
}
