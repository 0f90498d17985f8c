package engine

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/caddyhookwall/caddy-hookwall/internal/mistyped"
	"github.com/caddyhookwall/caddy-hookwall/internal/option"
	"github.com/caddyhookwall/caddy-hookwall/internal/store/valkey"
)

// The types of store.
const (
	Embedded = "embedded"
	Valkey   = "valkey"
)

// A Config says where receipts, managed endpoints and queued deliveries are kept.
type Config struct {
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

	// AllowVolatile gives a queued delivery its 202 even if the server could lose it, because that evicts, or has
	// no append-only file and there is no WaitReplicas. Without it, the sender then waits for the application's 2xx.
	AllowVolatile bool `json:"allow_volatile,omitempty"`
}

// Resolve checks the settings and reads the files that they name. It connects to
// nothing, and its errors never quote the URL.
//
// Expand resolves a value's placeholders as secrets are resolved. The caller has already replaced those in Directory.
func (c *Config) Resolve(defaultDirectory string, expand func(string) (string, error)) (Place, error) {
	if err := mistyped.Quoted(c.Directory); err != nil {
		return Place{}, fmt.Errorf("the store's directory: %w", err)
	}
	directory, err := filepath.Abs(cmp.Or(c.Directory, defaultDirectory))
	if err != nil {
		return Place{}, err
	}
	switch kind := option.Fold(c.Type); {
	case kind == Embedded && *c == Config{Type: c.Type, Directory: c.Directory}:
		return Place{Directory: directory}, nil
	case kind == Valkey && c.Directory == "":
		server, err := c.valkeyConfig(expand)
		if err != nil {
			return Place{}, fmt.Errorf("store valkey: %w", err)
		}
		return Place{Directory: directory, valkey: server}, nil
	}
	return Place{}, errors.New(`the store's type must be "embedded", which takes only a directory, or "valkey", which takes none`)
}

func (c *Config) valkeyConfig(expand func(string) (string, error)) (*valkey.Config, error) {
	v := &valkey.Config{WaitReplicas: c.WaitReplicas, WaitAOF: c.WaitAOF, AllowVolatile: c.AllowVolatile}
	for _, setting := range []struct {
		name, given string
		value       *string
		isFile      bool
	}{
		{"the URL", c.URL, &v.URL, false},
		{"prefix", c.Prefix, &v.Prefix, false},
		{"sentinel", c.Sentinel, &v.Sentinel, false},
		{"sentinel_auth", c.SentinelUser, &v.SentinelUser, false},
		{"sentinel_auth", c.SentinelPassword, &v.SentinelPassword, false},
		{"tls_ca", c.TLSCA, &v.CA, true},
		{"tls_client_auth", c.TLSClientCertificate, &v.ClientCertificate, true},
		{"tls_client_auth", c.TLSClientKey, &v.ClientKey, true},
	} {
		if setting.given == "" {
			continue
		}
		value, err := expand(setting.given)
		if err != nil {
			return nil, fmt.Errorf("%s %w", setting.name, err)
		}
		*setting.value = strings.TrimSpace(value)
		if setting.isFile && *setting.value != "" {
			content, err := os.ReadFile(*setting.value)
			if err != nil {
				// The error leaves out the path, which may be the key itself by mistake.
				return nil, fmt.Errorf("%s takes the path of a PEM file: %w", setting.name, errors.Unwrap(err))
			}
			*setting.value = string(content)
		}
	}
	_, err := v.Locate()
	return v, err
}
