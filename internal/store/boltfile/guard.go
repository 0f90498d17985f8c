package boltfile

import (
	"bytes"
	"fmt"
	"sort"
	"unsafe"

	bolt "go.etcd.io/bbolt"
)

// maxDepth is beyond that of any sound tree, so a longer path is a loop.
const maxDepth = 64

// A Guard checks the pages that a transaction is about to use, since one can go bad while the file is open.
// bbolt would follow a loop until the stack ends, or allocate whatever size a page claims, and neither can be recovered from.
//
// It reads bbolt's mapping, which faults if the file is cut, and is valid until the transaction commits or ends.
type Guard struct {
	mapped []byte
	// checked remembers sound pages, each in the slot that its number picks.
	checked [32]uint64
}

// NewGuard returns the guard of a transaction that has just begun.
func NewGuard(tx *bolt.Tx) Guard {
	// bbolt gives the mapping's address as a number. It lies outside Go's heap.
	start := *(**byte)(unsafe.Pointer(&tx.DB().Info().Data))
	return Guard{mapped: unsafe.Slice(start, tx.Size())}
}

// A Span is the keys from low up to but not including high, which is nil for no end.
type Span struct {
	low, high []byte
	checked   bool
}

// Holds reports whether a key is in the span. The zero Span holds none.
func (s Span) Holds(key []byte) bool {
	return s.checked && bytes.Compare(s.low, key) <= 0 && (s.high == nil || bytes.Compare(key, s.high) < 0)
}

// CheckPath checks the pages from a bucket's root down to a key, and returns the keys that share that path.
// It includes the page on either side at each level, which a cursor may step to or a deletion merge with.
func (g *Guard) CheckPath(bucket *bolt.Bucket, key []byte) (Span, error) {
	span, id := Span{checked: true}, uint64(bucket.Root())
	if id == 0 {
		return span, nil // its one leaf was checked with the page of its name
	}
	var left, right []byte
	node := g.node(id)
	for range maxDepth {
		if node == nil {
			break
		}
		if kindOf(node) == leafPage {
			return span, nil
		}
		count := countOf(node)
		i := max(0, sort.Search(count, func(i int) bool { return bytes.Compare(keyAt(node, i), key) > 0 })-1)
		leftOf, leftAt, rightOf, rightAt := node, i-1, node, i+1
		if i > 0 {
			span.low = keyAt(node, i)
		} else if leftOf = left; left != nil {
			leftAt = countOf(left) - 1
		}
		if i+1 < count {
			span.high = keyAt(node, i+1)
		} else {
			rightOf, rightAt = right, 0
		}
		id = numberOf(node)
		left, node, right = g.child(leftOf, leftAt), g.child(node, i), g.child(rightOf, rightAt)
		if leftOf != nil && left == nil || rightOf != nil && right == nil {
			break
		}
	}
	return Span{}, fmt.Errorf("page %d, or one that it leads to, is damaged", id)
}

// child returns the node that a branch's element leads to, or nil. bbolt lists each under its first key.
func (g *Guard) child(branch []byte, i int) []byte {
	if branch == nil || kindOf(branch) != branchPage {
		return nil
	}
	node := g.node(elementAt(branch, i, true).child)
	if node == nil || countOf(node) == 0 || !bytes.Equal(keyAt(node, 0), keyAt(branch, i)) {
		return nil
	}
	return node
}

// node returns the mapping from a page on, or nil unless that starts a well-formed node.
func (g *Guard) node(id uint64) []byte {
	end := uint64(len(g.mapped) / PageSize)
	if id < firstPage || id >= end {
		return nil
	}
	node, slot := g.mapped[id*PageSize:], &g.checked[id%uint64(len(g.checked))]
	if *slot == id {
		return node
	}
	if !startsNode(node[:PageSize], id, end == blankPages) || lengthOf(node) > end-id {
		return nil
	}
	if kindOf(node) == leafPage && !bucketsAreWellFormed(node) {
		return nil
	}
	*slot = id
	return node
}

// bucketsAreWellFormed checks those that a leaf names. It holds either only buckets or none.
func bucketsAreWellFormed(leaf []byte) bool {
	for i := range countOf(leaf) {
		e := elementAt(leaf, i, false)
		if e.flags&bucketFlag == 0 {
			break
		}
		if !isBucket(leaf[e.keyEnd:e.end]) {
			return false
		}
	}
	return true
}

// CheckFreeList checks the pages that hold the free list, which a commit frees as their header says.
func (g *Guard) CheckFreeList() error {
	var latest meta
	for id := range firstPage {
		if m, intact := readMeta(g.mapped[id*PageSize:]); intact && m.commit >= latest.commit {
			latest = m
		}
	}
	id, end := latest.freeList, uint64(len(g.mapped)/PageSize)
	if id != noFreeList && (id >= end || !startsFreeList(g.mapped[id*PageSize:], id) || lengthOf(g.mapped[id*PageSize:]) > end-id) {
		return fmt.Errorf("page %d is no list of free pages", id)
	}
	return nil
}
