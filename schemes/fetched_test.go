package schemes

import (
	"cmp"
	"context"
	"crypto"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/caddyhookwall/caddy-hookwall/internal/keyfetch"
	"github.com/caddyhookwall/caddy-hookwall/internal/sender"
)

// No test reaches a real host: one that fetches starts a keyServer.
func init() {
	sharedFetcher = sync.OnceValue(func() *keyfetch.Fetcher {
		return keyfetch.New(&http.Transport{DialContext: func(context.Context, string, string) (net.Conn, error) {
			return nil, errors.New("this test has no key server")
		}})
	})
}

// A keyServer is a TLS server on loopback that stands in for every host. Tests
// that start one cannot run in parallel.
type keyServer struct {
	mu    sync.Mutex
	pages map[string]string // by URL; an empty one is a 500
	asked list
}

func startKeyServer(t *testing.T, pages map[string]string) *keyServer {
	s := &keyServer{pages: pages}
	server := httptest.NewTLSServer(s)
	t.Cleanup(server.Close)
	transport := server.Client().Transport.(*http.Transport).Clone()
	transport.TLSClientConfig.ServerName = "example.com"
	transport.DialContext = func(ctx context.Context, network, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, network, server.Listener.Addr().String())
	}
	fetcher, earlier := keyfetch.New(transport), sharedFetcher
	sharedFetcher = func() *keyfetch.Fetcher { return fetcher }
	t.Cleanup(func() {
		sharedFetcher = earlier
		fetcher.Close()
	})
	return s
}

func (s *keyServer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	url := "https://" + r.Host + r.RequestURI
	s.mu.Lock()
	defer s.mu.Unlock()
	s.asked = append(s.asked, url)
	if page, exists := s.pages[url]; !exists {
		w.WriteHeader(http.StatusNotFound)
	} else if page == "" {
		w.WriteHeader(http.StatusInternalServerError)
	} else {
		_, _ = io.WriteString(w, page)
	}
}

// wantAsked checks the fetches since the last call.
func (s *keyServer) wantAsked(t *testing.T, urls ...string) {
	t.Helper()
	s.mu.Lock()
	defer s.mu.Unlock()
	if !slices.Equal(s.asked, urls) {
		t.Errorf("fetched %q, want %q", s.asked, urls)
	}
	s.asked = nil
}

func unfailing[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func configuredKeyring(name string, settings sender.Settings, keys ...Key) (*Keyring, error) {
	return NewKeyring(&configuredPreset{preset: presets[name], values: settings}, keys, 0)
}

var senderRSA = sync.OnceValue(func() *rsa.PrivateKey { return unfailing(rsa.GenerateKey(rand.Reader, 2048)) })

func senderCertificate(notAfter time.Time) string {
	template := &x509.Certificate{NotAfter: notAfter}
	der := unfailing(x509.CreateCertificate(rand.Reader, template, template, senderRSA().Public(), senderRSA()))
	return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}))
}

func senderSignature(h crypto.Hash, text string) string {
	return base64.StdEncoding.EncodeToString(unfailing(rsa.SignPKCS1v15(nil, senderRSA(), h, message{[]byte(text)}.digest(h.New()))))
}

func privateText(key crypto.Signer) string {
	return base64.StdEncoding.EncodeToString(unfailing(x509.MarshalPKCS8PrivateKey(key)))
}

// refusesEachChange changes each byte of each signed text of a valid request in turn.
func refusesEachChange(t *testing.T, ring *Keyring, valid wire, signed ...string) {
	t.Helper()
	wireVerdict(t, ring, valid)
	for _, text := range signed {
		for i := range len(text) {
			changed := []byte(text)
			changed[i] ^= 1
			r := valid.with(text, string(changed)).request()
			r.Offline = true
			_, err := ring.Verify(r)
			if refusal, refused := errors.AsType[*Error](err); !refused || refusal.Code == StaleTimestamp {
				t.Fatalf("%q in place of %q gave %v", changed, text, err)
			}
		}
	}
}

func TestFetchingSchemesLoad(t *testing.T) {
	google := sender.Settings{"audience": {"a"}, "account": {"b"}}
	for _, c := range []struct {
		scheme   string
		settings sender.Settings
		key      Key
		want     string
	}{
		{"paypal", nil, Key{}, "webhook_id is required"},
		{"paypal", paypalSettings, Key{Secret: "a client secret"}, "needs no secret"},
		{"aws_sns", nil, Key{}, "topic is required"},
		{"aws_sns", sender.Settings{"topic": {"orders"}}, Key{}, "not a topic's ARN"},
		{"aws_sns", sender.Settings{"topic": {snsTestTopic + ":a-subscription"}}, Key{}, "not a topic's ARN"},
		{"aws_sns", sender.Settings{"topic": {"arn:aws:sns:s3-us-west-2:123456789012:a"}}, Key{}, "not a topic's ARN"},
		{"google_pubsub", sender.Settings{"audience": {"a"}}, Key{}, "account is required"},
		{"google_pubsub", sender.Settings{"account": {"a"}}, Key{}, "audience is required"},
		{"google_pubsub", google, Key{Secret: wireSecret}, "needs no secret"},
		{"netlify", nil, Key{}, "needs a secret"},
		{"netlify", nil, Key{PublicKey: "a"}, "takes a secret"},
		{"jwt", nil, Key{}, "either keys"},
		{"jwt", sender.Settings{"jwks_url": {keySetURL}}, Key{Secret: wireSecret}, "not both"},
		{"jwt", sender.Settings{"jwks_url": {"http://keys.example/"}}, Key{}, "https://"},
		{"jwt", sender.Settings{"header": {"X Y"}}, Key{Secret: wireSecret}, "a header's name"},
		{"jwt", nil, Key{Secret: keySetURL}, "jwks_url"},
		{"jwt", nil, Key{Secret: `{"keys":[{"kty":"RSA"}]}`}, "JSON Web Key"},
		{"jwt", nil, Key{PublicKey: "text"}, "not a whole key"},
	} {
		_, err := (&configuredPreset{preset: presets[c.scheme], values: c.settings}).Verifier(c.key)
		if got := cmp.Or(err, errors.New("no error")).Error(); !strings.Contains(got, c.want) {
			t.Errorf("%s with %v and %+v: got %s, want %q", c.scheme, c.settings, c.key, got, c.want)
		}
	}
}

func TestAPinnedKeyStandsInForFetching(t *testing.T) {
	server := startKeyServer(t, nil)
	for name, settings := range map[string]sender.Settings{"paypal": paypalSettings, "aws_sns": snsSettings, "google_pubsub": pubSubSettings} {
		r := wire("POST https://a.example/in\n\n" + `{"Message":"m"}`).request()
		if err := unfailing(configuredKeyring(name, settings)).Sign(r, "", ""); !errors.Is(err, errOnlySenderSigns) {
			t.Errorf("%s without a key: signing gave %v", name, err)
		}
		if err := wireKeyring(t, name, Key{Secret: privateText(senderRSA())}, settings).Sign(r, "", ""); err != nil {
			t.Fatal(err)
		}
		pinned := wireKeyring(t, name, Key{PublicKey: senderCertificate(wireTime)}, settings)
		if _, err := pinned.Verify(r); err != nil || pinned.SignsBody() {
			t.Errorf("%s: got %v, and the body counts as signed: %t", name, err, pinned.SignsBody())
		}
		other := wireKeyring(t, name, Key{Secret: privateText(otherRSA())}, settings)
		if got := wireOutcome(other.Verify(r)); got != string(InvalidSignature) {
			t.Errorf("%s with another key: got %s", name, got)
		}
	}
	server.wantAsked(t)
}

var otherRSA = sync.OnceValue(func() *rsa.PrivateKey { return unfailing(rsa.GenerateKey(rand.Reader, 2048)) })
