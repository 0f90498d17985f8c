package hookwall

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/caddyconfig/caddyfile"

	"github.com/caddyhookwall/caddy-hookwall/internal/mistyped"
	"github.com/caddyhookwall/caddy-hookwall/internal/store"
	"github.com/caddyhookwall/caddy-hookwall/internal/store/valkey"
)

// valkeyRetention is the default there, since it is memory.
const valkeyRetention = time.Hour

// Store says where receipts, managed endpoints and queued deliveries are kept.
type Store struct {
	// Type is "embedded", or "valkey" for Valkey or Redis.
	Type string `json:"type"`

	// Directory holds the embedded store's file, and serves one Caddy process.
	// Default: hookwall, under Caddy's data directory.
	Directory string `json:"directory,omitempty"`

	// URL is redis://[[user]:password@]host[:port][,host:port...][/database], with
	// rediss:// for TLS. Several hosts are Sentinels or nodes of a Cluster. Prefer
	// {env.NAME} or {file./path}: a literal password shows in Caddy's /config/.
	// It and the fields below are for valkey.
	URL string `json:"url,omitempty"`

	// Prefix starts every key. Instances with one prefix share everything. Default: hookwall.
	Prefix string `json:"prefix,omitempty"`

	// Sentinel names the primary, and says that the URL's hosts are Sentinels.
	Sentinel string `json:"sentinel,omitempty"`

	// SentinelUser and SentinelPassword are for the Sentinels. Those of the URL are for the primary.
	SentinelUser     string `json:"sentinel_user,omitempty"`
	SentinelPassword string `json:"sentinel_password,omitempty"`

	// TLSCA is a PEM file of the authorities to trust. Default: the system's.
	TLSCA string `json:"tls_ca,omitempty"`

	// TLSClientCertificate and TLSClientKey are PEM files, for a server that asks for a certificate.
	TLSClientCertificate string `json:"tls_client_certificate,omitempty"`
	TLSClientKey         string `json:"tls_client_key,omitempty"`

	// WaitReplicas is how many replicas must have a queued delivery before it is acknowledged. Default: 0.
	WaitReplicas int `json:"wait_replicas,omitempty"`

	// WaitAOF acknowledges a queued delivery only once the primary has synced its append-only file.
	WaitAOF bool `json:"wait_aof,omitempty"`
}

// A storePlace is a Store with its placeholders and files read.
type storePlace struct {
	store.Place
	// key tells runtimes apart. It changes with any setting, a password too.
	key string
}

// resolve connects to nothing. Its errors never quote the URL.
func (s *Store) resolve() (p storePlace, err error) {
	s = cmp.Or(s, &Store{Type: store.Embedded})
	directory, err := caddy.NewReplacer().ReplaceOrErr(s.Directory, true, true)
	if err = cmp.Or(err, mistyped.Quoted(directory)); err != nil {
		return p, fmt.Errorf("the store's directory: %w", err)
	}
	if p.Directory, err = filepath.Abs(cmp.Or(directory, filepath.Join(caddy.AppDataDir(), moduleName))); err != nil {
		return p, err
	}
	switch kind := foldName(s.Type); {
	case kind == store.Embedded && *s == Store{Type: s.Type, Directory: s.Directory}:
		p.key = p.Directory
	case kind == store.Valkey && s.Directory == "":
		if p.Valkey, err = s.valkeyConfig(); err != nil {
			return p, fmt.Errorf("store valkey: %w", err)
		}
		sum := sha256.Sum256(fmt.Appendf(nil, "%#v", *p.Valkey))
		p.key = string(sum[:])
	default:
		err = errors.New(`the store's type must be "embedded", which takes only a directory, or "valkey", which takes none`)
	}
	return p, err
}

func (s *Store) valkeyConfig() (c *valkey.Config, err error) {
	c = &valkey.Config{WaitReplicas: s.WaitReplicas, WaitAOF: s.WaitAOF}
	expand := func(name, given string) string {
		if given == "" {
			return ""
		}
		value, problem := expandSecret(given)
		if problem != nil {
			err = cmp.Or(err, fmt.Errorf("%s %w", name, problem))
		}
		return strings.TrimSpace(value)
	}
	read := func(name, path string) string {
		if path = expand(name, path); path == "" {
			return ""
		}
		content, problem := os.ReadFile(path)
		if problem != nil {
			// Not the path, which may be the key itself by mistake.
			err = cmp.Or(err, fmt.Errorf("%s takes the path of a PEM file: %w", name, errors.Unwrap(problem)))
		}
		return string(content)
	}
	c.URL, c.Prefix, c.Sentinel = expand("the URL", s.URL), expand("prefix", s.Prefix), expand("sentinel", s.Sentinel)
	c.SentinelUser, c.SentinelPassword = expand("sentinel_auth", s.SentinelUser), expand("sentinel_auth", s.SentinelPassword)
	c.CA = read("tls_ca", s.TLSCA)
	c.ClientCertificate, c.ClientKey = read("tls_client_auth", s.TLSClientCertificate), read("tls_client_auth", s.TLSClientKey)
	if err == nil {
		_, err = c.Locate()
	}
	return c, err
}

// storeOption reads:
//
//	store embedded [<directory>]
//	store valkey <url> {
//		prefix <text>
//		sentinel <primary's name>
//		sentinel_auth [<user>] <password>
//		tls_ca <file>
//		tls_client_auth <certificate file> <key file>
//		wait_replicas <number>
//		wait_aof
//	}
func (a *App) storeOption() option {
	s := new(Store)
	valkeyOptions := block{options: map[string]option{
		"prefix":   textOption("<text>", &s.Prefix),
		"sentinel": textOption("<primary's name>", &s.Sentinel),
		"sentinel_auth": {syntax: "[<user>] <password>", parse: func(args []string) bool {
			if len(args) == 2 {
				s.SentinelUser, args = args[0], args[1:]
			}
			return textOption("", &s.SentinelPassword).parse(args)
		}},
		"tls_ca": textOption("<file>", &s.TLSCA),
		"tls_client_auth": {syntax: "<certificate file> <key file>", parse: func(args []string) bool {
			return len(args) == 2 && textOption("", &s.TLSClientCertificate).parse(args[:1]) && textOption("", &s.TLSClientKey).parse(args[1:])
		}},
		"wait_replicas": countOption("<number>", &s.WaitReplicas),
		"wait_aof":      flagOption(&s.WaitAOF),
	}}
	return option{
		syntax: "embedded [<directory>] | valkey <url>",
		parse: func(args []string) bool {
			if len(args) == 0 {
				return false
			}
			if a.Store, s.Type = s, foldName(args[0]); s.Type == store.Valkey || s.Type == "redis" {
				s.Type = store.Valkey
				return textOption("", &s.URL).parse(args[1:])
			}
			s.Directory = strings.Join(args[1:], "")
			return s.Type == store.Embedded && len(args) <= 2
		},
		nested: func(d *caddyfile.Dispenser) error {
			if s.Type == store.Valkey {
				return valkeyOptions.parse(d)
			} else if d.NextBlock(d.Nesting()) {
				return d.Err("store embedded takes no block")
			}
			return nil
		},
	}
}
