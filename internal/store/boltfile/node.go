package boltfile

const (
	elementSize = 16
	// maxElements fit into a node's first page. bbolt splits a node that has more.
	maxElements = (PageSize - headerSize) / elementSize

	bucketFlag = 1
	// A bucket's value starts with its root page and a counter. If the page is zero, its one leaf follows.
	bucketHeaderSize = 16
)

// A Record is a key and its value. Both are valid only during the call that gets them.
type Record struct{ Key, Value []byte }

// An element places a leaf's record, or a branch's key, within its node.
type element struct {
	start, keyEnd, end uint64
	// flags are for a leaf, and child is for a branch.
	flags uint32
	child uint64
}

func elementAt(node []byte, i int, inBranch bool) (e element) {
	offset := headerSize + i*elementSize
	field := func(n int) uint64 { return uint64(native.Uint32(node[offset+4*n:])) }
	if inBranch {
		e.start, e.child = uint64(offset)+field(0), native.Uint64(node[offset+8:])
		e.keyEnd = e.start + field(1)
		e.end = e.keyEnd
		return e
	}
	e.flags, e.start = uint32(field(0)), uint64(offset)+field(1)
	e.keyEnd = e.start + field(2)
	e.end = e.keyEnd + field(3)
	return e
}

// sizeOf returns a node's size in bytes, from its first page. It returns zero unless
// the keys and values follow the elements without a gap, which shows a wrong count or size.
func sizeOf(node []byte) uint64 {
	if len(node) < headerSize || kindOf(node) != leafPage && kindOf(node) != branchPage {
		return 0
	}
	size := uint64(headerSize + countOf(node)*elementSize)
	if size > uint64(len(node)) {
		return 0
	}
	// This is elementAt, written out because each lookup comes through here for every page on its way.
	inBranch := kindOf(node) == branchPage
	for offset, end := uint64(headerSize), size; offset < end; offset += elementSize {
		e := (*[elementSize]byte)(node[offset:])
		start, keySize, valueSize := native.Uint32(e[4:]), native.Uint32(e[8:]), native.Uint32(e[12:])
		if inBranch {
			start, keySize, valueSize = native.Uint32(e[:]), start, 0
		}
		if offset+uint64(start) != size || keySize == 0 {
			return 0
		}
		size += uint64(keySize) + uint64(valueSize)
	}
	return size
}

func keyAt(node []byte, i int) []byte {
	e := elementAt(node, i, kindOf(node) == branchPage)
	return node[e.start:e.keyEnd]
}

// startsNode reports whether a page's header agrees with its number and its elements.
// Only a blank file has an empty node, since an empty bucket has no page of its own.
func startsNode(page []byte, id uint64, inBlankFile bool) bool {
	return numberOf(page) == id && (countOf(page) > 0 || inBlankFile) && (sizeOf(page)+PageSize-1)/PageSize == lengthOf(page)
}

// isBucket reports whether a value names a root page, or holds a well-formed leaf.
func isBucket(value []byte) bool {
	if len(value) <= bucketHeaderSize {
		return len(value) == bucketHeaderSize && native.Uint64(value) != 0
	}
	leaf := value[bucketHeaderSize:]
	return native.Uint64(value) == 0 && sizeOf(leaf) == uint64(len(leaf)) && kindOf(leaf) == leafPage
}
