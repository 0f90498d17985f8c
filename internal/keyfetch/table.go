package keyfetch

import "sync"

// A table holds a bounded number of entries by URL or network. Unlike Ristretto, it takes every write.
type table struct {
	limit int

	mu      sync.RWMutex
	entries map[string]entry
}

func newTable(limit int) *table { return &table{limit: limit, entries: map[string]entry{}} }

func (t *table) get(url string) (entry, bool) {
	t.mu.RLock()
	defer t.mu.RUnlock()
	e, found := t.entries[url]
	return e, found
}

// put stores an entry. A full table drops the URL that was tried longest ago, since one in use is tried every hour.
func (t *table) put(url string, e entry) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if _, known := t.entries[url]; !known && len(t.entries) >= t.limit {
		oldest := ""
		for other, candidate := range t.entries {
			if oldest == "" || candidate.tried.Before(t.entries[oldest].tried) {
				oldest = other
			}
		}
		delete(t.entries, oldest)
	}
	t.entries[url] = e
}
