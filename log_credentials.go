package hookwall

import (
	"context"
	"encoding/base64"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp"
	"go.uber.org/zap/zapcore"

	"github.com/caddyhookwall/caddy-hookwall/internal/endpoints"
	"github.com/caddyhookwall/caddy-hookwall/internal/logmask"
	"github.com/caddyhookwall/caddy-hookwall/schemes"
)

const (
	// minManagedToken keeps a customer whose token is a word, or an IPv4 address,
	// from having that hidden throughout the logs. Its header is hidden all the same.
	minManagedToken = 16
	// keyLookupTimeout is how long a log line waits for the store.
	keyLookupTimeout = time.Second
)

// logCredentials teaches the mask before Caddy's logs what one configuration's
// credentials are, and where they travel.
type logCredentials struct {
	*logmask.Mask
	app *App
	// directives are those that are loaded. Health checks log while the rest are loading.
	directives atomic.Pointer[[]*Managed]
}

// maskLogs must come before the app makes a logger of its own.
func (a *App) maskLogs(ctx caddy.Context) error {
	a.credentials = &logCredentials{Mask: logmask.New(), app: a}
	a.credentials.directives.Store(new([]*Managed))
	a.credentials.Inspect = a.credentials.inspect
	return maskLoggers(ctx, a.credentials.Mask)
}

// add hides the credentials of a scheme, and keys that the configuration gives for it.
func (c *logCredentials) add(scheme schemes.Scheme, keys ...schemes.Key) {
	for _, secret := range c.addPlaces(scheme).Secrets {
		c.HideValue(secret)
	}
	for _, key := range keys {
		c.hideSecret(key.Secret)
	}
}

// hideSecret also hides user:password as Basic authentication spells it.
func (c *logCredentials) hideSecret(secret string) {
	if c.HideValue(secret); strings.Contains(secret, ":") {
		c.HideValue(base64.StdEncoding.EncodeToString([]byte(secret)))
	}
}

func (c *logCredentials) addPlaces(scheme schemes.Scheme) schemes.Credentials {
	found := schemes.CredentialsOf(scheme)
	for _, name := range found.Headers {
		c.HideHeader(name)
	}
	for _, name := range found.Parameters {
		c.HideParameter(name)
	}
	return found
}

// addDirective hides what any endpoint of a loaded hookwall_managed may be sent.
func (c *logCredentials) addDirective(m *Managed) {
	c.directives.Store(new(append(slices.Clip(*c.directives.Load()), m)))
	c.HideURLKeys(m.prefix, endpoints.KeyLength)
	if c.app.place.Valkey != nil {
		// Asking Valkey whether a digest in a path is a key would slow other requests, so it counts as one.
		c.HideURLKeys("/", endpoints.KeyLength)
	}
	for _, scheme := range m.schemes {
		c.add(scheme)
	}
	for _, name := range schemes.Names() {
		preset, _ := schemes.Preset(name)
		c.add(preset)
	}
}

// addManaged hides the credentials of a managed endpoint that has been decrypted.
// A secret that only signs is left out, since it is in no request and no configuration.
func (c *logCredentials) addManaged(scheme schemes.Scheme, keys []schemes.Key, urlKey string) {
	found := c.addPlaces(scheme)
	secrets := slices.Clip(found.Secrets)
	if len(found.Headers) > 0 {
		for _, key := range keys {
			secrets = append(secrets, key.Secret)
		}
	}
	for _, secret := range secrets {
		if len(secret) >= minManagedToken {
			c.hideSecret(secret)
		}
	}
	// This comes last, since inspect takes it as the sign that the endpoint is known.
	c.HideValue(urlKey)
}

// inspect looks up the managed endpoint of a request that is about to be logged.
// Only the store knows which header holds its token, and a request that was
// redirected or mistyped has not had the endpoint read.
func (c *logCredentials) inspect(logged zapcore.ObjectMarshaler) {
	r, isRequest := logged.(caddyhttp.LoggableHTTPRequest)
	directives := *c.directives.Load()
	if !isRequest || len(directives) == 0 || r.URL == nil {
		return
	}
	// One segment at most is looked up, since a stranger chooses the path.
	key, followsPrefix := "", false
	for segment := range strings.SplitSeq(r.URL.Path, "/") {
		if len(segment) == endpoints.KeyLength && !followsPrefix {
			key = segment
			followsPrefix = slices.ContainsFunc(directives, func(m *Managed) bool { return strings.HasPrefix(r.URL.Path, m.prefix+key) })
		}
	}
	// The pages and ids of a site's other routes are spared a round trip to Valkey.
	if key != "" && !c.HidesValue(key) && (c.app.place.Valkey == nil || followsPrefix || r.Method != http.MethodGet && !logmask.IsHex(key)) {
		c.lookUp(key, directives)
	}
}

// lookUp builds the endpoint that has a URL key, if one does, which leads to addManaged.
func (c *logCredentials) lookUp(key string, directives []*Managed) {
	running := c.app.hold()
	if running == nil {
		return
	}
	defer running.release()
	ctx, cancel := context.WithTimeout(context.Background(), keyLookupTimeout)
	defer cancel()
	entry, _, err := running.endpoints.ByURLKey(ctx, key)
	if err != nil {
		return
	}
	if i := slices.IndexFunc(directives, func(m *Managed) bool { return m.handlers[entry.Handler] != nil }); i >= 0 {
		// An endpoint that cannot be built says why when it is sent a delivery.
		_, _ = directives[i].ready(ctx, running.endpoints, entry)
	}
	// The endpoint holds only the hash of a key that is being rotated out.
	c.HideValue(key)
}
