// Package boltfile reads a bbolt file without trusting it.
//
// bbolt follows every offset and page number as it stands, so a damaged file can
// hide records, panic on a goroutine of bbolt's own, or exhaust the stack. This
// package says whether a file is safe to give to bbolt, and finds what is left in one that is not.
package boltfile

import (
	"encoding/binary"
	"fmt"
	"hash/fnv"
	"io"
	"math"
)

// PageSize is the only size of page that this package reads.
const PageSize = 4 << 10

// The layout is that of bbolt's internal/common. A page starts with its number
// in 8 bytes, its kind in 2, a count of elements in 2, and a count of further pages in 4.
const (
	headerSize = 16

	branchPage   = 0x01
	leafPage     = 0x02
	freeListPage = 0x10

	metaMagic = 0xED0CDAED
	// firstPage follows the two meta pages.
	firstPage  = 2
	noFreeList = math.MaxUint64
	// A free list with this count has the real one in its first element.
	longFreeList = math.MaxUint16
)

var native = binary.NativeEndian

// What is known of a page.
const (
	// free pages are on the free list, or hold it.
	free = 1 << iota
	// named pages are those that the tree points to, and reached ones those among them that are intact.
	named
	reached
)

// A File is a bbolt file as of one commit. It can be walked once.
type File struct {
	// Fault is the first sign of damage, or nil.
	Fault error
	// CommitLost means that a meta page is damaged, so the tree may not be the latest.
	CommitLost bool
	// Cut means that the file's end is missing.
	Cut bool
	// HasFreeList means that the file lists its free pages, and that nothing has yet contradicted the list.
	HasFreeList bool

	source io.ReaderAt
	// root is the tree's first page, or zero. end is the number after the last page that the commit knew.
	root, end uint64
	pages     []byte
}

// Read reads the meta pages and the free list. Whatever cannot be read counts as damage.
func Read(source io.ReaderAt, size int64) *File {
	f := &File{source: source, pages: make([]byte, size/PageSize)}
	var latest, freeList uint64
	for id := range uint64(firstPage) {
		page, err := f.read(nil, id, 1)
		if err != nil || !isMeta(page[headerSize:]) {
			f.CommitLost = true
			f.fail(id, "is no meta page")
			continue
		}
		meta := page[headerSize:]
		if commit := native.Uint64(meta[48:]); commit >= latest {
			latest, f.root, freeList, f.end = commit, native.Uint64(meta[16:]), native.Uint64(meta[32:]), native.Uint64(meta[40:])
		}
	}
	if f.end > uint64(len(f.pages)) {
		f.Cut = true
		f.fail(uint64(len(f.pages)), "and those after it are cut off")
	}
	if f.root != 0 && freeList != noFreeList {
		f.HasFreeList = f.readFreeList(freeList)
		if !f.HasFreeList {
			f.fail(freeList, "is no list of free pages")
		}
	}
	return f
}

// Blank reports whether the file is as bbolt makes a new one.
func (f *File) Blank() bool { return f.end == 4 && f.Fault == nil }

// Used returns the bytes of the pages that are not known to be free.
func (f *File) Used() (size int64) {
	for id, known := range f.pages {
		if known&free == 0 && (f.end == 0 || uint64(id) < f.end) {
			size += PageSize
		}
	}
	return size
}

func isMeta(meta []byte) bool {
	sum := fnv.New64a()
	_, _ = sum.Write(meta[:56]) // it never fails
	return native.Uint32(meta) == metaMagic && native.Uint32(meta[8:]) == PageSize && native.Uint64(meta[56:]) == sum.Sum64()
}

func (f *File) fail(id uint64, what string) {
	if f.Fault == nil {
		f.Fault = fmt.Errorf("page %d %s", id, what)
	}
}

// read appends pages to a buffer.
func (f *File) read(buffer []byte, id, count uint64) ([]byte, error) {
	if id >= uint64(len(f.pages)) || count > uint64(len(f.pages))-id {
		return nil, io.ErrUnexpectedEOF
	}
	from := len(buffer)
	buffer = append(buffer, make([]byte, count*PageSize)...)
	_, err := f.source.ReadAt(buffer[from:], int64(id*PageSize))
	return buffer, err
}

// holds reports whether a run of pages lies among those that may hold data.
func (f *File) holds(id, count uint64) bool {
	end := min(f.end, uint64(len(f.pages)))
	return id >= firstPage && id < end && count <= end-id
}

// readFreeList marks the free pages, and reports whether their list is well-formed.
func (f *File) readFreeList(id uint64) bool {
	page, err := f.read(nil, id, 1)
	if err != nil || numberOf(page) != id || kindOf(page) != freeListPage || !f.holds(id, lengthOf(page)) {
		return false
	}
	length := lengthOf(page)
	if page, err = f.read(nil, id, length); err != nil {
		return false
	}
	f.mark(id, length, free)
	count, list := uint64(countOf(page)), page[headerSize:]
	if count == longFreeList {
		count, list = native.Uint64(list), list[8:]
	}
	if count > uint64(len(list)/8) {
		return false
	}
	var previous uint64
	for i := range count {
		listed := native.Uint64(list[8*i:])
		if listed <= previous || listed < firstPage || listed >= f.end || listed >= id && listed < id+length {
			return false
		}
		if f.holds(listed, 1) {
			f.mark(listed, 1, free)
		}
		previous = listed
	}
	return true
}

func (f *File) mark(id, count uint64, flag byte) {
	for i := range count {
		f.pages[id+i] |= flag
	}
}

func numberOf(page []byte) uint64 { return native.Uint64(page) }
func kindOf(page []byte) uint16   { return native.Uint16(page[8:]) }
func countOf(page []byte) int     { return int(native.Uint16(page[10:])) }
func lengthOf(page []byte) uint64 { return 1 + uint64(native.Uint32(page[12:])) }
