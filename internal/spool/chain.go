package spool

import (
	"container/list"
	"context"
	"crypto/cipher"
	"errors"
	"io"
	"sync"
	"sync/atomic"
	"time"
)

// pieceSize is also the most that a request holds uncounted, as its connection holds its buffers.
const pieceSize = 16 << 10

type piece [pieceSize]byte

// piecePool lets bodies share pieces. That is safe because bytes are only ever copied out of one.
var piecePool = sync.Pool{New: func() any { return new(piece) }}

var errReadLate = errors.New("the body was read after its request had ended")

// A chain is a body at rest: whole pieces, and then a tail. One goroutine fills
// it, and any may close it.
type chain struct {
	spool      *Spool
	bodyMemory int64
	rank       rank
	sender     Sender    // nil unless it can give way
	waitUntil  time.Time // when it stops waiting for room
	diskless   bool
	size       int64
	// counted says that it has asked for room. Most bodies never do, and so never take Spool.mu.
	counted bool
	closed  atomic.Bool

	// Spool.mu guards these.
	held   room
	listed *list.Element

	mu     sync.Mutex
	pieces []*piece // nil for one that is in the file
	file   file
	tail   []byte
	// tailPiece holds the tail, unless that is a whole body for which there was no room.
	tailPiece *piece
	// endTurn is set for such a body.
	endTurn func()
	// lent is how far the application has read.
	lent cursor
}

// A cursor is a position in a chain.
type cursor struct {
	at, inFile int64
	stream     cipher.Stream
}

func (s *Spool) newChain(bodyMemory int64, r rank) *chain {
	c := &chain{spool: s, bodyMemory: bodyMemory, rank: r, diskless: s.directory == "", tailPiece: piecePool.Get().(*piece)}
	c.tail = c.tailPiece[:0]
	return c
}

// fill reads until the end, an error or the given size. After an error the
// chain holds all that was read, unless it has been closed.
func (c *chain) fill(ctx context.Context, r io.Reader, upTo int64) (err error) {
	for err == nil && c.size < upTo {
		if len(c.tail) == pieceSize {
			if err = c.keepTail(ctx); err != nil {
				break
			}
		}
		var n int
		filled := len(c.tail)
		n, err = r.Read(c.tail[filled : filled+int(min(int64(pieceSize-filled), upTo-c.size))])
		c.tail = c.tail[:filled+n]
		c.size += int64(n)
	}
	if c.counted {
		c.spool.locked(func() { c.spool.unlist(c) })
	}
	if c.closed.Load() {
		return ErrNoRoom
	} else if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}

// keepTail makes the full tail a piece.
func (c *chain) keepTail(ctx context.Context) error {
	s := c.spool
	if !c.counted && c.sender != nil {
		s.locked(func() { c.listed = s.uploads.PushBack(c) })
	}
	c.counted = true
	for {
		where, err := s.reserve(ctx, c)
		if err != nil {
			return err
		}
		if err = c.moveTail(where); err == nil || errors.Is(err, ErrNoRoom) {
			return err
		}
		s.giveUpDisk(c, err)
	}
}

func (c *chain) moveTail(where place) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closed.Load() {
		return ErrNoRoom
	}
	var kept *piece
	if where == inMemory {
		kept, c.tailPiece = c.tailPiece, piecePool.Get().(*piece)
	} else if err := c.writeTail(); err != nil {
		return err
	}
	c.pieces, c.tail = append(c.pieces, kept), c.tailPiece[:0]
	return nil
}

func (c *chain) writeTail() error {
	if c.file.size == 0 {
		if err := c.file.create(c.spool.directory); err != nil {
			return err
		}
	}
	if c.file.size%diskUnit == 0 {
		if err := c.spool.checkSpace(); err != nil {
			return err
		}
	}
	return c.file.append(c.tailPiece)
}

// read copies from the cursor until p is full or the chain ends.
func (c *chain) read(from *cursor, p []byte) (total int, err error) {
	for len(p) > 0 && from.at < c.size {
		var n int
		index, offset := int(from.at/pieceSize), int(from.at%pieceSize)
		switch {
		case index >= len(c.pieces):
			n = copy(p, c.tail[from.at-int64(len(c.pieces))*pieceSize:])
		case c.pieces[index] != nil:
			n = copy(p, c.pieces[index][offset:])
		default:
			// One read takes the pieces that follow in the file too.
			for n = pieceSize - offset; n < len(p) && index+1 < len(c.pieces) && c.pieces[index+1] == nil; index++ {
				n += pieceSize
			}
			n = min(n, len(p))
			if err := c.file.read(from, p[:n]); err != nil {
				return total, err
			}
		}
		from.at += int64(n)
		p, total = p[n:], total+n
	}
	return total, nil
}

// Read gives the application the body, and frees it with the last byte.
func (c *chain) Read(p []byte) (int, error) {
	c.mu.Lock()
	n, err := 0, errReadLate
	if !c.closed.Load() {
		n, err = c.read(&c.lent, p)
	}
	drained := c.lent.at == c.size
	c.mu.Unlock()
	if drained {
		c.free()
		return n, io.EOF
	}
	return n, err
}

// Close does nothing: a proxy closes a body before it tries the next upstream.
func (*chain) Close() error { return nil }

// free gives back all that the chain holds. It must not be called during fill.
func (c *chain) free() {
	if c.counted {
		c.spool.locked(func() { c.spool.close(c) })
	}
	c.closed.Store(true)
	c.discardPieces()
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.tailPiece != nil {
		piecePool.Put(c.tailPiece)
	}
	if c.endTurn != nil {
		c.endTurn()
	}
	c.tail, c.tailPiece, c.endTurn = nil, nil, nil
}

// discardPieces leaves the tail, into which an upload may still be reading.
func (c *chain) discardPieces() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, p := range c.pieces {
		if p != nil {
			piecePool.Put(p)
		}
	}
	c.pieces = nil
	c.file.close()
}
