package hookwall

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/caddyconfig/caddyfile"

	"github.com/caddyhookwall/caddy-hookwall/schemes"
)

// Resign is the signature that the application gets, whatever the sender's was.
type Resign struct {
	// SchemeRaw is any scheme that can sign without changing the body.
	SchemeRaw json.RawMessage `json:"scheme,omitempty" caddy:"namespace=hookwall.schemes inline_key=name"`

	// Secret is the application's secret, or a private key.
	Secret string `json:"secret,omitempty"`

	headers []string // those that signing writes
}

// keyring returns nil if there is no Resign.
func (r *Resign) keyring(ctx caddy.Context) (*schemes.Keyring, error) {
	if r == nil {
		return nil, nil
	}
	name, scheme, err := loadScheme(ctx, r.SchemeRaw)
	if err != nil {
		return nil, err
	}
	secret, err := expandCredential(r.Secret)
	if err != nil {
		return nil, fmt.Errorf("the secret %w", err)
	}
	key := schemes.Key{Secret: secret, Slot: "resign"}
	keyring, err := schemes.NewKeyring(scheme, []schemes.Key{key}, 0)
	if err != nil {
		return nil, err
	}
	app, err := loadApp(ctx)
	if err != nil {
		return nil, err
	}
	app.credentials.add(scheme, key)
	// A trial finds at load what would otherwise fail with every delivery.
	trial := &schemes.Request{
		Context: ctx, Method: http.MethodPost, URL: "https://example.com/", Now: time.Now(),
		Header: http.Header{"Content-Type": {"application/json"}}, Body: []byte("{}"), KeepBody: true, Offline: true,
	}
	if err := keyring.Sign(trial, "", ""); err != nil {
		return nil, fmt.Errorf("%s cannot sign: %w", name, err)
	}
	r.headers = slices.Collect(maps.Keys(trial.Header))
	return keyring, nil
}

// resignOption reads:
//
//	resign <scheme> <secret> {
//		<the scheme's settings>
//	}
func (o *Options) resignOption() option {
	var name string
	return option{
		syntax: "<scheme> <secret>",
		parse: func(args []string) bool {
			if len(args) != 2 {
				return false
			}
			name, o.Resign = args[0], &Resign{Secret: args[1]}
			return strings.TrimSpace(args[1]) != ""
		},
		nested: func(d *caddyfile.Dispenser) error {
			scheme, err := findScheme(foldName(name))
			if err != nil {
				return d.Errf("resign: %v", err)
			}
			o.Resign.SchemeRaw, err = parseSchemeBlock(d, block{}, scheme, d.Token())
			return err
		},
	}
}
