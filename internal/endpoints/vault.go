package endpoints

import (
	"context"
	"crypto/aes"
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"sync"

	"github.com/caddyhookwall/caddy-hookwall/internal/codec"
	"github.com/caddyhookwall/caddy-hookwall/internal/store"
)

// generatedKeys is their name in the key storage: one a line, newest first.
// By default that storage holds the store's directory, which this must stay out of.
const generatedKeys = "hookwall_keys/encryption_keys"

// ErrSealed means that no known key opens an endpoint's credentials.
var ErrSealed = errors.New("the endpoints' secrets were encrypted with a key that is wrong or missing here: " +
	"add it to encryption_key, or restore " + generatedKeys + " in Caddy's storage; nothing has been changed")

// KeyStorage is the part of Caddy's storage that keeps generated keys.
type KeyStorage interface {
	// Load returns fs.ErrNotExist for a name that was never stored.
	Load(ctx context.Context, name string) ([]byte, error)
	Store(ctx context.Context, name string, value []byte) error
	Lock(ctx context.Context, name string) error
	Unlock(ctx context.Context, name string) error
}

// A Vault encrypts with its first key, and decrypts with any. Generated keys
// follow the configured ones, so that a configured key can take over.
type Vault struct {
	configured []cipher.AEAD
	storage    KeyStorage
	// first lets one caller make the first key. Waiting for the storage's lock means polling it.
	first sync.Mutex

	mu        sync.Mutex
	generated []cipher.AEAD // as last loaded
	hashKeys  [][]byte      // one for each of those
}

// NewVault touches no storage.
func NewVault(configured []string, storage KeyStorage) (*Vault, error) {
	ciphers, err := deriveCiphers(configured)
	return &Vault{configured: ciphers, storage: storage}, err
}

// HasConfiguredKey reports whether the vault does without a generated key.
func (v *Vault) HasConfiguredKey() bool { return len(v.configured) > 0 }

// OpensWith returns a check that these keys alone open an endpoint, unless it is deleted.
func OpensWith(keys []string) (func(store.EndpointRecord) error, error) {
	v, err := NewVault(keys, nil)
	return func(r store.EndpointRecord) error {
		e, err := decode(r)
		if err == nil && e.State() != Deleted {
			_, _, err = v.openWithKnown(e)
		}
		if errors.Is(err, ErrSealed) {
			return fmt.Errorf("the new configuration's encryption_key does not open endpoint %s: give the old one the same key, "+
				"start Caddy with it and run `caddy hookwall endpoints rekey`", r.ID)
		}
		return err
	}, err
}

// deriveCiphers is part of the storage format.
func deriveCiphers(secrets []string) (ciphers []cipher.AEAD, err error) {
	for _, secret := range secrets {
		key, err := hkdf.Key(sha256.New, []byte(strings.TrimSpace(secret)), nil, "hookwall endpoint credentials", 32)
		if err != nil {
			return nil, err
		}
		block, err := aes.NewCipher(key)
		if err != nil {
			return nil, err
		}
		aead, err := cipher.NewGCMWithRandomNonce(block)
		if err != nil {
			return nil, err
		}
		ciphers = append(ciphers, aead)
	}
	return ciphers, nil
}

func (v *Vault) known() []cipher.AEAD {
	v.mu.Lock()
	defer v.mu.Unlock()
	return slices.Concat(v.configured, v.generated)
}

// load reads the generated keys, and returns them as text.
func (v *Vault) load(ctx context.Context) ([]string, error) {
	text, err := v.storage.Load(ctx, generatedKeys)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("reading %s from Caddy's storage: %w", generatedKeys, err)
	}
	secrets := strings.Fields(string(text))
	ciphers, err := deriveCiphers(secrets)
	v.mu.Lock()
	defer v.mu.Unlock()
	v.generated, v.hashKeys = ciphers, [][]byte{}
	for _, secret := range secrets {
		sum := sha256.Sum256([]byte("hookwall token hashes " + secret))
		v.hashKeys = append(v.hashKeys, sum[:])
	}
	return secrets, err
}

// generate stores a first key if there is none, or with another one more. The
// older ones stay, since backups need them.
func (v *Vault) generate(ctx context.Context, another bool) (err error) {
	if err := v.storage.Lock(ctx, generatedKeys); err != nil {
		return fmt.Errorf("locking %s in Caddy's storage: %w", generatedKeys, err)
	}
	defer func() { err = errors.Join(err, v.storage.Unlock(context.WithoutCancel(ctx), generatedKeys)) }()
	secrets, err := v.load(ctx)
	if err != nil || len(secrets) > 0 && !another {
		return err
	}
	text := strings.Join(slices.Insert(secrets, 0, randomText()), "\n") + "\n"
	if err := v.storage.Store(ctx, generatedKeys, []byte(text)); err != nil {
		return fmt.Errorf("writing %s to Caddy's storage: %w", generatedKeys, err)
	}
	_, err = v.load(ctx)
	return err
}

// HashKeys returns a key for hashes for each generated key, newest first. With generate, it sees to it that there is one.
func (v *Vault) HashKeys(ctx context.Context, generate bool) (keys [][]byte, err error) {
	loaded := func() [][]byte {
		v.mu.Lock()
		defer v.mu.Unlock()
		return slices.Clip(v.hashKeys)
	}
	v.first.Lock()
	defer v.first.Unlock()
	if generate && len(loaded()) == 0 {
		err = v.generate(ctx, false)
	} else if loaded() == nil {
		_, err = v.load(ctx)
	}
	return loaded(), err
}

func (v *Vault) ensureKey(ctx context.Context) error {
	v.first.Lock()
	defer v.first.Unlock()
	if len(v.known()) > 0 {
		return nil
	}
	return v.generate(ctx, false)
}

// seal binds the credentials to the endpoint's id, so that they open for no other.
func (v *Vault) seal(ctx context.Context, e *Endpoint, c *Credentials) error {
	if err := v.ensureKey(ctx); err != nil {
		return err
	}
	plain, err := codec.Encoding.Marshal(c)
	keys := v.known()
	if err != nil || len(keys) == 0 {
		return errors.Join(err, fmt.Errorf("the storage did not keep %s", generatedKeys))
	}
	e.Sealed = keys[0].Seal(nil, nil, plain, []byte(e.ID))
	return nil
}

// Open decrypts an endpoint's credentials, or returns ErrSealed. It also reports whether the key was an older one.
func (v *Vault) Open(ctx context.Context, e *Endpoint) (_ *Credentials, outdated bool, err error) {
	if c, outdated, err := v.openWithKnown(e); !errors.Is(err, ErrSealed) {
		return c, outdated, err
	}
	// The key may not be loaded yet, or the operator may have just restored it.
	if _, err := v.load(ctx); err != nil {
		return nil, false, err
	}
	return v.openWithKnown(e)
}

func (v *Vault) openWithKnown(e *Endpoint) (_ *Credentials, outdated bool, err error) {
	for i, key := range v.known() {
		plain, err := key.Open(nil, nil, e.Sealed, []byte(e.ID))
		if err != nil {
			continue
		}
		c := new(Credentials)
		if codec.Decoding.Unmarshal(plain, c) != nil || len(c.Keys) != len(e.Secrets) {
			return nil, false, fmt.Errorf("the credentials of endpoint %s are damaged", e.ID)
		}
		return c, i > 0, nil
	}
	return nil, false, ErrSealed
}
