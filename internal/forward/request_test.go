package forward

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/caddyhookwall/caddy-hookwall/internal/message"
	"github.com/caddyhookwall/caddy-hookwall/schemes"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestARequestIsRebuiltAsItArrived(t *testing.T) {
	m := &message.Message{Method: "PUT", Host: "a.test:8443", Target: "/a%2Fb?c=1", TLS: true, LocalAddr: "192.0.2.1:8443", Header: http.Header{"Own": {"kept"}}}
	r, err := NewRequest(t.Context(), m)
	must(t, err)
	SetBody(r, []byte("{}"))
	got := fmt.Sprintln(r.Method, r.URL, r.Proto, r.TLS.ServerName, r.Context().Value(http.LocalAddrContextKey), r.ContentLength, r.Header)
	if want := "PUT /a%2Fb?c=1 HTTP/1.1 a.test 192.0.2.1:8443 2 map[Content-Length:[2] Own:[kept]]\n"; got != want || len(m.Header) != 1 {
		t.Errorf("got %s, and the message's header is %v", got, m.Header)
	}
	if _, err := NewRequest(t.Context(), &message.Message{Target: "secret"}); err == nil || strings.Contains(err.Error(), "secret") {
		t.Errorf("a bad target gave %v", err)
	}
}

func TestWhyThereWasNoAnswer(t *testing.T) {
	expired, cancel := context.WithTimeout(t.Context(), 0)
	defer cancel()
	for _, c := range []struct {
		ctx      context.Context
		err      error
		cause    string
		timedOut bool
	}{
		{t.Context(), nil, "no handler answered", false},
		{t.Context(), errors.New("refused"), "check that it is up: refused", false},
		{t.Context(), os.ErrDeadlineExceeded, "the proxy timed out", true},
		{expired, nil, "did not answer in 1m0s", true},
		{expired, fmt.Errorf("route: %w", &Refusal{Cause: "basic_auth"}), "basic_auth", false},
	} {
		if cause, timedOut := NoAnswer(c.ctx, c.err, time.Minute); !strings.Contains(cause, c.cause) || timedOut != c.timedOut {
			t.Errorf("%v: got %q and %t", c.err, cause, timedOut)
		}
	}
}

func TestChangingAMessagesURL(t *testing.T) {
	for want, change := range map[string]func(*message.Message){
		"a.test /api/new?q=1 /new false ":        func(m *message.Message) { Move(m, "/new") },
		"a.test /api/in/x?q=1 /in/x false ":      func(m *message.Message) { ReplaceInURL(m, "key", "x") },
		"a.test /to?q=1 /to false ":              func(m *message.Message) { must(t, Redirect(m, "/to")) },
		"b.test /to?r=2 /to true 0.0.0.0:443":    func(m *message.Message) { must(t, Redirect(m, "https://b.test/to?r=2")) },
		"b.test:81 /to?q=1 /to false 0.0.0.0:81": func(m *message.Message) { must(t, Redirect(m, "http://b.test:81/to")) },
	} {
		shared := []string{"/api/in/key"}
		m := &message.Message{Host: "a.test", Target: "/api/in/key?q=1", Path: "/in/key", Header: http.Header{"Uri": shared}}
		change(m)
		if got := fmt.Sprintf("%s %s %s %t %s", m.Host, m.Target, m.Path, m.TLS, m.LocalAddr); got != want || shared[0] != "/api/in/key" {
			t.Errorf("got %q, want %q; the request's own header is %q", got, want, shared)
		}
	}
}

func keyring(t *testing.T, preset, secret string) *schemes.Keyring {
	scheme, _ := schemes.Preset(preset)
	ring, err := schemes.NewKeyring(scheme, []schemes.Key{{Secret: secret}}, 0)
	must(t, err)
	return ring
}

func TestSigningAfresh(t *testing.T) {
	const token, standard = "a-private-token", "whsec_dGVzdC1zZWNyZXQtb2YtdGhlLXBpcGVsaW5l"
	for name, c := range map[string]struct {
		signer Signer
		stored http.Header
	}{
		"a signature and resign": {Signer{Sender: keyring(t, "github", "secret"), Resign: keyring(t, "standard_webhooks", standard)}, nil},
		"the sender's token":     {Signer{Sender: keyring(t, "gitlab", token)}, http.Header{"X-Gitlab-Token": {message.TokenNotStored}}},
		"resign's token":         {Signer{Sender: keyring(t, "github", "secret"), Resign: keyring(t, "bearer", token)}, nil},
	} {
		m := &message.Message{Method: "POST", Host: "a.test", Target: "/", Header: c.stored, Body: []byte("{}"), Facts: message.Facts{Delivery: "01J"}}
		r, err := NewRequest(t.Context(), m)
		must(t, err)
		reply := NewRecorder(nil, 0)
		must(t, c.signer.Sign(r, m, reply))
		for _, ring := range []*schemes.Keyring{c.signer.Sender, c.signer.Resign} {
			if ring == nil {
				continue
			}
			if _, err := ring.Verify(&schemes.Request{Method: r.Method, Header: r.Header, Body: m.Body, Now: time.Now()}); err != nil {
				t.Errorf("%s: %v", name, err)
			}
		}
		if shown := reply.ExcerptOf(fmt.Sprint(r.Header), maxExcerpt, Stars) + fmt.Sprint(m.Header); strings.Contains(shown, token) {
			t.Errorf("%s: the token is in an excerpt or the message: %s", name, shown)
		}
	}
}
