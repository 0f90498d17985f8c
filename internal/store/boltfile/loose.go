package boltfile

import "iter"

// maxRecordEnd bounds what is read for an element that may be noise.
const maxRecordEnd = 16 << 20

// Loose yields what look like records on the pages that Walk has not reached or has found damaged, each with its page.
// It keeps to the pages that are known to be in use, or to all others. Those may hold earlier versions of a record.
// Any bytes may pass for a record here, so the caller needs a checksum.
func (f *File) Loose(inUse bool) iter.Seq2[uint64, Record] {
	return func(yield func(uint64, Record) bool) {
		buffer := make([]byte, PageSize)
		// A file that was cut may end in a part of a page.
		for id, known := range append(f.pages, 0) {
			id := uint64(id)
			if id < firstPage || known&reached != 0 || inUse != (known&free == 0 && id < f.end && f.HasFreeList) {
				continue
			}
			read, _ := f.source.ReadAt(buffer, int64(id*PageSize)) // what could be read is looked at
			page := buffer[:read]
			if read < headerSize || numberOf(page) != id && known&named == 0 || kindOf(page) == branchPage && sizeOf(page) > 0 {
				continue
			}
			if !f.loose(page, int64(id*PageSize), true, func(r Record) bool { return yield(id, r) }) {
				return
			}
		}
	}
}

// loose yields the records of a leaf that starts at an offset, and with nested those of the buckets in it.
func (f *File) loose(leaf []byte, offset int64, nested bool, yield func(Record) bool) bool {
	if len(leaf) < headerSize+elementSize {
		return true
	}
	// The first key follows the last element, so the count is known twice.
	count := max(uint64(countOf(leaf)), (elementAt(leaf, 0, false).start-headerSize)/elementSize)
	for i := range int(min(count, maxElements, uint64(len(leaf)-headerSize)/elementSize)) {
		e := elementAt(leaf, i, false)
		if e.keyEnd == e.start || e.end > maxRecordEnd {
			continue
		}
		var data []byte
		if e.end <= uint64(len(leaf)) {
			data = leaf[e.start:e.end]
		} else {
			data = make([]byte, e.end-e.start)
			if _, err := f.source.ReadAt(data, offset+int64(e.start)); err != nil {
				continue
			}
		}
		r := Record{data[:e.keyEnd-e.start], data[e.keyEnd-e.start:]}
		if !yield(r) {
			return false
		}
		if nested && e.flags&bucketFlag != 0 && len(r.Value) > bucketHeaderSize &&
			!f.loose(r.Value[bucketHeaderSize:], offset+int64(e.keyEnd)+bucketHeaderSize, false, yield) {
			return false
		}
	}
	return true
}
