package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"runtime/debug"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/caddyhookwall/caddy-hookwall/internal/admin"
	"github.com/caddyhookwall/caddy-hookwall/internal/history"
	"github.com/caddyhookwall/caddy-hookwall/internal/message"
	"github.com/caddyhookwall/caddy-hookwall/internal/store"
	"github.com/caddyhookwall/caddy-hookwall/internal/store/engine"
)

const (
	// The records are spread over recordedFor, and stored in batches of recordBatch: what half a second brings at full load.
	recordedFor = 29 * 24 * time.Hour
	recordBatch = 4000
	// searchedIDs are spread evenly over the records.
	searchedIDs = 20
)

var recordedEvents = []string{"push", "pull_request", "issues", "check_run", "status", "release", "star"}

// fillHistory fills the trial's store through the code that Caddy runs, and takes the CPU and the bytes that this costs.
func fillHistory(count int) step {
	return func(t *trial) (err error) {
		defer debug.FreeOSMemory()
		place := engine.Place{Directory: t.storeDir()}
		if t.valkey != nil {
			config := engine.Config{Type: engine.Valkey, URL: t.valkey.URL()}
			if place, err = config.Resolve(t.storeDir(), func(text string) (string, error) { return text, nil }); err != nil {
				return err
			}
		}
		s, err := place.Open(store.Reports{})
		if err != nil {
			return err
		}
		return errors.Join(storeRecords(t, s.History(), t.scaled(count), store.MainShelf.Share(place.HistorySize())), s.Close())
	}
}

// storeRecords stops early once the records nearly fill their share.
func storeRecords(t *trial, to store.History, count int, share int64) error {
	var now atomic.Int64
	now.Store(time.Now().Add(-recordedFor).UnixNano())
	log := history.Open(to, history.Options{Instance: "bench[1]", Now: func() time.Time { return time.Unix(0, now.Load()) }})
	random, gap, began := rand.New(rand.NewPCG(1, 2)), int64(recordedFor)/int64(count), time.Now()
	batch := make([]history.Record, min(recordBatch, count))
	var size int64
	var making time.Duration
	stored, cpuBefore := 0, cpuTime(os.Getpid())
	for ; stored < count && size < share*98/100; stored += len(batch) {
		from := time.Now()
		for i := range batch {
			batch[i] = inlineRecord(random)
		}
		making += time.Since(from)
		for _, r := range batch {
			now.Add(random.Int64N(2*gap) * 99 / 100)
			log.Add(r)
		}
		t.recorded = append(t.recorded, batch[0].ID)
		if err := cmp.Or(log.Flush(), t.ctx.Err()); err != nil {
			return errors.Join(err, log.Close())
		}
		blocks, err := to.Blocks(t.ctx)
		if size = 0; err != nil {
			return errors.Join(err, log.Close())
		}
		for _, b := range blocks {
			size += b.Size
		}
	}
	t.sample.setKnown(recordCPU, (cpuTime(os.Getpid())-cpuBefore-making).Seconds()*1e6/float64(stored))
	t.sample[storedRecords], t.sample[bytesPerRecord] = float64(stored), float64(size)/float64(stored)
	fmt.Fprintf(os.Stderr, "Stored %d records in %.1f s.\n", stored, time.Since(began).Seconds())
	return log.Close()
}

// inlineRecord has a random UUID, address, size and time. Every block gets failures and stars, but no star fails.
func inlineRecord(random *rand.Rand) history.Record {
	a, b := random.Uint64(), random.Uint64()
	r := history.Record{
		Kind: history.Request, Endpoint: endpointName, Outcome: message.Delivered, Event: recordedEvents[random.IntN(len(recordedEvents))],
		ID:      fmt.Sprintf("%08x-%04x-%04x-%04x-%012x", a>>32, a>>16&0xffff, a&0xffff, b>>48, b&(1<<48-1)),
		Address: "140.82.115." + strconv.Itoa(random.IntN(256)), Slot: "current", Size: random.Int64N(30_000),
		Status: 200, AppStatus: 200, AppSeconds: random.Float64() / 5,
	}
	if r.Event != "star" && random.IntN(100) == 0 {
		r.Outcome, r.Code, r.Cause, r.Status, r.AppStatus = message.Failed, "backend_failed", "the connection was refused", 502, 0
	}
	return r
}

// searchHistory times searches, then deliveries, and then deliveries beside searches.
func searchHistory(t *trial) error {
	search := func(f figure, query admin.HistoryQuery, want int) error {
		began := time.Now()
		page, err := admin.ListHistory.Call(t.ctx, t.api(), query)
		if t.sample[f] = max(t.sample[f], time.Since(began).Seconds()*1e3); err == nil && len(page.Records) != want {
			err = fmt.Errorf("%+v found %d records, not %d", query, len(page.Records), want)
		}
		return err
	}
	err := search(firstSearch, admin.HistoryQuery{ID: "never sent"}, 0)
	for n := range searchedIDs {
		err = cmp.Or(err, search(idSearch, admin.HistoryQuery{ID: t.recorded[n*len(t.recorded)/searchedIDs]}, 1))
	}
	// No summary rules these out, so each reads every block.
	nowhere := admin.HistoryQuery{Endpoint: endpointName, Event: "star", Outcome: "failed"}
	err = cmp.Or(err, search(slowestPage, nowhere, 0), search(slowestPage, admin.HistoryQuery{Event: "star", Code: "backend_failed"}, 0),
		search(slowestPage, admin.HistoryQuery{Endpoint: endpointName, Limit: 1}, 1), pollCharts(t), pollCharts(t), t.drive())
	if err == nil && t.paced > 0 {
		err = paceBeside(t, func(ctx context.Context) error {
			_, err := admin.ListHistory.Call(ctx, t.api(), nowhere)
			return err
		})
	}
	t.owed += int(t.load.answered.Load())
	return err
}

func pollCharts(t *trial) error {
	began := time.Now()
	_, trafficErr := admin.GetTraffic.Call(t.ctx, t.api(), struct{}{})
	_, err := admin.ListRefusals.Call(t.ctx, t.api(), admin.RefusalQuery{})
	t.sample[chartPoll] = time.Since(began).Seconds() * 1e3
	return cmp.Or(trafficErr, err)
}

// paceBeside takes the p99 of deliveries at the fixed rate, while a search runs again and again.
func paceBeside(t *trial, search func(context.Context) error) error {
	ctx, stop := context.WithCancel(t.ctx)
	searched := make(chan error)
	go func() {
		var err error
		for err == nil {
			err = search(ctx)
		}
		if ctx.Err() != nil {
			err = nil
		}
		searched <- err
	}()
	latencies, err := t.load.pace(t.ctx, t.pacedRate, t.paced)
	stop()
	t.sample[searchedLatency] = p99(latencies).Seconds() * 1e3
	return cmp.Or(err, <-searched)
}
