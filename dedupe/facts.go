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
	packedUUID   = 1
	packedDigest = 2

	uuidSize     = 16
	uuidLength   = 2*uuidSize + 4
	digestPrefix = "sha256:"
	digestLength = len(digestPrefix) + 2*sha256.Size
)

// NewName packs an id if that gives back the same spelling.
func NewName(id string) Name {
	// These stay on the stack, since every guarded delivery comes this way.
	digits, packed, spelled := make([]byte, 0, digestLength), make([]byte, 0, 1+sha256.Size), make([]byte, 0, digestLength)
	switch len(id) {
	case uuidLength:
		packed = append(packed, packedUUID)
		for group := range strings.SplitSeq(id, "-") {
			digits = append(digits, group...)
		}
	case digestLength:
		packed, digits = append(packed, packedDigest), append(digits, id[len(digestPrefix):]...)
	default:
		return Name(id)
	}
	packed, err := hex.AppendDecode(packed, digits)
	if err != nil || string(unpack(spelled, packed)) != id {
		return Name(id)
	}
	return Name(packed)
}

// String returns the id.
func (n Name) String() string { return string(unpack(nil, []byte(n))) }

func unpack(to, name []byte) []byte {
	switch {
	case len(name) == 1+sha256.Size && name[0] == packedDigest:
		return hex.AppendEncode(append(to, digestPrefix...), name[1:])
	case len(name) == 1+uuidSize && name[0] == packedUUID:
		for _, group := range [...][]byte{name[1:5], name[5:7], name[7:9], name[9:11]} {
			to = append(hex.AppendEncode(to, group), '-')
		}
		return hex.AppendEncode(to, name[11:])
	}
	return append(to, name...)
}
