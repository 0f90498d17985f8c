package hookwall

import (
	"strings"
	"time"

	"github.com/caddyserver/caddy/v2/caddyconfig/caddyfile"
	"github.com/caddyserver/caddy/v2/caddyconfig/httpcaddyfile"
)

// caddyfileOptions maps each option of the directive's block to its field.
func (h *Handler) caddyfileOptions(helper httpcaddyfile.Helper) map[string]option {
	options := h.Options.caddyfileOptions(helper)
	options["name"], options["secret"], options["public_key"] = nameOption(&h.Name), keyOption(&h.Secrets), keyOption(&h.PublicKeys)
	return options
}

func (o *Options) caddyfileOptions(helper httpcaddyfile.Helper) map[string]option {
	return map[string]option{
		"public_url":    textOption("<scheme://host[:port][/prefix]>", &o.PublicURL),
		"tolerance":     durationOrOffOption(&o.Tolerance),
		"methods":       listOption("<method>...", &o.Methods),
		"allow_from":    listOption("<cidr>...", &o.AllowFrom),
		"max_body":      sizeOption(&o.MaxBody),
		"content_types": listOption("<type>...", &o.ContentTypes),
		"payload":       textOption("valid|any", &o.Payload),
		"rate_limit": {syntax: "<deliveries per minute>|off", parse: func(args []string) (ok bool) {
			o.RateLimit, ok = parseRate(args)
			return ok
		}},
		"rejection_limit": {syntax: "<refusals per minute> [strict|lenient] | off", parse: o.parseRejectionLimit},
		"events":          listOption("<glob>...", &o.Events),
		"id_from":         {syntax: "header <name> | json <path>... | form <field>... | body", parse: o.parseIDFrom},
		"idempotency_header": {syntax: "off", parse: func(args []string) bool {
			o.IdempotencyHeader = new(false)
			return isOff(args)
		}},
		"dedupe":           durationOrOffOption(&o.Dedupe),
		"duplicates_by":    textOption("endpoint|path", &o.DuplicatesBy),
		"on_duplicate":     textOption("accept|replay|conflict", &o.OnDuplicate),
		"on_changed_body":  textOption("conflict|duplicate|deliver", &o.OnChangedBody),
		"on_store_failure": textOption("refuse|deliver", &o.OnStoreFailure),
		"body_guard":       durationOrOffOption(&o.BodyGuard),
		"backend_timeout":  durationOption(&o.BackendTimeout),
		"observe":          flagOption(&o.Observe),
		"verify_only":      flagOption(&o.VerifyOnly),
		"redact":           o.redactOption(),
		"sanitize":         o.sanitizeOption(),
		"resign":           o.resignOption(),
		"queue":            o.queueOption(helper),
	}
}

func nameOption(name *string) option {
	return option{syntax: "<letters, digits, dots, dashes and underscores>", parse: func(args []string) bool {
		*name = strings.Join(args, " ")
		return checkName("name", *name) == nil
	}}
}

// keyOption reads:
//
//	secret|public_key <value> {
//		slot <name>
//		until <RFC 3339 time>
//		key_id <id>
//	}
func keyOption(keys *[]Key) option {
	return option{
		syntax: "<value>", repeats: true,
		parse: func(args []string) bool {
			*keys = append(*keys, Key{Value: strings.Join(args, "")})
			return len(args) == 1
		},
		nested: func(d *caddyfile.Dispenser) error {
			key := &(*keys)[len(*keys)-1]
			return block{options: map[string]option{
				"slot":   textOption("<name>", &key.Slot),
				"key_id": textOption("<id>", &key.KeyID),
				"until": {syntax: "<RFC 3339 time, such as 2027-01-31T12:00:00Z>", parse: func(args []string) bool {
					var err error
					key.Until, err = time.Parse(time.RFC3339, strings.ToUpper(strings.Join(args, "T")))
					return err == nil
				}},
			}}.parse(d)
		},
	}
}

func (o *Options) parseRejectionLimit(args []string) (ok bool) {
	if len(args) == 2 && !isOff(args[:1]) {
		args, o.RejectionMode = args[:1], args[1]
	}
	o.RejectionLimit, ok = parseRate(args)
	return ok
}

func (o *Options) parseIDFrom(args []string) bool {
	if len(args) == 0 {
		return false
	}
	o.IDFrom = new(IDFrom)
	switch kind, rest := foldName(args[0]), args[1:]; kind {
	case "header":
		return textOption("", &o.IDFrom.Header).parse(rest)
	case "json":
		return listOption("", &o.IDFrom.JSON).parse(rest)
	case "form":
		return listOption("", &o.IDFrom.Form).parse(rest)
	case "body":
		return flagOption(&o.IDFrom.Body).parse(rest)
	}
	return false
}
