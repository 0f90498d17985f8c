package keyfetch

import (
	"context"
	"crypto/ed25519"
	"encoding/base64"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-jose/go-jose/v4"
)

// A source is a TLS server on loopback, with a Fetcher that trusts it and a clock.
type source struct {
	*Fetcher
	t       *testing.T
	server  *httptest.Server
	now     time.Time
	fetches atomic.Int64
	pages   sync.Map // a path's content, or its status
}

func newFetcher(t *testing.T, transport http.RoundTripper) *Fetcher {
	f := New(transport)
	t.Cleanup(f.Close)
	return f
}

func newSource(t *testing.T) *source {
	s := &source{t: t, now: time.Unix(1767268800, 0)}
	s.server = httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.fetches.Add(1)
		page, _ := s.pages.Load(r.URL.Path)
		switch page := page.(type) {
		case string:
			_, _ = io.WriteString(w, page)
		case int:
			w.Header().Set("Location", "/real")
			w.WriteHeader(page)
		default:
			w.WriteHeader(http.StatusNotFound)
		}
	}))
	t.Cleanup(s.server.Close)
	s.Fetcher = newFetcher(t, s.server.Client().Transport)
	s.publish("/real")
	return s
}

func (s *source) publish(path string) {
	s.pages.Store(path, string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: s.server.Certificate().Raw})))
}

func (s *source) advance(d time.Duration) { s.now = s.now.Add(d) }

func (s *source) query(path, client string) Query {
	return Query{Context: WithClient(s.t.Context(), netip.MustParseAddr(client)), URL: s.server.URL + path, Now: s.now}
}

// deliver is a real delivery, whose certificate then verifies it.
func (s *source) deliver(path, client string) error {
	q := s.query(path, client)
	certificate, err := s.Certificate(q, "sender")
	if err == nil {
		s.Trust(q, "sender", certificate)
	}
	return err
}

// flood names a fresh URL from each of a thousand clients, so many times over.
func (s *source) flood(client func(int) string, times int) {
	for i := range 1000 * times {
		q := s.query(fmt.Sprint("/forged-", s.now.Unix(), "-", i/times), client(i/times))
		if _, err := s.Certificate(q, "sender"); !errors.Is(err, ErrNoSuchKey) && !errors.Is(err, errBusy) {
			s.t.Fatalf("a forgery gave %v", err)
		}
	}
}

func (s *source) want(what string, err, want error, fetches int64) {
	s.t.Helper()
	if got := s.fetches.Swap(0); !errors.Is(err, want) || got != fetches {
		s.t.Errorf("%s: got %v after %d fetches, want %v after %d", what, err, got, want, fetches)
	}
}

// wantOutage wants an error that lets the sender retry.
func (s *source) wantOutage(what string, err error, text string, fetches int64) {
	s.t.Helper()
	if err == nil || errors.Is(err, ErrNoSuchKey) || errors.Is(err, ErrOffline) || !strings.Contains(err.Error(), text) {
		s.t.Errorf("%s: got %v, want an outage with %q", what, err, text)
	}
	s.want(what, nil, nil, fetches)
}

const senderAddress = "192.0.2.1"

func oneNetwork(i int) string     { return fmt.Sprintf("2001:db8:1:%x::1", i) }
func manyNetworks(i int) string   { return fmt.Sprintf("2001:db8:%x::1", i) }
func sharedWithSender(int) string { return senderAddress }

func TestCertificateLifetime(t *testing.T) {
	s := newSource(t)
	offline := func() error {
		q := s.query("/real", senderAddress)
		q.Offline = true
		_, err := s.Certificate(q, "sender")
		return err
	}
	s.want("offline and unknown", offline(), ErrOffline, 0)
	s.want("first", s.deliver("/real", senderAddress), nil, 1)
	s.advance(freshFor - time.Second)
	s.want("fresh", s.deliver("/real", senderAddress), nil, 0)
	s.advance(time.Second)
	s.want("offline and stale", offline(), nil, 0)
	s.want("stale", s.deliver("/real", senderAddress), nil, 1)

	s.pages.Store("/real", http.StatusBadGateway)
	s.advance(100 * freshFor)
	s.want("the source is down", s.deliver("/real", senderAddress), nil, 1)
	s.want("and is left alone", s.deliver("/real", senderAddress), nil, 0)

	s.publish("/other")
	s.want("another", s.deliver("/other", senderAddress), nil, 1)
	s.pages.Delete("/other")
	s.advance(freshFor)
	s.want("withdrawn", s.deliver("/other", senderAddress), ErrNoSuchKey, 1)
	s.want("still withdrawn", s.deliver("/other", senderAddress), ErrNoSuchKey, 0)
}

func TestBadAnswersAreOutages(t *testing.T) {
	for want, page := range map[string]any{
		"answered 500": 500, "answered 403": 403, "answered 429": 429, "redirects are not followed": 302,
		"not a certificate": "<html>", "over 256 KiB": strings.Repeat("x", maxDocument+1),
	} {
		s := newSource(t)
		s.pages.Store("/bad", page)
		s.wantOutage(want, s.deliver("/bad", senderAddress), want, 1)
		s.wantOutage(want+", again", s.deliver("/bad", senderAddress), want, 0)
		s.publish("/bad")
		s.advance(pause)
		s.want(want+", recovered", s.deliver("/bad", senderAddress), nil, 1)
	}
}

func TestOnlyVerifiedTLS(t *testing.T) {
	s := newSource(t)
	q := s.query("/real?token=hush", senderAddress)
	_, err := newFetcher(t, nil).Certificate(q, "sender")
	s.wantOutage("an unknown authority", err, "certificate", 0)
	if strings.Contains(fmt.Sprint(err), "hush") {
		t.Errorf("the error quotes the URL: %v", err)
	}
	q.URL = strings.Replace(q.URL, "https", "http", 1)
	_, err = s.Certificate(q, "sender")
	s.wantOutage("plain HTTP", err, "only from https", 0)
}

func TestFloodsDoNotLockTheSenderOut(t *testing.T) {
	t.Run("one network, before any delivery", func(t *testing.T) {
		s := newSource(t)
		s.flood(oneNetwork, 2)
		s.want("the flood", nil, nil, 2*perNetwork)
		s.want("the sender", s.deliver("/real", senderAddress), nil, 1)
	})
	for name, c := range map[string]struct {
		client  func(int) string
		fetches int64
	}{"many networks": {manyNetworks, perBudget}, "the sender's address": {sharedWithSender, perNetwork}} {
		t.Run(name+", before any delivery", func(t *testing.T) {
			s := newSource(t)
			s.flood(c.client, 1)
			s.want("the flood", nil, nil, c.fetches)
			s.want("the sender", s.deliver("/real", senderAddress), errBusy, 0)
			s.want("its retry", s.deliver("/real", senderAddress), nil, 1)
		})
	}
	t.Run("many networks that retry, across a rotation", func(t *testing.T) {
		s := newSource(t)
		s.want("the sender", s.deliver("/real", senderAddress), nil, 1)
		s.advance(freshFor)
		s.flood(manyNetworks, 2)
		s.want("the flood", nil, nil, 2*perBudget)
		s.want("a known certificate, from anywhere", s.deliver("/real", "198.51.100.1"), nil, 1)
		s.publish("/next")
		s.want("a new one, from a known network", s.deliver("/next", "192.0.2.77"), nil, 1)
	})
}

func TestLimitsHoldWhenTheCacheDropsEveryWrite(t *testing.T) {
	s := newSource(t)
	s.Close()
	s.pages.Store("/keys", keySet("a"))
	s.want("the sender", s.deliver("/real", senderAddress), nil, 1)
	s.want("a key", s.key("a"), nil, 1)
	s.flood(manyNetworks, 2)
	s.want("the flood", nil, nil, perBudget-1)
	s.want("the sender again", s.deliver("/real", senderAddress), nil, 0)
	s.want("the key again", s.key("a"), nil, 0)
}

func TestTrustedCertificatesAreBounded(t *testing.T) {
	s := newSource(t)
	for i := range 2 * maxTrusted {
		s.advance(time.Second)
		s.Trust(s.query(fmt.Sprint("/", i), senderAddress), "sender", s.server.Certificate())
	}
	if _, newest := s.trusted.entries[fmt.Sprint(s.server.URL, "/", maxTrusted)]; len(s.trusted.entries) != maxTrusted || !newest {
		t.Errorf("%d are held, want the newest %d", len(s.trusted.entries), maxTrusted)
	}
}

func TestWithdrawnCertificatesCountTowardsTheBound(t *testing.T) {
	s := newSource(t)
	s.trusted.limit = 3
	for i := range 10 {
		path := fmt.Sprint("/withdrawn-", i)
		s.Trust(s.query(path, senderAddress), "sender", s.server.Certificate())
		s.advance(freshFor)
		s.want(path, s.deliver(path, senderAddress), ErrNoSuchKey, 1)
	}
	if got := len(s.trusted.entries); got != 3 {
		t.Errorf("%d URLs are kept, want 3", got)
	}
}

func TestKeySetsAreBounded(t *testing.T) {
	s := newSource(t)
	s.keySets.limit = 3
	s.pages.Store("/keys", keySet("a"))
	s.want("the sender", s.deliver("/real", senderAddress), nil, 1)
	for i := range 10 {
		s.advance(freshFor)
		s.want("the set in use", s.key("a"), nil, 1)
		path := fmt.Sprint("/keys-", i)
		s.pages.Store(path, keySet("b"))
		_, err := s.Key(s.query(path, senderAddress), withID("b"))
		s.want("a set that is used once", err, nil, 1)
		s.want("the set in use, again", s.key("a"), nil, 0)
	}
	if sets, certificates := len(s.keySets.entries), len(s.trusted.entries); sets != 3 || certificates != 1 {
		t.Errorf("%d key sets and %d certificates are kept, want 3 and 1", sets, certificates)
	}
}

func okpKey(id, more string) string {
	x := base64.RawURLEncoding.EncodeToString(ed25519.NewKeyFromSeed(make([]byte, 32)).Public().(ed25519.PublicKey))
	return fmt.Sprintf(`{"kty":"OKP","crv":"Ed25519","kid":%q,"x":%q%s}`, id, x, more)
}

func keySet(id string) string {
	return `{"keys":[{"kty":"future","kid":"odd"},{"kty":"oct","kid":"secret","k":"c2VjcmV0"},` +
		okpKey("enc", `,"use":"enc"`) + "," + okpKey(id, "") + "]}"
}

func withID(id string) func(jose.JSONWebKey) bool {
	return func(k jose.JSONWebKey) bool { return k.KeyID == id }
}

func (s *source) key(id string) error {
	_, err := s.Key(s.query("/keys", senderAddress), withID(id))
	return err
}

func TestKeySet(t *testing.T) {
	s := newSource(t)
	s.wantOutage("no set", s.key("a"), "nothing is at that URL", 1)
	s.pages.Store("/keys", `{"issuer":"a discovery document"}`)
	s.advance(pause)
	s.wantOutage("another document", s.key("a"), "not a JSON Web Key Set", 1)

	s.pages.Store("/keys", keySet("a"))
	for _, id := range []string{"odd", "secret", "enc", "forged"} {
		s.advance(pause)
		s.want(id, s.key(id), ErrNoSuchKey, 1)
	}
	for i := range 1000 {
		s.want("a flood", s.key(fmt.Sprint(i)), errTooSoon, 0)
	}
	s.want("a known key", s.key("a"), nil, 0)

	s.pages.Store("/keys", keySet("b"))
	s.want("a new key, too soon", s.key("b"), errTooSoon, 0)
	s.advance(pause)
	q := s.query("/keys", senderAddress)
	q.Offline = true
	_, err := s.Key(q, withID("b"))
	s.want("offline", err, ErrOffline, 0)
	s.want("a forger takes the fetch", s.key("forged"), ErrNoSuchKey, 1)
	s.want("which brought the new key", s.key("b"), nil, 0)

	s.pages.Store("/keys", keySet("c"))
	s.advance(freshFor)
	s.want("withdrawn", s.key("b"), ErrNoSuchKey, 1)

	s.pages.Store("/keys", http.StatusServiceUnavailable)
	s.advance(staleFor - pause)
	s.want("the source is down", s.key("c"), nil, 1)
	s.wantOutage("and may have a new key", s.key("d"), "answered 503", 0)
	s.advance(pause)
	s.wantOutage("for too long", s.key("c"), "answered 503", 1)
}

func TestVisit(t *testing.T) {
	s := newSource(t)
	visit := func() error { return s.Visit(s.query("/confirm", senderAddress)) }
	q := s.query("/confirm", senderAddress)
	q.Offline = true
	s.want("offline", s.Visit(q), ErrOffline, 0)
	s.pages.Store("/confirm", http.StatusInternalServerError)
	s.wantOutage("down", visit(), "answered 500", 1)
	s.wantOutage("a copy", visit(), "answered 500", 0)
	s.pages.Store("/confirm", "done")
	s.advance(pause)
	s.want("a retry", visit(), nil, 1)
	s.advance(pause)
	s.want("a replay", visit(), nil, 0)
}

// A slowSource answers once it is released, without a network.
type slowSource struct {
	release chan struct{}
	fetches atomic.Int64
}

func (s *slowSource) RoundTrip(r *http.Request) (*http.Response, error) {
	s.fetches.Add(1)
	select {
	case <-s.release:
		return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(strings.NewReader(keySet("a")))}, nil
	case <-r.Context().Done():
		return nil, r.Context().Err()
	}
}

func TestConcurrentRequestsShareAFetchThatOutlivesTheFirst(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		slow := &slowSource{release: make(chan struct{})}
		f, results := newFetcher(t, slow), make(chan error)
		ask := func(ctx context.Context) {
			_, err := f.Key(Query{Context: ctx, URL: "https://keys.test/", Now: time.Now()}, withID("a"))
			results <- err
		}
		first, hangUp := context.WithCancel(t.Context())
		go ask(first)
		synctest.Wait()
		for range 20 {
			go ask(t.Context())
		}
		synctest.Wait()
		hangUp()
		if err := <-results; !errors.Is(err, context.Canceled) {
			t.Errorf("the first got %v", err)
		}
		close(slow.release)
		for range 20 {
			if err := <-results; err != nil {
				t.Error(err)
			}
		}
		if got := slow.fetches.Load(); got != 1 {
			t.Errorf("there were %d fetches", got)
		}
	})
}

func TestASilentSourceTimesOut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		_, err := newFetcher(t, &slowSource{}).Certificate(Query{Context: t.Context(), URL: "https://keys.test/", Now: start}, "sender")
		if !errors.Is(err, context.DeadlineExceeded) || time.Since(start) != timeout {
			t.Errorf("got %v after %v", err, time.Since(start))
		}
	})
}
