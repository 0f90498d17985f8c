package sender

import (
	"crypto/sha256"
	"strings"
	"testing"
)

func TestHeaderSafe(t *testing.T) {
	longest := strings.Repeat("x", maxFactLength)
	for text, unchanged := range map[string]bool{
		"": true, "evt_1": true, "!~": true, "order paid": true, "zaplatené": true, longest: true,
		longest + "x": false, " a": false, "a ": false, "a\r\nb": false, "a\tb": false, "a\x7f": false, "a\xff": false, "a\u200b": false,
	} {
		want := text
		if !unchanged {
			want = DigestID(sha256.Sum256([]byte(text)))
		}
		if got := HeaderSafe(text); got != want {
			t.Errorf("%q became %q, want %q", text, got, want)
		}
	}
}
