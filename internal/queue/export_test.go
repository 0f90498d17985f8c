package queue

// Remembered counts the entries of all the workers' maps.
func (w *Workers) Remembered() int {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.shares.mu.Lock()
	defer w.shares.mu.Unlock()
	tickets := 0
	for range w.tickets.Range {
		tickets++
	}
	return len(w.dispatchers) + len(w.shares.inUse) + tickets
}
