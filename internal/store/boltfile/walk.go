package boltfile

import (
	"bytes"
	"slices"
)

// A Scope says how much of a bucket is read.
type Scope int

// The scopes. Only a walk of everything can find pages that are neither in use nor free.
const (
	Everything Scope = iota
	// Branches leaves out all leaves but the first.
	Branches
	Nothing
)

// A Visitor sees a file's buckets, which must hold no buckets of their own.
type Visitor struct {
	// Scope is called as each bucket begins.
	Scope func(bucket string) Scope
	// Leaf gets the records of one page, in order. It returns false if they are damaged.
	Leaf func([]Record) bool
	// Gap, if set, is called in the place of a damaged page of the bucket.
	Gap func()
}

// Walk checks the tree, and shows the visitor all that it reaches. It leaves out a bucket whose name is on a damaged page.
func (f *File) Walk(v Visitor) {
	if f.root == 0 {
		return
	}
	complete := true
	top := tree{file: f, flags: bucketFlag, leaf: func(buckets []Record) bool {
		intact := true
		for _, bucket := range buckets {
			t := tree{file: f, scope: v.Scope(string(bucket.Key)), leaf: v.Leaf, gap: v.Gap}
			complete = complete && t.scope == Everything
			if t.scope != Nothing && !t.walkBucket(bucket.Value) {
				t.fail(f.root)
				intact = false
			}
		}
		return intact
	}}
	top.walk(f.root, 1, nil, nil)
	if complete && f.HasFreeList && f.Fault == nil {
		if at := slices.Index(f.pages[firstPage:f.end], 0); at >= 0 {
			f.fail(uint64(firstPage+at), "is neither in use nor free")
		}
	}
}

// A tree is the walk of one bucket, or of the tree that names the buckets.
type tree struct {
	file  *File
	scope Scope
	// flags are what each of its records must have.
	flags uint32
	leaf  func([]Record) bool
	gap   func()

	// depth is that of all leaves, once one has been read.
	depth int
	// buffers has one for each level.
	buffers [][]byte
	records []Record
}

func (t *tree) fail(id uint64) {
	t.file.fail(id, "is damaged")
	if t.gap != nil {
		t.gap()
	}
}

// walkBucket returns false if the bucket's one leaf is in the value, and is damaged.
func (t *tree) walkBucket(value []byte) bool {
	if len(value) == bucketHeaderSize {
		t.walk(native.Uint64(value), 1, nil, nil)
		return true
	}
	return isBucket(value) && t.split(value[bucketHeaderSize:], nil, nil) && t.leaf(t.records)
}

// walk visits a page and those below it. Their keys must be at least low, and less than high unless that is nil.
func (t *tree) walk(id uint64, level int, low, high []byte) {
	f := t.file
	if t.scope == Branches && level == t.depth {
		if !f.take(id, 1) {
			t.fail(id)
		}
		return
	}
	node := t.readNode(id, level)
	if node == nil || !t.split(node, low, high) || !f.take(id, lengthOf(node)) {
		t.fail(id)
		return
	}
	if kindOf(node) == leafPage {
		t.depth = level
		if !t.leaf(t.records) {
			for i := range lengthOf(node) {
				f.pages[id+i] &^= reached
			}
			t.fail(id)
		}
		return
	}
	keys := slices.Clone(t.records)
	for i, from := range keys {
		to := high
		if i+1 < len(keys) {
			to = keys[i+1].Key
		}
		t.walk(elementAt(node, i, true).child, level+1, from.Key, to)
	}
}

// take marks pages as reached, unless one of them is reached already or free.
func (f *File) take(id, count uint64) bool {
	if !f.holds(id, count) {
		return false
	}
	for _, known := range f.pages[id:][:count] {
		if known&free != 0 && f.HasFreeList {
			f.HasFreeList = false // either the list or the way here is wrong
			return false
		}
		if known&reached != 0 {
			return false
		}
	}
	f.mark(id, count, reached)
	return true
}

// readNode returns a whole node, or nil if its header and its elements do not agree.
func (t *tree) readNode(id uint64, level int) []byte {
	f := t.file
	if !f.holds(id, 1) {
		return nil
	}
	f.mark(id, 1, named)
	if len(t.buffers) < level {
		t.buffers = append(t.buffers, nil)
	}
	node, err := f.read(t.buffers[level-1][:0], id, 1)
	if err != nil || !startsNode(node, id, f.Blank()) {
		return nil
	}
	if lengthOf(node) > 1 {
		if node, err = f.read(node, id+1, lengthOf(node)-1); err != nil {
			return nil
		}
	}
	t.buffers[level-1] = node
	return node
}

// split puts a node's records into t.records, and reports whether they are in order and within the bounds.
func (t *tree) split(node, low, high []byte) bool {
	inBranch := kindOf(node) == branchPage
	t.records = t.records[:0]
	for i := range countOf(node) {
		e := elementAt(node, i, inBranch)
		key := node[e.start:e.keyEnd]
		if order := bytes.Compare(key, low); order < 0 || order == 0 && i > 0 || !inBranch && e.flags != t.flags {
			return false
		}
		t.records, low = append(t.records, Record{key, node[e.keyEnd:e.end]}), key
	}
	return high == nil || bytes.Compare(low, high) < 0
}
