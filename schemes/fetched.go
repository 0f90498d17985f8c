package schemes

import (
	"cmp"
	"context"
	"crypto"
	"crypto/rand"
	"crypto/rsa"
	"encoding/base64"
	"errors"
	"sync"
	"time"

	"github.com/caddyhookwall/caddy-hookwall/internal/keyfetch"
)

// sharedFetcher serves the whole process, so that its cache and its limits
// span endpoints and outlive a reload.
var sharedFetcher = sync.OnceValue(func() *keyfetch.Fetcher { return keyfetch.New(nil) })

func (r *Request) keyQuery(url string) keyfetch.Query {
	return keyfetch.Query{Context: cmp.Or(r.Context, context.Background()), URL: url, Now: r.Now, Offline: r.Offline}
}

// fetchFailure makes a refusal of a fetch's error, unless the sender should retry.
func fetchFailure(err error) error {
	if errors.Is(err, keyfetch.ErrNoSuchKey) || errors.Is(err, keyfetch.ErrOffline) {
		return &Error{InvalidSignature, err.Error()}
	}
	return err
}

// A certifiedSignature is an RSA signature that names its certificate by URL.
type certifiedSignature struct {
	// url must be known to be the sender's own: that is all that vouches for the certificate.
	url, source string
	hash        crypto.Hash
	signed      message
	value       []byte
	madeAt      time.Time
}

// check fetches the certificate, unless the endpoint has a key of its own.
func (s certifiedSignature) check(r *Request, pinned keyPair) error {
	if pinned.public != nil {
		if !s.isBy(pinned.public) {
			return &Error{InvalidSignature, "the signature does not match: check the scheme's settings, and that " +
				"public_key is still the sender's certificate"}
		}
		return nil
	}
	query := r.keyQuery(s.url)
	certificate, err := sharedFetcher().Certificate(query, s.source)
	if err != nil {
		return fetchFailure(err)
	}
	if !s.isBy(certificate.PublicKey) {
		return &Error{InvalidSignature, "the signature does not match the sender's certificate: check the scheme's " +
			"settings, and that nothing before Caddy rewrites the body"}
	}
	// A retry may arrive after the certificate's end. The tolerance bounds by how much.
	if s.madeAt.After(certificate.NotAfter) {
		return &Error{InvalidSignature, "the certificate had expired when the request was signed"}
	}
	sharedFetcher().Trust(query, s.source, certificate)
	return nil
}

func (s certifiedSignature) isBy(key crypto.PublicKey) bool {
	public, isRSA := key.(*rsa.PublicKey)
	return isRSA && rsa.VerifyPKCS1v15(public, s.hash, s.signed.digest(s.hash.New()), s.value) == nil
}

// sign lets people make test deliveries for an endpoint with a key of their own.
func (s certifiedSignature) sign(private crypto.Signer) (string, error) {
	signature, err := private.Sign(rand.Reader, s.signed.digest(s.hash.New()), s.hash)
	return base64.StdEncoding.EncodeToString(signature), err
}

var errOnlySenderSigns = errors.New("only the sender has its private key: for a test, sign with an RSA key of " +
	"your own, and give the endpoint its public half as public_key")

// pinnedKey reads the RSA key that stands in for fetching, if there is one.
func pinnedKey(key Key) (keyPair, error) {
	text := cmp.Or(key.PublicKey, key.Secret)
	pair, _ := parseKeyPair(text, false) // a failure leaves no key
	if _, isRSA := pair.public.(*rsa.PublicKey); text != "" && !isRSA {
		return keyPair{}, errors.New("it is not an RSA key or certificate: leave it out, since this scheme " +
			"needs no secret and fetches the sender's keys itself")
	}
	return pair, nil
}

// parseSignedTime reads the RFC 3339 time in a header or field of this name.
func parseSignedTime(name, text string) (time.Time, error) {
	if text == "" {
		return time.Time{}, refuse(MissingTimestamp, "there is no %s", name)
	}
	at, err := time.Parse(time.RFC3339, text)
	if err != nil {
		return at, refuse(InvalidTimestamp, "%s is not in RFC 3339", name)
	}
	return at, nil
}
