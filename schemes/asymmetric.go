package schemes

import (
	"bytes"
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/rsa"
	"encoding/asn1"
	"errors"
	"math/big"
	"slices"
)

// maxCostlySignatures bounds the public-key operations that one request can ask for.
const maxCostlySignatures = 8

var errNoPrivateKey = errors.New("a public key cannot sign: give the private key")

// pairKey is a cryptoKey for every public-key algorithm.
type pairKey struct {
	private crypto.Signer
	options crypto.SignerOpts
	// verify takes the message's digest, or the message itself if options name no hash.
	verify func(input, signature []byte) bool
}

func (k pairKey) input(m message) []byte {
	if k.options.HashFunc() == 0 {
		return bytes.Join(m, nil)
	}
	return m.digest(k.options.HashFunc().New())
}

func (k pairKey) signedAny(m message, signatures [][]byte) bool {
	input := k.input(m)
	return slices.ContainsFunc(signatures[:min(len(signatures), maxCostlySignatures)], func(signature []byte) bool {
		return k.verify(input, signature)
	})
}

func (k pairKey) sign(m message) ([]byte, error) {
	if k.private == nil {
		return nil, errNoPrivateKey
	}
	return k.private.Sign(rand.Reader, k.input(m), k.options)
}

func newEd25519Key(pair keyPair) (cryptoKey, error) {
	public, ok := pair.public.(ed25519.PublicKey)
	if !ok {
		return nil, errors.New("it is not an Ed25519 key")
	}
	return pairKey{pair.private, crypto.Hash(0), func(whole, signature []byte) bool {
		return ed25519.Verify(public, whole, signature)
	}}, nil
}

// ecdsaAlgorithm signs in DER, and verifies that or r followed by s.
func ecdsaAlgorithm(h crypto.Hash) algorithm {
	return algorithm{withPair: func(pair keyPair) (cryptoKey, error) {
		public, ok := pair.public.(*ecdsa.PublicKey)
		if !ok {
			return nil, errors.New("it is not an ECDSA key")
		}
		size := (public.Params().BitSize + 7) / 8
		return pairKey{pair.private, h, func(digest, signature []byte) bool {
			return ecdsa.VerifyASN1(public, digest, signature) || len(signature) == 2*size &&
				ecdsa.Verify(public, digest, new(big.Int).SetBytes(signature[:size]), new(big.Int).SetBytes(signature[size:]))
		}}, nil
	}}
}

// rsaAlgorithm verifies a PSS salt of any length, since signers differ.
func rsaAlgorithm(h crypto.Hash, pss bool) algorithm {
	return algorithm{withPair: func(pair keyPair) (cryptoKey, error) {
		public, ok := pair.public.(*rsa.PublicKey)
		if !ok {
			return nil, errors.New("it is not an RSA key")
		}
		if pss {
			options := &rsa.PSSOptions{Hash: h, SaltLength: rsa.PSSSaltLengthEqualsHash}
			return pairKey{pair.private, options, func(digest, signature []byte) bool {
				return rsa.VerifyPSS(public, h, digest, signature, nil) == nil
			}}, nil
		}
		return pairKey{pair.private, h, func(digest, signature []byte) bool {
			return rsa.VerifyPKCS1v15(public, h, digest, signature) == nil
		}}, nil
	}}
}

// fixedWidthKey writes an ECDSA signature as r followed by s, each of size bytes.
type fixedWidthKey struct {
	cryptoKey
	size int
}

func (k fixedWidthKey) sign(m message) ([]byte, error) {
	der, err := k.cryptoKey.sign(m)
	if err != nil {
		return nil, err
	}
	var numbers struct{ R, S *big.Int }
	if _, err := asn1.Unmarshal(der, &numbers); err != nil {
		return nil, err
	}
	return append(numbers.R.FillBytes(make([]byte, k.size)), numbers.S.FillBytes(make([]byte, k.size))...), nil
}
