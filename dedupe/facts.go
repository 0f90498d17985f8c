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
	packedUUID   = "\x01"
	packedDigest = "\x02"

	uuidSize     = 16
	digestPrefix = "sha256:"
)

// NewName packs an id if that gives back the same spelling.
func NewName(id string) Name {
	var kind, digits string
	switch len(id) {
	case 2*uuidSize + 4:
		kind, digits = packedUUID, id[:8]+id[9:13]+id[14:18]+id[19:23]+id[24:]
	case len(digestPrefix) + 2*sha256.Size:
		kind, digits = packedDigest, id[len(digestPrefix):]
	default:
		return Name(id)
	}
	packed, err := hex.AppendDecode(append(make([]byte, 0, 1+sha256.Size), kind...), []byte(digits))
	if name := Name(packed); err == nil && name.String() == id {
		return name
	}
	return Name(id)
}

// String returns the id.
func (n Name) String() string {
	if packed, is := strings.CutPrefix(string(n), packedDigest); is {
		return digestPrefix + hex.EncodeToString([]byte(packed))
	}
	if packed, is := strings.CutPrefix(string(n), packedUUID); is && len(packed) == uuidSize {
		d := hex.AppendEncode(make([]byte, 0, 2*uuidSize), []byte(packed))
		return string(d[:8]) + "-" + string(d[8:12]) + "-" + string(d[12:16]) + "-" + string(d[16:20]) + "-" + string(d[20:])
	}
	return string(n)
}
