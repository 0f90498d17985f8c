package valkey

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net"
	"net/url"
	"regexp"
	"strconv"
	"strings"
)

const defaultPrefix = "hookwall"

// A Config says where a store is. docs/valkey.md explains it.
type Config struct {
	URL    string
	Prefix string
	// Sentinel names the primary, if the URL's addresses are Sentinels.
	Sentinel, SentinelUser, SentinelPassword string
	// These are PEM.
	CA, ClientCertificate, ClientKey string
	// WaitReplicas and WaitAOF say what must hold a delivery before it is acknowledged.
	WaitReplicas int
	WaitAOF      bool
	// AllowVolatile has Volatile say nothing, whatever the server's settings.
	AllowVolatile bool
}

// A target is a Config that has been checked.
type target struct {
	Config
	network        string
	addresses      []string
	user, password string
	database       int
	tls            *tls.Config
	// location is the URL without its credentials.
	location string
}

var (
	validPrefix = regexp.MustCompile(`^[\w.:-]{1,64}$`)
	validHost   = regexp.MustCompile(`^[\w.:%-]+$`)

	errURL = errors.New("the URL must be like redis://[[user]:password@]host[:port][,host:port...][/database], " +
		"with rediss:// for TLS, or unix://[[user]:password@]/path; it takes no query")
)

// Locate checks c without connecting, and returns its address in a form that is safe to log.
func (c Config) Locate() (string, error) {
	t, err := c.target()
	return t.location, err
}

func (c Config) prefix() string { return cmp.Or(strings.TrimSuffix(c.Prefix, ":"), defaultPrefix) }

// SamePrefix reports whether both would use the same keys.
func (c Config) SamePrefix(other *Config) bool { return c.prefix() == other.prefix() }

// target never quotes the URL in an error.
func (c Config) target() (t target, err error) {
	c.Prefix = c.prefix()
	t = target{Config: c, network: "tcp"}
	if !validPrefix.MatchString(c.Prefix) {
		return t, errors.New("the prefix must be up to 64 letters, digits and . : _ -")
	} else if c.WaitReplicas < 0 {
		return t, errors.New("wait_replicas cannot be negative")
	} else if c.Sentinel == "" && c.SentinelUser+c.SentinelPassword != "" {
		return t, errors.New("sentinel_auth needs sentinel, with the primary's name")
	}
	scheme, rest, _ := strings.Cut(strings.TrimSpace(c.URL), "://")
	scheme = strings.ToLower(scheme)
	// net/url would cut a pasted password at its first / or #, and take the rest for the host.
	if at := strings.LastIndex(rest, "@"); at >= 0 {
		user, password, both := strings.Cut(rest[:at], ":")
		if !both {
			user, password = "", user // as redis-cli reads it
		}
		t.user, t.password, rest = unescape(user), unescape(password), rest[at+1:]
	}
	switch {
	case strings.ContainsAny(rest, "?# "):
		err = errURL
	case scheme == "unix" && strings.HasPrefix(rest, "/"):
		t.network, t.addresses = scheme, []string{rest}
	case scheme == "redis" || scheme == "valkey":
		err = t.readHosts(rest)
	case scheme == "rediss" || scheme == "valkeys":
		if err = t.readHosts(rest); err == nil {
			t.tls, err = c.tlsConfig()
		}
	default:
		err = errURL
	}
	if err == nil && t.tls == nil && c.CA+c.ClientCertificate != "" {
		err = errors.New("the TLS options need a URL that starts with rediss://")
	}
	if err == nil {
		t.location = scheme + "://" + rest
	}
	return t, err
}

func unescape(text string) string {
	if plain, err := url.PathUnescape(text); err == nil {
		return plain
	}
	return text
}

func (t *target) readHosts(text string) (err error) {
	hosts, database, _ := strings.Cut(text, "/")
	if t.database, err = strconv.Atoi(cmp.Or(strings.TrimSuffix(database, "/"), "0")); err != nil || t.database < 0 {
		return errURL
	}
	usualPort := "6379"
	if t.Sentinel != "" {
		usualPort = "26379"
	}
	for address := range strings.SplitSeq(hosts, ",") {
		host, port, err := net.SplitHostPort(address)
		if err != nil {
			host, port, err = net.SplitHostPort(address + ":" + usualPort)
		}
		if _, portErr := strconv.ParseUint(port, 10, 16); err != nil || portErr != nil || !validHost.MatchString(host) {
			return errURL
		}
		t.addresses = append(t.addresses, net.JoinHostPort(host, port))
	}
	return nil
}

func (c Config) tlsConfig() (*tls.Config, error) {
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	if c.CA != "" {
		if config.RootCAs = x509.NewCertPool(); !config.RootCAs.AppendCertsFromPEM([]byte(c.CA)) {
			return nil, errors.New("tls_ca holds no PEM certificate")
		}
	}
	if c.ClientCertificate+c.ClientKey != "" {
		pair, err := tls.X509KeyPair([]byte(c.ClientCertificate), []byte(c.ClientKey))
		if err != nil {
			return nil, errors.New("tls_client_auth needs a PEM certificate and the key that goes with it")
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return config, nil
}
