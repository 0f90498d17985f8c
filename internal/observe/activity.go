package observe

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/caddyhookwall/caddy-hookwall/internal/message"
)

const (
	// maxLists bounds the lists of verified requests, and also those of the others.
	maxLists          = 200
	verifiedPerList   = 1000
	unverifiedPerList = 50
	maxCharts         = 2000
	// maxText bounds each text that is kept after its request, in bytes.
	maxText = 1000
)

// A Record is how one recent request ended. It never changes, and holds no secret. The JSON is the API's.
type Record struct {
	// Number rises with each request, and At is when that ended.
	Number    uint64         `json:"-"`
	At        time.Time      `json:"at"`
	Endpoint  string         `json:"endpoint"`
	Directive string         `json:"-"`
	Result    message.Result `json:"outcome"`
	Client    string         `json:"client_ip,omitempty"`
	Status    int            `json:"status"`
	Code      string         `json:"code,omitempty"`
	Cause     string         `json:"cause,omitempty"`
	SenderID  string         `json:"sender_id,omitempty"`
	Event     string         `json:"event,omitempty"`
	// Delivery is the ULID of one that was queued.
	Delivery string `json:"delivery,omitempty"`
	// Observed is set if observe mode let the request through, and Test if an operator asked for it.
	Observed bool `json:"observed,omitempty"`
	Test     bool `json:"test,omitempty"`
}

// newRecord returns what may be kept of an outcome after its request.
func newRecord(o *message.Outcome) *Record {
	r := &Record{
		Endpoint: o.Endpoint, Directive: o.Directive, Result: o.Result, Status: o.Status, Code: o.Code, Cause: detach(o.Cause),
		SenderID: detach(cmp.Or(o.SenderID, o.ID)), Event: detach(o.Event), Delivery: o.Delivery, Observed: o.Observed, Test: o.Test,
	}
	if o.Client.IsValid() {
		r.Client = o.Client.String()
	}
	return r
}

// detach returns a bounded copy of a text, which may be part of a large body.
func detach(text string) string {
	if len(text) > maxText {
		return strings.ToValidUTF8(text[:maxText], "") + "…"
	}
	return strings.Clone(text)
}

// Activity remembers how recent requests ended, and counts them for the charts,
// in bounded memory. Its zero value is ready, and safe for concurrent use.
//
// A record displaces only one in its own list, and a new list only another in
// its own map. So nothing that a stranger can send displaces a verified request.
type Activity struct {
	mu   sync.Mutex
	last uint64
	// A list is oldest first. Its elements are never overwritten, so a copy of the slice can be read without the lock.
	verified, unverified map[listKey][]*Record
	charts               map[string]*chart // by directive
}

// A listKey is what the records of one list have in common.
type listKey struct {
	name, code string
	result     message.Result
	// quiet keeps a stranger's 429s apart from those of the sender's own budget.
	quiet bool
}

func (a *Activity) add(now time.Time, o *message.Outcome) {
	// A request has no result if a check panicked.
	if o.Result == "" {
		return
	}
	record := newRecord(o)
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.charts == nil {
		a.verified, a.unverified, a.charts = map[listKey][]*Record{}, map[listKey][]*Record{}, map[string]*chart{}
	}
	a.last++
	record.Number, record.At = a.last, now.UTC()

	// Only a verified request has a SenderID. A directive's managed endpoints share its lists, since there may be any number.
	if o.SenderID != "" || o.Result != message.Refused && o.Result != message.Handshake {
		appendRecord(a.verified, listKey{o.Directive, o.Code, o.Result, o.Quiet}, record, verifiedPerList)
	} else {
		appendRecord(a.unverified, listKey{o.Endpoint, o.Code, o.Result, o.Quiet}, record, unverifiedPerList)
	}
	if a.charts[o.Directive] == nil {
		makeRoom(a.charts, maxCharts, func(c *chart) uint64 { return c.last })
		a.charts[o.Directive] = new(chart)
	}
	a.charts[o.Directive].count(record)
}

// appendRecord adds a record to a list, and keeps the list's last size records.
func appendRecord(lists map[listKey][]*Record, key listKey, record *Record, size int) {
	if lists[key] == nil {
		makeRoom(lists, maxLists, func(list []*Record) uint64 { return list[len(list)-1].Number })
	}
	list := append(lists[key], record)
	lists[key] = list[max(0, len(list)-size):]
}

// makeRoom deletes the least recently used entry of a map that is at its limit.
func makeRoom[K comparable, V any](entries map[K]V, limit int, lastUse func(V) uint64) {
	if len(entries) < limit {
		return
	}
	var oldest K
	oldestUse := uint64(math.MaxUint64)
	for key, value := range entries {
		if use := lastUse(value); use < oldestUse {
			oldest, oldestUse = key, use
		}
	}
	delete(entries, oldest)
}

// Forget erases an endpoint's records. Its requests still count in its directive's chart.
func (a *Activity) Forget(endpoint string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	isIts := func(r *Record) bool { return r.Endpoint == endpoint }
	for _, lists := range [...]map[listKey][]*Record{a.verified, a.unverified} {
		for key, list := range lists {
			if lists[key] = slices.DeleteFunc(slices.Clone(list), isIts); len(lists[key]) == 0 {
				delete(lists, key)
			}
		}
	}
}

// Recent returns up to limit wanted records, newest first. Unless before is zero, it leaves out that number and those above.
func (a *Activity) Recent(before uint64, limit int, wanted func(*Record) bool) []*Record {
	a.mu.Lock()
	lists := slices.AppendSeq(slices.Collect(maps.Values(a.verified)), maps.Values(a.unverified))
	a.mu.Unlock()
	found := slices.DeleteFunc(slices.Concat(lists...), func(r *Record) bool { return before != 0 && r.Number >= before || !wanted(r) })
	slices.SortFunc(found, func(x, y *Record) int { return cmp.Compare(y.Number, x.Number) })
	return found[:min(len(found), limit)]
}
