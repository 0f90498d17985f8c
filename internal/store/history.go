package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"
)

var (
	// ErrNoBlock means that a block has been replaced or removed.
	ErrNoBlock = errors.New("the block of history is gone")
	// ErrHistoryFull is Valkey's refusal of a block.
	ErrHistoryFull = errors.New("the server has used three quarters of its maxmemory, and the rest is kept for deliveries: raise maxmemory, drain the queues, or lower their max_size")
)

// A History keeps the blocks that package history writes, and never looks inside one.
// It shares no write with deliveries. It is safe for concurrent use.
type History interface {
	// Add stores blocks in one step, and numbers their records after all before. It ignores the batch
	// that it was last given, so that a call whose answer was lost can be repeated. One without a name is always stored.
	Add(ctx context.Context, batch string, blocks []NewBlock) error
	// Blocks lists all blocks, in no order.
	Blocks(context.Context) ([]Block, error)
	// Read returns a block's first bytes, or ErrNoBlock, or ErrDamaged.
	Read(ctx context.Context, id BlockID, length int64) ([]byte, error)
	// Replace removes blocks and stores another in one step, or with nil data only removes
	// them. If one of them is gone, it changes nothing and returns ErrNoBlock.
	Replace(ctx context.Context, old []BlockID, with BlockID, data []byte) error
}

// A Shelf is a part of the history with a share of its own, so that one kind of record cannot push out another.
type Shelf int

// The shelves, in the order in which they make way in a full Valkey. The numbers are part of the storage format.
const (
	// FloodShelf has the unverified requests of endpoints that get many, and CountShelf the counts of those not listed.
	FloodShelf Shelf = iota
	CountShelf
	// RefusalShelf has the other unverified requests.
	RefusalShelf
	// MainShelf has verified requests, attempts and actions.
	MainShelf
	// UseShelf has the last use of each secret, and is never trimmed.
	UseShelf
	Shelves
)

// Share returns how much of a history of this size is the shelf's.
func (s Shelf) Share(size int64) int64 {
	return size / 16 * [Shelves]int64{FloodShelf: 1, CountShelf: 1, RefusalShelf: 2, MainShelf: 12, UseShelf: 16}[s]
}

// A NewBlock is a block whose records have no numbers yet.
type NewBlock struct {
	Shelf   Shelf
	Records int64
	Data    []byte
}

// A BlockID names a block, which never changes.
type BlockID struct {
	Shelf Shelf
	// Its records have numbers from First to below End.
	First, End int64
	// Version is above that of each block that it has replaced.
	Version int64
}

// A Block is a stored block, with the bytes that it takes there.
type Block struct {
	BlockID
	Size int64
}

// NextNumber returns the first number of a new block, given the End of the last. It is at least
// the time in microseconds, so that numbers go on rising after a history was emptied.
func NextNumber(end int64, now time.Time) int64 { return max(end, now.UnixMicro()) }

// String returns the name under which the block is stored.
func (id BlockID) String() string {
	return fmt.Sprintf("%d-%d-%d-%d", id.Shelf, id.First, id.End, id.Version)
}

// ParseBlockID is the reverse of String.
func ParseBlockID(name string) (id BlockID, ok bool) {
	parts := strings.Split(name, "-")
	if len(parts) != 4 {
		return id, false
	}
	var numbers [4]int64
	for i, part := range parts {
		var err error
		if numbers[i], err = strconv.ParseInt(part, 10, 64); err != nil {
			return id, false
		}
	}
	return BlockID{Shelf(numbers[0]), numbers[1], numbers[2], numbers[3]}, numbers[0] < int64(Shelves)
}

// Compare orders blocks by shelf, and then oldest first.
func (id BlockID) Compare(other BlockID) int {
	return cmp.Or(cmp.Compare(id.Shelf, other.Shelf), cmp.Compare(id.First, other.First), cmp.Compare(id.Version, other.Version))
}
