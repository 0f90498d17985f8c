package seal_test

import (
	"bytes"
	"encoding/hex"
	"errors"
	"slices"
	"testing"

	"github.com/caddyhookwall/caddy-hookwall/internal/seal"
)

func keysOf(t *testing.T, secrets ...string) seal.Keys {
	t.Helper()
	keys, err := seal.NewKeys(secrets...)
	if err != nil {
		t.Fatal(err)
	}
	return keys
}

func TestTheStoredFormatStillOpens(t *testing.T) {
	record, _ := hex.DecodeString("76ff0e4891e53446c880ded0cd20743473b7a851eb6400e491f3a1df7e59944c7abe65573e08b1d17befeb41a6b87945ddbed6ff7365616c656401")
	if got, err := keysOf(t, "new", " old\n").Open(record, "name"); string(got) != "content" {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestARecordOpensOnlyUnchangedUnderItsNameAndKey(t *testing.T) {
	keys := keysOf(t, "old")
	record := keys.Seal([]byte("content"), "name")
	if bytes.Equal(record, keys.Seal([]byte("content"), "name")) {
		t.Error("two seals have one nonce")
	}
	if _, err := keysOf(t, "new").Open(record, "name"); !errors.Is(err, seal.ErrNoKey) || seal.KeyOf(record) != keys.First() {
		t.Errorf("another key gave %v", err)
	}
	if _, err := keys.Open(slices.Clone(record), "other"); !errors.Is(err, seal.ErrAltered) {
		t.Errorf("another name gave %v", err)
	}
	for i := range record {
		flipped := slices.Clone(record)
		flipped[i] ^= 1
		for _, altered := range [][]byte{flipped, slices.Clone(record[:i]), slices.Clone(record[i+1:])} {
			if got, err := keys.Open(altered, "name"); err == nil {
				t.Errorf("altered at byte %d, it opens as %q", i, got)
			}
		}
	}
}

func TestBothDirectionsWorkInPlace(t *testing.T) {
	keys, content := keysOf(t, "key"), make([]byte, 1<<20, 1<<20+seal.Overhead)
	record := keys.Seal(content, "name")
	opened, err := keys.Open(record, "name")
	if err != nil || &record[0] != &content[0] || &opened[0] != &content[0] || !bytes.Equal(opened, make([]byte, 1<<20)) {
		t.Errorf("the content was copied or changed: %v", err)
	}
}
