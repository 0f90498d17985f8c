package forward

import (
	"bytes"
	"compress/gzip"
	"compress/zlib"
	"fmt"
	"io"
	"strings"

	"github.com/klauspost/compress/zstd"
)

const (
	// keptEncoded is how much of a compressed reply is kept at least. Zstandard yields nothing before the end of its first block.
	keptEncoded = 129 << 10
	// maxWindow is the most memory that HTTP lets a Zstandard stream ask for.
	maxWindow = 8 << 20
)

// inflate returns up to limit bytes of what the start of a body stands for, and whether those end before the reply does.
func inflate(encoding string, body []byte, limit int) (text string, brokeOff bool) {
	var plain io.Reader
	var err error
	switch encoding = strings.ToLower(strings.TrimSpace(encoding)); encoding {
	case "", "identity":
		return string(body), false
	case "gzip", "x-gzip":
		plain, err = gzip.NewReader(bytes.NewReader(body))
	case "deflate":
		plain, err = zlib.NewReader(bytes.NewReader(body))
	case "zstd":
		// Without concurrency it starts no goroutine, and so needs no Close.
		plain, err = zstd.NewReader(bytes.NewReader(body), zstd.WithDecoderConcurrency(1), zstd.WithDecoderLowmem(true), zstd.WithDecoderMaxWindow(maxWindow))
	}
	var start []byte
	if plain != nil && err == nil {
		start, err = io.ReadAll(io.LimitReader(plain, int64(limit)))
	}
	if len(start) == 0 && len(body) > 0 && (plain == nil || err != nil) {
		return fmt.Sprintf("(a reply in the encoding %.20q, which cannot be shown)", encoding), false
	}
	return string(start), err != nil || len(start) == limit
}
