package dedupe

import (
	"crypto/sha256"
	"encoding/hex"
	"strings"
)

// Facts are what a receipt holds besides its marks. Each is zero if it is not
// known, as in a receipt of format 1.
type Facts struct {
	// Variant tells deliveries of one id apart. Path is where the delivery came.
	Variant, Path Tag
	// Arrived is in Unix seconds.
	Arrived int64
	// Name is the delivery's id, for a copy that comes under another.
	Name Name
	// Endpoint is the tag of a managed endpoint's id, by which a purge finds the receipt.
	Endpoint Tag
}

// A Tag stands for a text that is only ever compared. Tags are stored.
type Tag string

// NewTag returns a tag that is not zero. That of the empty text, the commonest, takes one byte.
func NewTag(text string) Tag {
	if text == "" {
		return "\x00"
	}
	sum := sha256.Sum256([]byte(text))
	return Tag(sum[:8])
}

// Differs reports whether both tags are known, and are not the same.
func (t Tag) Differs(other Tag) bool { return t != "" && other != "" && t != other }

// A Name is a printable id as it is stored. A UUID or a SHA-256 takes half its length.
type Name string

// A packed name starts with a byte that no printable id does.
const (
	packedUUID   = "\x01"
	packedDigest = "\x02"

	uuidSize     = 16
	digestPrefix = "sha256:"
)

// NewName packs an id if that gives back the same spelling.
func NewName(id string) Name {
	raw, _ := hex.DecodeString(strings.ReplaceAll(strings.TrimPrefix(id, digestPrefix), "-", "")) // the spelling decides
	for _, kind := range [...]string{packedUUID, packedDigest} {
		if packed := Name(kind + string(raw)); packed.String() == id {
			return packed
		}
	}
	return Name(id)
}

// String returns the id.
func (n Name) String() string {
	switch {
	case len(n) == 1+sha256.Size && n[:1] == packedDigest:
		return digestPrefix + hex.EncodeToString([]byte(n[1:]))
	case len(n) == 1+uuidSize && n[:1] == packedUUID:
		digits := hex.EncodeToString([]byte(n[1:]))
		return digits[:8] + "-" + digits[8:12] + "-" + digits[12:16] + "-" + digits[16:20] + "-" + digits[20:]
	}
	return string(n)
}
