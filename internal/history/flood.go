package history

import (
	"maps"
	"time"

	"github.com/caddyhookwall/caddy-hookwall/internal/message"
	"github.com/caddyhookwall/caddy-hookwall/internal/store"
)

const (
	// A stream floods once it is calmBurst requests ahead of one each calmEvery. It calms down within floodLingers.
	calmBurst    = 500
	calmEvery    = time.Minute
	floodLingers = time.Hour
	// Of a stream that floods, so many are listed each minute: from one address, from all, and with all other streams.
	listedPerAddress = 200
	listedPerStream  = 1000
	listedInAll      = 10_000
)

// A stream is the unverified requests of one endpoint that look real, or those that do not.
type stream struct {
	endpoint    string
	realLooking bool
}

// A source is a stream, or with an address a part of it.
type source struct {
	stream
	address string
}

// floods decides where the record of an unverified request goes. An endpoint that gets
// few has them on a shelf that no flood reaches. Its memory is bounded by the number of endpoints.
type floods struct {
	// ahead is when each stream's requests would have ended, had they come one each calmEvery.
	ahead map[stream]time.Time
	// listed and total count this minute's records on the floods' shelf.
	minute time.Time
	listed map[source]int
	total  int
}

// shelfFor returns store.CountShelf for a request that is only to be counted.
func (f *floods) shelfFor(r *Record) store.Shelf {
	if minute := r.At.Truncate(time.Minute); !minute.Equal(f.minute) {
		f.minute, f.listed, f.total = minute, map[source]int{}, 0
		maps.DeleteFunc(f.ahead, func(_ stream, until time.Time) bool { return until.Before(minute) })
	}
	s := stream{r.Endpoint, r.RealLooking}
	lead := min(max(f.ahead[s].Sub(r.At), 0)+calmEvery, calmBurst*calmEvery+floodLingers)
	f.ahead[s] = r.At.Add(lead)
	if lead <= calmBurst*calmEvery {
		return store.RefusalShelf
	}
	all, one := source{stream: s}, source{s, "from " + r.Address}
	if f.total >= listedInAll || f.listed[all] >= listedPerStream || f.listed[one] >= listedPerAddress {
		return store.CountShelf
	}
	f.listed[all]++
	f.listed[one]++
	f.total++
	return store.FloodShelf
}

// listedCount is the kind of a count of records on the floods' shelf. No search shows it. It is
// tallied in their place, so that totals stay exact when a long flood has pushed them out.
const listedCount Kind = "listed"

// counts are the requests of floods, by what they must have in common.
type counts map[countKey]*Record

type countKey struct {
	stream
	kind     Kind
	outcome  message.Result
	code     string
	status   int
	observed bool
}

// add counts a request. A count has the time of its last request, and the address and the cause only if all have the same.
func (c counts) add(kind Kind, r *Record) {
	key := countKey{stream{r.Endpoint, r.RealLooking}, kind, r.Outcome, r.Code, r.Status, r.Observed}
	count := c[key]
	if count == nil {
		count = &Record{
			Kind: kind, Endpoint: r.Endpoint, Directive: r.Directive, Owner: r.Owner, Outcome: r.Outcome, Code: r.Code, Cause: r.Cause,
			Unverified: true, RealLooking: r.RealLooking, Address: r.Address, Status: r.Status, Instance: r.Instance, Observed: r.Observed,
		}
		c[key] = count
	}
	if count.Address != r.Address {
		count.Address = ""
	}
	if count.Cause != r.Cause {
		count.Cause = ""
	}
	count.At = r.At
	count.Unlisted++
}

func (c counts) records() (records []Record) {
	for _, count := range c {
		records = append(records, *count)
	}
	return records
}
