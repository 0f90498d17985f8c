package queue

// Remembered counts the entries of all the workers' maps.
func (w *Workers) Remembered() int {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.shares.mu.Lock()
	defer w.shares.mu.Unlock()
	w.tickets.mu.Lock()
	defer w.tickets.mu.Unlock()
	return len(w.dispatchers) + len(w.shares.inUse) + len(w.tickets.byID)
}
