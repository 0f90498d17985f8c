package engine

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/caddyhookwall/caddy-hookwall/internal/store"
)

func resolve(c *Config) (Place, error) {
	return c.Resolve(os.TempDir(), func(text string) (string, error) {
		if text == "{env.UNSET}" {
			return "", errors.New("is not set")
		}
		return strings.ReplaceAll(text, "{env.PASSWORD}", "hunter2"), nil
	})
}

func TestTheDefaultIsEmbedded(t *testing.T) {
	p, err := resolve(&Config{Type: Embedded})
	must(t, err)
	if p.Type() != Embedded || p.Location() != filepath.Clean(os.TempDir()) || p.Shared() || p.Retention() != 7*24*time.Hour {
		t.Errorf("got %+v", p)
	}
}

func TestValkeyPlaces(t *testing.T) {
	place := func(url, prefix string) Place {
		p, err := resolve(&Config{Type: "Valkey", URL: url, Prefix: prefix})
		must(t, err)
		return p
	}
	p := place("redis://:{env.PASSWORD}@store.invalid/2\n", "")
	if p.Type() != Valkey || p.Location() != "redis://store.invalid/2" || !p.Shared() || p.Retention() != time.Hour || strings.Contains(p.Key(), "hunter2") {
		t.Errorf("got %s at %s", p.Type(), p.Location())
	}
	for name, c := range map[string]struct {
		other         Place
		sameKey, same bool
	}{
		"the same settings": {place("redis://:hunter2@store.invalid/2", ""), true, true},
		"another password":  {place("redis://:other@store.invalid/2", ""), false, true},
		"another prefix":    {place("redis://:hunter2@store.invalid/2", "other"), false, false},
		"embedded":          {Place{Directory: p.Directory}, false, false},
	} {
		if (p.Key() == c.other.Key()) != c.sameKey || p.Same(c.other) != c.same || c.other.Same(p) != c.same {
			t.Errorf("%s: the keys are %s and %s, and Same is %t", name, p.Key(), c.other.Key(), p.Same(c.other))
		}
	}
}

func TestMistakesQuoteNoSecret(t *testing.T) {
	for want, c := range map[string]Config{
		"the store's type":          {Type: "hunter2"},
		"takes only a directory":    {Type: Embedded, URL: "redis://:hunter2@store.invalid"},
		"which takes none":          {Type: Valkey, Directory: "data"},
		"the store's directory":     {Type: Embedded, Directory: `"data"`},
		"the URL is not set":        {Type: Valkey, URL: "{env.UNSET}"},
		"the URL must be like":      {Type: Valkey, URL: "http://:hunter2@store.invalid"},
		"tls_client_auth takes the": {Type: Valkey, URL: "rediss://store.invalid", TLSClientKey: "hunter2"},
	} {
		if _, err := resolve(&c); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("got error %v, want %q", err, want)
		}
	}
}

func TestAFailedOpenGivesNoStore(t *testing.T) {
	p := Place{Directory: t.TempDir()}
	within(t, p, func(exporter) {
		if s, err := p.Open(store.Reports{}); s != nil || err == nil {
			t.Errorf("a second Open gave %v and error %v", s, err)
		}
	})
}
