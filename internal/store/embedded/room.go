package embedded

import (
	"cmp"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/caddyhookwall/caddy-hookwall/internal/store"
)

// ampleSpace is enough free disk for deliveries, however large the store is.
const ampleSpace = 1 << 30

// freeIn returns the free bytes of a directory's disk. One that does not say counts as roomy.
func freeIn(dir string) int64 {
	if free, err := diskSpace(dir); err == nil {
		return free
	}
	return ampleSpace
}

// maxSize returns the bound of a job's queue. While the disk is tight, an optional job is held to what its queue
// had when that began. New ones then replace the old, but do not wear them away, however little is left of the disk.
func (c *change) maxSize(job *store.NewJob, taken int64) int64 {
	s := c.store
	if !job.Optional {
		return job.MaxSize
	}
	if c.free == nil {
		c.free = new(freeIn(filepath.Dir(s.file.path)))
	}
	// Refused requests stop first, so that no flood takes the room of verified ones.
	needed := min(c.tx.Size(), ampleSpace)
	if job.ID.Destination != store.Refused {
		needed /= 2
	}
	if *c.free >= needed {
		delete(s.ceilings, job.Queue())
		return job.MaxSize
	}
	if _, known := s.ceilings[job.Queue()]; !known {
		s.ceilings[job.Queue()] = taken
	}
	return min(job.MaxSize, s.ceilings[job.Queue()])
}

// shed removes blocks until so many more bytes fit: those of floods first, and then the oldest. It needs writing.
// While the disk is tight, the history is held to the size that it had when that began.
func (h *blockFiles) shed(more int64) {
	h.mu.Lock()
	defer h.mu.Unlock()
	var size int64
	for _, each := range h.sizes {
		size += each
	}
	if freeIn(h.dir) >= min(size, ampleSpace) {
		h.ceiling = 0
		return
	}
	h.ceiling = cmp.Or(h.ceiling, size)
	for _, id := range slices.SortedFunc(maps.Keys(h.sizes), store.BlockID.Compare) {
		if size+more <= h.ceiling || id.Shelf == store.UseShelf {
			return
		}
		size -= h.sizes[id]
		delete(h.sizes, id)
		_ = os.Remove(h.path(id.String())) // one that stays is found at the next start
	}
}
