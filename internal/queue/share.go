package queue

import "sync"

// A Share limits the attempts of all the destinations that have it. Each queue
// stands in line for one place at a time, so they take turns whatever their
// backlogs. A Limit of zero is none.
type Share struct {
	Name  string
	Limit int
}

// shares keeps the places of each Share, while any is taken.
type shares struct {
	mu    sync.Mutex
	inUse map[Share]*places
}

type places struct {
	taken int
	line  []chan<- Share
}

// take takes a place if one is free. Otherwise the caller stands in line, and
// is sent its place on granted, which must have room.
func (s *shares) take(share Share, granted chan<- Share) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	p := s.inUse[share]
	if p == nil {
		p = new(places)
		s.inUse[share] = p
	}
	if p.taken == share.Limit {
		p.line = append(p.line, granted)
		return false
	}
	p.taken++
	return true
}

// free gives a place back, or to the first in line.
func (s *shares) free(share Share) {
	if share.Limit == 0 {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	switch p := s.inUse[share]; {
	case len(p.line) > 0:
		p.line[0] <- share
		p.line = p.line[1:]
	case p.taken > 1:
		p.taken--
	default:
		delete(s.inUse, share)
	}
}

// crowded reports whether more than half of the places are taken.
func (s *shares) crowded(share Share) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	p := s.inUse[share]
	return p != nil && p.taken > share.Limit/2
}

// A turn is one queue's standing in its Share.
type turn struct {
	shares  *shares
	granted chan Share
	inLine  bool
	// place is for the next attempt, or zero.
	place Share
	// answered says that the destination did not look down at the latest attempt.
	answered bool
}

// take reports whether an attempt may start. If not, the queue is in line, or waits for a running attempt of its own.
func (t *turn) take(share Share, running int) bool {
	if share.Limit == 0 || t.place.Limit > 0 {
		return true
	}
	// A few queues whose attempts hang must not take every place.
	if t.inLine || running > 0 && !t.answered && t.shares.crowded(share) {
		return false
	}
	t.inLine = !t.shares.take(share, t.granted)
	if !t.inLine {
		t.place = share
	}
	return !t.inLine
}

// use hands over the place, if there is one. Whoever gets it must free it.
func (t *turn) use() (place Share) {
	place, t.place = t.place, Share{}
	return place
}
