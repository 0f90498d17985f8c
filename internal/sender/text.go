package sender

import (
	"crypto/sha256"
	"encoding/hex"
	"strings"
	"unicode"
	"unicode/utf8"
)

const maxFactLength = 255

// HeaderSafe returns text if a header can carry it unchanged, and otherwise its
// digest. Ids and event types are stored and shown in this form.
func HeaderSafe(text string) string {
	if len(text) <= maxFactLength && isPrintable(text) {
		return text
	}
	return DigestID(sha256.Sum256([]byte(text)))
}

func isPrintable(text string) bool {
	return utf8.ValidString(text) && text == strings.TrimSpace(text) &&
		!strings.ContainsFunc(text, func(r rune) bool { return !unicode.IsPrint(r) })
}

// DigestID spells a SHA-256 as an id.
func DigestID(sum [sha256.Size]byte) string { return "sha256:" + hex.EncodeToString(sum[:]) }
