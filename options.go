package hookwall

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"time"

	"github.com/caddyserver/caddy/v2"

	"github.com/caddyhookwall/caddy-hookwall/pipeline"
)

// maxBodyCeiling is far above any sender's limit. Bodies are held in memory.
const maxBodyCeiling = 1 << 30

// Options tune an endpoint. A sender's preset may change the defaults named here.
type Options struct {
	// PublicURL is the scheme://host[:port][/prefix] that the sender posts to,
	// for senders that sign the URL. Default: what Caddy sees.
	PublicURL string `json:"public_url,omitempty"`

	// Tolerance is how far a signed timestamp may be from now, either way.
	// 0 switches the check off. Default: 5m.
	Tolerance *caddy.Duration `json:"tolerance,omitempty"`

	// Methods are the allowed request methods. Default: POST.
	Methods []string `json:"methods,omitempty"`

	// AllowFrom are the allowed client addresses or CIDR ranges, or private_ranges. Default: all.
	AllowFrom []string `json:"allow_from,omitempty"`

	// MaxBody is the largest body in bytes, up to 1 GiB. Default: the sender's largest,
	// or 10 MiB if it documents none; 1 MiB for custom and the generic schemes.
	MaxBody int64 `json:"max_body,omitempty"`

	// ContentTypes are the allowed media types, in which * is any text.
	// Default: application/json and *+json.
	ContentTypes []string `json:"content_types,omitempty"`

	// Payload is "any" to pass a signed body that does not parse as its content
	// type says, or "valid" to refuse it. Default: valid.
	Payload string `json:"payload,omitempty"`

	// RateLimit is how many new, verified deliveries a minute may reach the
	// application. 0 switches it off. Default: 600.
	RateLimit *int `json:"rate_limit,omitempty"`

	// RejectionLimit is how many refusals a minute one address gets explained
	// and logged, before they become 429. 0 switches it off. Default: 60.
	RejectionLimit *int `json:"rejection_limit,omitempty"`

	// RejectionMode says what happens past that limit: "lenient" still verifies
	// requests and passes valid ones, "strict" refuses them all. Default: lenient.
	RejectionMode string `json:"rejection_mode,omitempty"`

	// Events are the event types to deliver, in which * is any text. Others are
	// acknowledged and dropped. Default: all.
	Events []string `json:"events,omitempty"`

	// IDFrom says where the delivery's id is. Default: where the sender puts it.
	IDFrom *IDFrom `json:"id_from,omitempty"`

	// IdempotencyHeader says whether Idempotency-Key may stand in for a missing id. Default: true.
	IdempotencyHeader *bool `json:"idempotency_header,omitempty"`

	// Dedupe is how long a handled delivery is remembered. 0 switches the check off. Default: 7d.
	Dedupe *caddy.Duration `json:"dedupe,omitempty"`

	// DuplicatesBy is "path" to give each path below the guarded one a history
	// of its own. Default: "endpoint", one for all of them.
	DuplicatesBy string `json:"duplicates_by,omitempty"`

	// OnDuplicate answers a duplicate: "accept" with 200, "replay" with the
	// application's first reply, "conflict" with 409. Default: replay
	// for a request whose sender reads the reply, and otherwise accept.
	OnDuplicate string `json:"on_duplicate,omitempty"`

	// OnChangedBody treats a known id with another body: "conflict" refuses it,
	// "duplicate" takes it for a retry, "deliver" for a new delivery. Default: conflict.
	OnChangedBody string `json:"on_changed_body,omitempty"`

	// OnStoreFailure treats a verified inline delivery while the store is down: "refuse"
	// gives it 503, "deliver" lets it through without the duplicate check. Default: refuse.
	OnStoreFailure string `json:"on_store_failure,omitempty"`

	// BodyGuard is how long every delivery without a signed id is also remembered by its
	// body. 0 switches it off. Default: only bodies that no real event repeats, for twice
	// the tolerance if a signed timestamp is checked, and otherwise as long as Dedupe.
	BodyGuard *caddy.Duration `json:"body_guard,omitempty"`

	// BackendTimeout is how long the application may take, even after the
	// sender has hung up. Default: 60s.
	BackendTimeout caddy.Duration `json:"backend_timeout,omitempty"`

	// Observe refuses nothing. A request that would have been refused goes on
	// with Hookwall-Refusal and none of the other headers.
	Observe bool `json:"observe,omitempty"`

	// VerifyOnly checks the size and the signature alone.
	VerifyOnly bool `json:"verify_only,omitempty"`

	// SanitizersRaw change each verified body, in this order, before it is stored or delivered.
	SanitizersRaw []json.RawMessage `json:"sanitizers,omitempty" caddy:"namespace=hookwall.sanitizers inline_key=name"`

	// Resign signs each delivery afresh, so that the application verifies one
	// format with one secret whatever the sender.
	Resign *Resign `json:"resign,omitempty"`

	// Queue answers the sender once a delivery is on disk, and retries until the application takes it.
	Queue *Queue `json:"queue,omitempty"`
}

// IDFrom says where a delivery's id is. Set exactly one field.
type IDFrom struct {
	// Header is a header's name.
	Header string `json:"header,omitempty"`

	// JSON are paths such as data.items.0.id, whose values make the id together.
	JSON []string `json:"json,omitempty"`

	// Form are form fields, whose values make the id together.
	Form []string `json:"form,omitempty"`

	// Body takes a digest of the body.
	Body bool `json:"body,omitempty"`
}

// pipelineConfig checks and converts the options. It reads nothing from
// outside, so the Caddyfile parser also calls it to find the line of a mistake.
func (o *Options) pipelineConfig() (pipeline.Config, error) {
	var problems mistakes
	problems.quotes(o)
	c := pipeline.Config{
		Tolerance:           time.Duration(switchable(&problems, "tolerance", o.Tolerance)),
		Methods:             problems.methods(o.Methods),
		AllowFrom:           problems.ranges(o.AllowFrom),
		MaxBody:             o.MaxBody,
		ContentTypes:        problems.mediaTypes(o.ContentTypes),
		RateLimit:           switchable(&problems, "rate_limit", o.RateLimit),
		RejectionLimit:      switchable(&problems, "rejection_limit", o.RejectionLimit),
		Events:              problems.events(o.Events),
		IDFrom:              problems.idSource(o.IDFrom),
		NoIdempotencyHeader: o.IdempotencyHeader != nil && !*o.IdempotencyHeader,
		Dedupe:              time.Duration(switchable(&problems, "dedupe", o.Dedupe)),
		DuplicatesByPath:    problems.oneOf("duplicates_by", o.DuplicatesBy, "endpoint", "path") == "path",
		OnDuplicate:         pipeline.Policy(problems.oneOf("on_duplicate", o.OnDuplicate, "accept", "replay", "conflict")),
		OnChangedBody:       pipeline.Policy(problems.oneOf("on_changed_body", o.OnChangedBody, "conflict", "duplicate", "deliver")),
		OnStoreFailure:      pipeline.Policy(problems.oneOf("on_store_failure", o.OnStoreFailure, "refuse", "deliver")),
		BodyGuard:           time.Duration(switchable(&problems, "body_guard", o.BodyGuard)),
		BackendTimeout:      time.Duration(o.BackendTimeout),
		Observe:             o.Observe,
		VerifyOnly:          o.VerifyOnly,
		Queue:               o.Queue.policy(&problems),
	}
	if mode := problems.oneOf("the rejection guard's mode", o.RejectionMode, "strict", "lenient"); mode != "" {
		c.StrictGuard = new(mode == "strict")
	}
	if payload := problems.oneOf("payload", o.Payload, "valid", "any"); payload != "" {
		c.AnyPayload = new(payload == "any")
	}
	problems.noteIf(o.MaxBody < 0 || o.MaxBody > maxBodyCeiling, "max_body must be between 1 byte and 1 GiB")
	problems.noteIf(o.BackendTimeout < 0, "backend_timeout cannot be negative")
	problems.noteIf(o.Observe && o.Resign != nil, "observe lets forgeries through, and resign would sign them: remove one of the two")
	problems.noteIf(o.Observe && o.Queue != nil, "observe lets forgeries through, and queue would sign them: remove one of the two")
	if ignored := o.ignoredByVerifyOnly(); o.VerifyOnly && ignored != "" {
		problems.note("verify_only checks the size and the signature alone, and would ignore " + ignored + ": remove one of them")
	}
	return c, problems.first
}

// load adds to pipelineConfig what comes from other modules and the environment.
func (o *Options) load(ctx caddy.Context, app *App) (c pipeline.Config, err error) {
	if c, err = o.pipelineConfig(); err != nil {
		return c, err
	}
	if c.Resign, err = o.Resign.keyring(ctx); err != nil {
		return c, fmt.Errorf("resign: %w", err)
	}
	if c.Sanitizers, err = o.loadSanitizers(ctx); err != nil {
		return c, err
	}
	if o.Queue != nil && o.Queue.Retention == nil {
		c.Queue.Retention = app.defaultPolicy().Retention
	}
	if err := checkHeadersArrive(serverOf(ctx), c.IDFrom.Header); err != nil {
		return c, fmt.Errorf("id_from: %w", err)
	}
	c.BodyMemory = app.BodyMemory
	c.PublicURL, err = resolveBaseURL("public_url", o.PublicURL)
	return c, err
}

func (o *Options) check() error {
	_, err := o.pipelineConfig()
	return err
}

func (o *Options) ignoredByVerifyOnly() string {
	for _, option := range []struct {
		name string
		set  bool
	}{
		{"methods", o.Methods != nil}, {"allow_from", o.AllowFrom != nil}, {"content_types", o.ContentTypes != nil},
		{"rate_limit", o.RateLimit != nil}, {"rejection_limit", o.RejectionLimit != nil || o.RejectionMode != ""},
		{"events", o.Events != nil}, {"id_from", o.IDFrom != nil}, {"idempotency_header", o.IdempotencyHeader != nil},
		{"dedupe", o.Dedupe != nil}, {"on_duplicate", o.OnDuplicate != ""}, {"on_changed_body", o.OnChangedBody != ""},
		{"on_store_failure", o.OnStoreFailure != ""}, {"body_guard", o.BodyGuard != nil},
		{"payload", o.Payload != ""}, {"duplicates_by", o.DuplicatesBy != ""},
		{"queue", o.Queue != nil}, {"redact or sanitize", len(o.SanitizersRaw) > 0},
	} {
		if option.set {
			return option.name
		}
	}
	return ""
}

func resolveBaseURL(option, given string) (string, error) {
	text, err := caddy.NewReplacer().ReplaceOrErr(strings.TrimSpace(given), true, true)
	if err != nil {
		return "", fmt.Errorf("%s: %w", option, err)
	}
	if text == "" {
		return "", nil
	}
	if u, err := url.Parse(text); err != nil || u.Scheme == "" || u.Host == "" || strings.ContainsAny(text, "?#") {
		return "", errors.New(option + " must be scheme://host[:port][/prefix], such as https://hooks.example.com")
	}
	return text, nil
}
