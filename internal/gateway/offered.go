package gateway

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/caddyhookwall/caddy-hookwall/internal/message"
)

// Anyone can send a handshake, so offers are bounded in size and number.
const (
	maxOfferLength = 1024
	maxOffers      = 100
)

// An OfferedSecret is one that a handshake brought. Anyone can make one.
type OfferedSecret struct {
	At     time.Time `json:"at"`
	Client string    `json:"client_ip,omitempty"`
	Secret string    `json:"secret,omitempty"`
}

// OfferedSecrets is the directory that keeps them. Each has a file of its own, so that a stranger's cannot overwrite the sender's.
type OfferedSecrets string

var offerFiles sync.Mutex

// directory returns that of an endpoint's. The suffix keeps a name such as ".." inside.
func (o OfferedSecrets) directory(endpoint string) string {
	return filepath.Join(string(o), endpoint+".offers")
}

func (g *Gateway) saveOfferedSecret(o *message.Outcome) {
	logger := g.Requests.With(zap.String("endpoint", o.Endpoint), zap.Stringer("client_ip", o.Client))
	offer := OfferedSecret{At: time.Now().UTC(), Secret: o.OfferedSecret}
	if o.Client.IsValid() {
		offer.Client = o.Client.String()
	}
	if err := writeOffer(OfferedSecrets(g.config.Place.Directory).directory(o.Endpoint), offer); err != nil {
		logger.Error("a handshake offered a secret, which could not be saved", zap.Error(err))
		return
	}
	logger.Warn("a handshake offered a secret: if you have just registered this URL, run " +
		"`caddy hookwall status --reveal` to see it, and where it goes")
}

func (o OfferedSecrets) forget(endpoint string) error {
	offerFiles.Lock()
	defer offerFiles.Unlock()
	return os.RemoveAll(o.directory(endpoint))
}

func writeOffer(directory string, offer OfferedSecret) error {
	if len(offer.Secret) > maxOfferLength {
		return errors.New("it is too long to be one")
	}
	offerFiles.Lock()
	defer offerFiles.Unlock()
	if err := os.MkdirAll(directory, 0o700); err != nil {
		return err
	}
	if earlier, _ := os.ReadDir(directory); len(earlier) >= maxOffers {
		return errors.New("too many are waiting: empty " + directory + " and register the URL again")
	}
	content, err := json.Marshal(offer)
	if err != nil {
		return err
	}
	sum := sha256.Sum256([]byte(offer.Secret))
	return os.WriteFile(filepath.Join(directory, hex.EncodeToString(sum[:8])), content, 0o600)
}

// List returns the secrets that an endpoint was offered, newest first.
func (o OfferedSecrets) List(endpoint string) (offers []OfferedSecret, err error) {
	offerFiles.Lock()
	defer offerFiles.Unlock()
	directory := o.directory(endpoint)
	files, err := os.ReadDir(directory)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	for _, file := range files {
		var offer OfferedSecret
		content, readErr := os.ReadFile(filepath.Join(directory, file.Name()))
		err = errors.Join(err, readErr)
		// A file that a crash cut short holds no offer.
		if json.Unmarshal(content, &offer) == nil {
			offers = append(offers, offer)
		}
	}
	slices.SortFunc(offers, func(a, b OfferedSecret) int { return b.At.Compare(a.At) })
	return offers, err
}
