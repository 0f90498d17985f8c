package history

import (
	"encoding/binary"
	"hash/crc32"
	"math"

	"github.com/klauspost/compress/zstd"

	"github.com/caddyhookwall/caddy-hookwall/internal/codec"
)

// A column's first byte says how the rest is stored.
const (
	plain byte = iota
	compressed
)

const (
	// minCompressed is the size below which a column would not shrink.
	minCompressed = 64
	// maxColumn is above the largest there can be: the last uses of some million endpoints.
	maxColumn = 1 << 30
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// newCompression returns an index's encoder and decoder. They take their memory at first use, and need no closing.
func newCompression() (*zstd.Encoder, *zstd.Decoder) {
	encoder, _ := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(1), // the options are valid
		zstd.WithWindowSize(128<<10), zstd.WithEncoderCRC(false), zstd.WithAllLitEntropyCompression(true))
	decoder, _ := zstd.NewReader(nil, zstd.WithDecoderConcurrency(2), zstd.WithDecoderMaxMemory(maxColumn))
	return encoder, decoder
}

// encode returns a block: the length of its summary, the summary, and the columns. The summary and each
// column end with a checksum. A column of zeros or empty texts takes no bytes.
//
// The records' numbers are stored as counted from first. New records have none, and take theirs from their order.
func (x *index) encode(records []Record, first int64) []byte {
	s := summary{Records: len(records), Oldest: math.MaxInt64, Newest: math.MinInt64}
	for i := range records {
		at := records[i].At.UnixNano()
		s.Oldest, s.Newest = min(s.Oldest, at), max(s.Newest, at)
	}
	var body, raw []byte
	var terms []uint64
	for i, c := range columns {
		var texts []string
		switch {
		case c.text != nil:
			raw, texts = appendTexts(raw[:0], records, c)
		case i == numberColumn:
			raw = appendNumbers(raw[:0], records, c, first)
		default:
			raw = appendNumbers(raw[:0], records, c, 0)
		}
		if c.indexed {
			for _, text := range texts {
				terms = append(terms, hashOf(text))
			}
		}
		if i == codeColumn && len(texts) > 0 {
			terms = append(terms, hashOf(anyCode))
		}
		body = x.appendColumn(body, raw)
		s.Ends = append(s.Ends, int64(len(body)))
	}
	s.Terms = newBloom(terms)
	head, _ := codec.Encoding.Marshal(s) // numbers and bytes always encode
	block := binary.BigEndian.AppendUint32(make([]byte, 0, len(head)+len(body)+8), uint32(len(head)+crc32.Size))
	return append(appendChecksum(append(block, head...), len(block)), body...)
}

// appendTexts writes how many different texts there are, their lengths and their bytes. Then each record has
// 0 for no text, 1 for the next one that has not been used, or else 2 plus the index of its text.
func appendTexts(raw []byte, records []Record, c column) (_ []byte, texts []string) {
	indexes, rows := map[string]uint64{"": 0}, make([]byte, 0, len(records))
	last, lastIndex := "", uint64(0)
	for i := range records {
		text, index, known := *c.text(&records[i]), lastIndex, true
		if text != last {
			index, known = indexes[text]
		}
		if known {
			rows = binary.AppendUvarint(rows, index)
		} else {
			index = uint64(len(texts)) + 2
			indexes[text], texts, rows = index, append(texts, text), append(rows, 1)
		}
		last, lastIndex = text, index
	}
	if len(texts) == 0 {
		return raw, nil
	}
	raw = binary.AppendUvarint(raw, uint64(len(texts)))
	for _, text := range texts {
		raw = binary.AppendUvarint(raw, uint64(len(text)))
	}
	for _, text := range texts {
		raw = append(raw, text...)
	}
	return append(raw, rows...), texts
}

func appendNumbers(raw []byte, records []Record, c column, before int64) []byte {
	var all int64
	for i := range records {
		n := c.get(&records[i])
		raw, all = binary.AppendVarint(raw, n-before), all|n
		if c.rising {
			before = n
		}
	}
	if all == 0 {
		return raw[:0]
	}
	return raw
}

func (x *index) appendColumn(body, raw []byte) []byte {
	switch start := len(body); {
	case len(raw) == 0:
		return body
	case len(raw) < minCompressed:
		return appendChecksum(append(append(body, plain), raw...), start)
	default:
		return appendChecksum(x.encoder.EncodeAll(raw, append(body, compressed)), start)
	}
}

func appendChecksum(data []byte, from int) []byte {
	return binary.BigEndian.AppendUint32(data, crc32.Checksum(data[from:], castagnoli))
}
