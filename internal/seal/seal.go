// Package seal encrypts stored records with the keys of encryption_key.
//
// A sealed record is its XChaCha20-Poly1305 ciphertext and tag, then the nonce, the key's
// id and a marker. All that is added follows the content, so both directions work in place.
package seal

import (
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/crypto/chacha20poly1305"
)

// These are the storage format.
const (
	// marker ends a sealed record. It is not UTF-8, so no text ends so.
	marker      = "\xffsealed\x01"
	idSize      = 4
	trailerSize = chacha20poly1305.NonceSizeX + idSize + len(marker)
	// Overhead is how many bytes sealing adds.
	Overhead = chacha20poly1305.Overhead + trailerSize
)

// ErrAltered means that a record's key is at hand, and that the record was changed or sealed under another name.
var ErrAltered = errors.New("its seal is broken")

// ErrNoKey means that a record's key is not at hand.
var ErrNoKey = errors.New("not in encryption_key")

// Keys seal with the first, and open with any. There may be none.
type Keys []key

type key struct {
	id   [idSize]byte
	name string
	aead cipher.AEAD
}

// NewKeys derives a key from each secret. Space around a secret is ignored.
func NewKeys(secrets ...string) (keys Keys, err error) {
	for _, secret := range secrets {
		derived, err := hkdf.Key(sha256.New, []byte(strings.TrimSpace(secret)), nil, "hookwall sealed records", idSize+chacha20poly1305.KeySize)
		if err != nil {
			return nil, err
		}
		// A nonce of 24 random bytes does not repeat, however many records one key seals.
		aead, err := chacha20poly1305.NewX(derived[idSize:])
		if err != nil {
			return nil, err
		}
		keys = append(keys, key{id: [idSize]byte(derived), name: hex.EncodeToString(derived[:idSize]), aead: aead})
	}
	return keys, nil
}

// Names returns the keys' names in order. A name gives nothing of its key away, and is the same on every instance.
func (k Keys) Names() (names []string) {
	for _, key := range k {
		names = append(names, key.name)
	}
	return names
}

// First returns the name of the key that seals, or "" if there is none.
func (k Keys) First() string {
	if len(k) == 0 {
		return ""
	}
	return k[0].name
}

// Check returns ErrNoKey unless a key has this name. The empty name, of a record in the clear, needs none.
func (k Keys) Check(name string) error {
	if name != "" && k.index(name) < 0 {
		return fmt.Errorf("sealed with the key %s, which is %w", name, ErrNoKey)
	}
	return nil
}

func (k Keys) index(name string) int {
	return slices.IndexFunc(k, func(candidate key) bool { return candidate.name == name })
}

// Seal encrypts content with the first key, so that it opens under this name alone.
// It overwrites content, and allocates nothing if that has Overhead bytes of spare capacity.
func (k Keys) Seal(content []byte, name string) []byte {
	sealed := content[:0]
	if size := len(content) + Overhead; cap(content) < size {
		sealed = make([]byte, 0, size)
	}
	nonce := make([]byte, chacha20poly1305.NonceSizeX)
	_, _ = rand.Read(nonce) // which never fails
	sealed = k[0].aead.Seal(sealed, nonce, content, []byte(name))
	return append(append(append(sealed, nonce...), k[0].id[:]...), marker...)
}

// Open decrypts a record in place. Its error is ErrNoKey, which leaves the record as it was, or ErrAltered.
func (k Keys) Open(record []byte, name string) ([]byte, error) {
	needed := KeyOf(record)
	if needed == "" {
		return nil, ErrAltered
	}
	if err := k.Check(needed); err != nil {
		return nil, err
	}
	encrypted, trailer := record[:len(record)-trailerSize], record[len(record)-trailerSize:]
	content, err := k[k.index(needed)].aead.Open(record[:0], trailer[:chacha20poly1305.NonceSizeX], encrypted, []byte(name))
	if err != nil {
		return nil, ErrAltered
	}
	return content, nil
}

// KeyOf returns the name of a record's key, or "" if the record is not sealed.
func KeyOf[Record string | []byte](record Record) string {
	end := len(record) - len(marker)
	if len(record) < Overhead || string(record[end:]) != marker {
		return ""
	}
	return hex.EncodeToString([]byte(record[end-idSize : end]))
}
