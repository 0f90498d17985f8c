package embedded

import (
	"bytes"
	"sync"

	bolt "go.etcd.io/bbolt"

	"github.com/caddyhookwall/caddy-hookwall/internal/store"
)

// oldLanes are the first bytes of the index keys that only format 1 has. It
// listed each pending job by id in one of four lanes: fresh, waiting, suspect or
// held to its due time. All else in such a file is valid in format 2.
var oldLanes = [...]byte{'f', 'w', 's', 'h'}

// maxUpgradeBatch jobs are converted in one commit, which a sender may have to wait for.
const maxUpgradeBatch = 1_000

// An upgrade converts the old lanes in batches while the store is in use.
//
// A batch deletes some old keys, and lists each of their jobs as its row then
// says. So it does not matter if a job has changed or gone meanwhile, and the
// keys that are left are all that a later run needs to know.
type upgrade struct {
	// due signals Store.run to convert a batch. Only that goroutine uses the fields above mu.
	due       chan struct{}
	report    func(jobs int64, done bool)
	running   bool
	batchSize int
	converted int64

	mu    sync.Mutex
	ready func(store.Queue)
	// unannounced are the queues that have gained jobs before ready was set.
	unannounced map[store.Queue]bool
}

func newUpgrade(report func(jobs int64, done bool)) *upgrade {
	if report == nil {
		report = func(int64, bool) {}
	}
	return &upgrade{due: make(chan struct{}, 1), report: report, unannounced: map[store.Queue]bool{}}
}

// begin starts afresh for a file that has just been loaded.
func (u *upgrade) begin(needed bool) {
	u.running, u.batchSize, u.converted = needed, maxUpgradeBatch, 0
	u.tick()
}

// tick reports progress, and resumes an upgrade whose last batch failed.
func (u *upgrade) tick() {
	if u.running {
		u.report(u.converted, false)
		signal(u.due)
	}
}

// watch sets the function that hears of converted jobs, and tells it of those that it missed.
func (u *upgrade) watch(ready func(store.Queue)) {
	u.mu.Lock()
	u.ready = ready
	u.mu.Unlock()
	u.announce(nil)
}

// announce tells the watcher of queues that have jobs to lease, once there is one.
func (u *upgrade) announce(queues []store.Queue) {
	u.mu.Lock()
	defer u.mu.Unlock()
	for _, queue := range queues {
		u.unannounced[queue] = true
	}
	if u.ready == nil {
		return
	}
	for queue := range u.unannounced {
		u.ready(queue)
	}
	clear(u.unannounced)
}

// upgradeStep converts one batch. After a failure the next tick tries a smaller
// one, since a full disk may have room for that, and delivering its jobs frees more.
func (s *Store) upgradeStep() {
	u := s.upgrade
	if !u.running {
		return
	}
	var queues []store.Queue
	var more bool
	s.writing.Lock()
	err := s.commit(nil, []operation{{apply: func(c *change) (err error) {
		queues, err = c.convertOldLanes(u.batchSize)
		more = hasOldLanes(c.jobIndex)
		return err
	}}})
	s.writing.Unlock()
	if err != nil {
		u.batchSize = max(1, u.batchSize/10)
		return
	}
	u.running, u.batchSize = more, min(2*u.batchSize, maxUpgradeBatch)
	u.converted += int64(len(queues))
	u.announce(queues)
	if more {
		signal(u.due)
	} else {
		u.report(u.converted, true)
	}
}

// convertOldLanes converts up to limit keys, and returns the queue of each job that still exists.
func (t *tables) convertOldLanes(limit int) (queues []store.Queue, err error) {
	for _, old := range oldLaneKeys(t.jobIndex, limit) {
		if err := t.jobIndex.Delete(old); err != nil {
			return nil, err
		}
		r, err := t.row(jobOf(old))
		if err != nil {
			return nil, err
		}
		if r == nil {
			continue
		}
		for _, key := range jobIndexKeys(&r.Job) {
			// Format 1 has the due times already. Putting those again would rewrite a page for each.
			if t.jobIndex.Get(key) != nil {
				continue
			}
			if err := t.jobIndex.Put(key, []byte{}); err != nil {
				return nil, err
			}
		}
		queues = append(queues, r.Job.Queue())
	}
	return queues, nil
}

// oldLaneKeys returns copies of the first keys in the old lanes.
func oldLaneKeys(jobIndex *bolt.Bucket, limit int) (keys [][]byte) {
	for _, lane := range oldLanes {
		for key := range walk(jobIndex, []byte{lane}, nil) {
			if len(keys) == limit {
				return keys
			}
			keys = append(keys, bytes.Clone(key))
		}
	}
	return keys
}

func hasOldLanes(jobIndex *bolt.Bucket) bool { return len(oldLaneKeys(jobIndex, 1)) > 0 }

// findOldestInOldLanes moves counts.Oldest back if an older pending job is yet to be converted.
func (t *tables) findOldestInOldLanes(counts *store.Counts) error {
	for _, lane := range oldLanes {
		for key := range walk(t.jobIndex, indexPrefix(lane, counts.Queue), nil) {
			r, err := t.row(jobOf(key))
			if err != nil {
				return err
			}
			if r == nil || r.Job.State != store.Pending {
				continue
			}
			if counts.Oldest.IsZero() || r.Job.Accepted().Before(counts.Oldest) {
				counts.Oldest = r.Job.Accepted()
			}
			break
		}
	}
	return nil
}
