package dedupe

import (
	"strings"
	"testing"
)

// Tags are stored. The value is the start of: printf eu/orders | sha256sum
func TestTagsArePinned(t *testing.T) {
	for text, want := range map[string]Tag{"": "\x00", "eu/orders": "\xbe\xa2\x7a\x2b\xc3\xed\xb3\x6b"} {
		if got := NewTag(text); got != want {
			t.Errorf("NewTag(%q) = %q, want %q", text, got, want)
		}
	}
}

func TestNamesKeepTheirSpelling(t *testing.T) {
	const uuid = "72d3162e-cc78-11e3-81ab-4c9367dc0958"
	digits := strings.Repeat("0f", 32)
	for id, size := range map[string]int{
		"": 0, "evt_1": 5, uuid: 17, strings.ToUpper(uuid): 36, strings.ReplaceAll(uuid, "-", "_"): 36, "x" + uuid[1:]: 36,
		"sha256:" + digits: 33, "sha512:" + digits: 71, strings.Repeat("é", 18): 36,
	} {
		if name := NewName(id); name.String() != id || len(name) != size {
			t.Errorf("%q comes back as %q from %d bytes, want %d", id, name.String(), len(name), size)
		}
	}
}
