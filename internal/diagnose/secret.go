package diagnose

import (
	"encoding/base64"
	"encoding/hex"
	"regexp"
	"slices"
	"strings"
)

var assignment = regexp.MustCompile(`^(?:export +)?\w+ *= *["']?(.*?)["']?$`)

// A reading is what might be wrong with a secret, and the secret without that.
type reading struct {
	cause, secret string
	impossible    bool
}

func secretReadings(secret string) []reading {
	secret = strings.TrimSpace(secret)
	const prefix = "whsec_"
	bare := strings.TrimPrefix(secret, prefix)
	fromBase64, base64Err := base64.RawStdEncoding.DecodeString(strings.TrimRight(bare, "="))
	fromHex, hexErr := hex.DecodeString(bare)
	readings := []reading{
		{cause: "has quotes around it: remove them", secret: strings.Trim(secret, "\"'`“”‘’")},
		{cause: "is a whole line of an environment file: keep only what follows the =", secret: assignment.ReplaceAllString(secret, "$1")},
		{cause: "has stray whitespace or an invisible character in it: paste it again", secret: withoutInvisibles(secret)},
		{cause: "lacks the whitespace that the sender's has, a final newline: set it again at the sender", secret: secret + "\n"},
		{cause: "lacks the whitespace that the sender's has, a final space: set it again at the sender", secret: secret + " "},
		{cause: "has a whsec_ prefix that the sender does not sign with: remove it", secret: bare},
		{cause: "lacks its whsec_ prefix: paste the whole secret", secret: prefix + secret},
		{"must be decoded from base64 first: give the decoded secret, or use key_encoding base64 in a custom scheme",
			string(fromBase64), base64Err != nil},
		{"must be decoded from hex first: give the decoded secret, or use key_encoding hex in a custom scheme",
			string(fromHex), hexErr != nil},
		{cause: "is used by the sender as plain text, but this scheme decodes base64: give it in base64",
			secret: base64.StdEncoding.EncodeToString([]byte(secret))},
		{cause: "is used by the sender as plain text, but this scheme decodes hex: give it in hex",
			secret: hex.EncodeToString([]byte(secret))},
	}
	return slices.DeleteFunc(readings, func(r reading) bool { return r.impossible })
}

// withoutInvisibles drops what editors and chat programs slip into copied text.
func withoutInvisibles(text string) string {
	return strings.Join(strings.Fields(strings.NewReplacer("\ufeff", "", "\u200b", "", `\n`, "").Replace(text)), "")
}
