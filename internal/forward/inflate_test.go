package forward

import (
	"compress/gzip"
	"compress/zlib"
	"fmt"
	"io"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"
)

func TestAnEncodedReplyShowsItsStart(t *testing.T) {
	const credential = "a-signature-that-the-reply-quotes"
	noise := make([]byte, 1<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	for encoding, packer := range map[string]func(io.Writer) io.WriteCloser{
		"gzip":    func(w io.Writer) io.WriteCloser { return gzip.NewWriter(w) },
		"deflate": func(w io.Writer) io.WriteCloser { return zlib.NewWriter(w) },
		"ZSTD": func(w io.Writer) io.WriteCloser {
			packer, _ := zstd.NewWriter(w, zstd.WithEncoderConcurrency(1))
			return packer
		},
	} {
		// The reply is short, too long to keep, or a bomb.
		for _, rest := range []string{"", string(noise), strings.Repeat("x", 16<<20)} {
			r := NewRecorder(nil, 100)
			r.Hide(credential)
			r.Header().Set("Content-Encoding", encoding)
			packed := packer(r)
			_, _ = fmt.Fprint(packed, "no such order: ", credential, ".", rest)
			_ = packed.Close()
			if got, want := r.Excerpt(17, func(string) string { return "#" }), "no such order: #."; got != want {
				t.Errorf("%s with %d more bytes: got %q, want %q", encoding, len(rest), got, want)
			}
		}
	}
}

func TestAnEncodedReplyThatBreaksOffShowsNoPartOfACredential(t *testing.T) {
	r := NewRecorder(nil, 100)
	r.Hide("a-signature")
	r.Header().Set("Content-Encoding", "gzip")
	packed := gzip.NewWriter(r)
	_, _ = io.WriteString(packed, "got a-signat")
	if _ = packed.Flush(); r.Excerpt(100, Stars) != "got " {
		t.Errorf("got %q", r.Excerpt(100, Stars))
	}
}

func TestAReplyThatCannotBeDecodedSaysSo(t *testing.T) {
	for _, encoding := range []string{"br", "gzip", "zstd"} {
		r := NewRecorder(nil, 100)
		r.Header().Set("Content-Encoding", encoding)
		_ = write(r, "packed otherwise")
		if got, want := r.Excerpt(100, Stars), `(a reply in the encoding "`+encoding+`", which cannot be shown)`; got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
