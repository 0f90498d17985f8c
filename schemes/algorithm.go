package schemes

import (
	"crypto"
	"crypto/hmac"
	_ "crypto/sha1" // registers crypto.SHA1
	"crypto/sha256"
	"crypto/sha512"
	"hash"
	"slices"
	"sync"
)

// A message is a signed string in pieces.
type message [][]byte

func (m message) writeTo(h hash.Hash) {
	for _, piece := range m {
		h.Write(piece)
	}
}

func (m message) digest(h hash.Hash) []byte {
	m.writeTo(h)
	return h.Sum(nil)
}

// A cryptoKey is key material joined to its algorithm.
type cryptoKey interface {
	// signedAny reports whether one of the signatures is this key's over m.
	signedAny(m message, signatures [][]byte) bool
	sign(m message) ([]byte, error)
}

// An algorithm makes a cryptoKey from a shared secret or from a key pair, never both.
type algorithm struct {
	withSecret func(secret []byte) cryptoKey
	withPair   func(keyPair) (cryptoKey, error)
	// signsNothing marks a plain comparison.
	signsNothing bool
}

var algorithms = map[string]algorithm{
	"hmac-sha1":      hmacAlgorithm(crypto.SHA1),
	"hmac-sha256":    hmacAlgorithm(crypto.SHA256),
	"hmac-sha512":    hmacAlgorithm(crypto.SHA512),
	"ed25519":        {withPair: newEd25519Key},
	"ecdsa-sha256":   ecdsaAlgorithm(crypto.SHA256),
	"ecdsa-sha384":   ecdsaAlgorithm(crypto.SHA384),
	"ecdsa-sha512":   ecdsaAlgorithm(crypto.SHA512),
	"rsa-sha1":       rsaAlgorithm(crypto.SHA1, false),
	"rsa-sha256":     rsaAlgorithm(crypto.SHA256, false),
	"rsa-sha512":     rsaAlgorithm(crypto.SHA512, false),
	"rsa-pss-sha256": rsaAlgorithm(crypto.SHA256, true),
	"rsa-pss-sha512": rsaAlgorithm(crypto.SHA512, true),
	"token":          {withSecret: func(secret []byte) cryptoKey { return tokenKey(secret) }, signsNothing: true},
}

// hmacKey pools keyed states, which saves two blocks of hashing per request.
type hmacKey struct{ states sync.Pool }

type hmacState struct {
	mac hash.Hash
	sum [sha512.Size]byte
}

// of returns the MAC, which lasts until the state is used again.
func (s *hmacState) of(m message) []byte {
	s.mac.Reset()
	m.writeTo(s.mac)
	return s.mac.Sum(s.sum[:0])
}

func hmacAlgorithm(h crypto.Hash) algorithm {
	return algorithm{withSecret: func(secret []byte) cryptoKey {
		return &hmacKey{sync.Pool{New: func() any { return &hmacState{mac: hmac.New(h.New, secret)} }}}
	}}
}

func (k *hmacKey) sign(m message) ([]byte, error) {
	state := k.states.Get().(*hmacState)
	defer k.states.Put(state)
	return slices.Clone(state.of(m)), nil
}

func (k *hmacKey) signedAny(m message, signatures [][]byte) bool {
	state := k.states.Get().(*hmacState)
	defer k.states.Put(state)
	want := state.of(m)
	return slices.ContainsFunc(signatures, func(got []byte) bool { return hmac.Equal(got, want) })
}

// tokenKey is a secret that the sender shows instead of signing with it.
type tokenKey []byte

func (k tokenKey) sign(message) ([]byte, error) { return k, nil }

// signedAny compares digests, so that not even the token's length leaks.
func (k tokenKey) signedAny(_ message, tokens [][]byte) bool {
	want := sha256.Sum256(k)
	return slices.ContainsFunc(tokens, func(token []byte) bool {
		got := sha256.Sum256(token)
		return hmac.Equal(got[:], want[:])
	})
}
