package hookwall

import (
	"slices"
	"strings"

	"github.com/caddyserver/caddy/v2/caddyconfig"
	"github.com/caddyserver/caddy/v2/caddyconfig/caddyfile"
	"github.com/caddyserver/caddy/v2/caddyconfig/httpcaddyfile"

	"github.com/caddyhookwall/caddy-hookwall/internal/block"
	"github.com/caddyhookwall/caddy-hookwall/internal/history"
	"github.com/caddyhookwall/caddy-hookwall/internal/notify"
	"github.com/caddyhookwall/caddy-hookwall/internal/option"
	"github.com/caddyhookwall/caddy-hookwall/internal/store/engine"
)

// parseGlobalOption reads:
//
//	hookwall {
//		store embedded [<directory>] | valkey <url>
//		body_memory <size>
//		history [<duration>] [<size>] | off
//		encryption_key <secret> [<older secret>...]
//		notify <url> [<secret>] {
//			format <tool>
//		}
//	}
func parseGlobalOption(d *caddyfile.Dispenser, earlier any) (any, error) {
	d.Next()
	if earlier != nil {
		return nil, d.Err("the hookwall option is given twice: merge the two blocks")
	}
	if d.NextArg() {
		return nil, d.Err("the global hookwall option takes only a block: endpoints belong in a site block")
	}
	app := new(App)
	err := block.Block{Options: block.Options{
		"store":       app.storeOption(),
		"body_memory": block.Size(&app.BodyMemory),
		"history":     app.historyOption(),
		"encryption_key": {Syntax: "<secret> [<older secret>...]", Parse: func(args []string) bool {
			app.EncryptionKeys = args
			return len(args) > 0
		}},
		"notify": app.notifyOption(),
	}}.Parse(d)
	return httpcaddyfile.App{Name: moduleName, Value: caddyconfig.JSON(app, nil)}, err
}

// historyOption takes the duration and the size in either order, and the size in one word or two. A lone m is for minutes.
func (a *App) historyOption() block.Option {
	return block.Option{Syntax: "[<duration, such as 30d>] [<size, such as 1GiB>] | off", Parse: func(args []string) bool {
		h := &history.Config{Off: block.IsOff(args)}
		for a.History = h; len(args) > 0 && !h.Off; args = args[1:] {
			value := args[:1]
			if len(args) > 1 && strings.Trim(args[0], "0123456789.") == "" {
				value, args = args[:2], args[1:]
			}
			if age, isAge := block.ParseDuration(value); isAge && h.MaxAge == 0 && age > 0 {
				h.MaxAge = age
			} else if isAge || h.MaxSize != 0 || !block.Size(&h.MaxSize).Parse(value) {
				return false
			}
		}
		return *h != history.Config{}
	}}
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
//		allow_volatile
//	}
func (a *App) storeOption() block.Option {
	s := new(engine.Config)
	valkeyOptions := block.Block{Options: block.Options{
		"prefix":   block.Text("<text>", &s.Prefix),
		"sentinel": block.Text("<primary's name>", &s.Sentinel),
		"sentinel_auth": {Syntax: "[<user>] <password>", Parse: func(args []string) bool {
			if len(args) == 2 {
				s.SentinelUser, args = args[0], args[1:]
			}
			return block.Text("", &s.SentinelPassword).Parse(args)
		}},
		"tls_ca": block.Text("<file>", &s.TLSCA),
		"tls_client_auth": {Syntax: "<certificate file> <key file>", Parse: func(args []string) bool {
			return len(args) == 2 && block.Text("", &s.TLSClientCertificate).Parse(args[:1]) && block.Text("", &s.TLSClientKey).Parse(args[1:])
		}},
		"wait_replicas":  block.Count("<number>", &s.WaitReplicas),
		"wait_aof":       block.Flag(&s.WaitAOF),
		"allow_volatile": block.Flag(&s.AllowVolatile),
	}}
	return block.Option{
		Syntax: "embedded [<directory>] | valkey <url>",
		Parse: func(args []string) bool {
			if len(args) == 0 {
				return false
			}
			a.Store, s.Type = s, option.Fold(args[0])
			if s.Type == engine.Valkey || s.Type == "redis" {
				s.Type = engine.Valkey
				return block.Text("", &s.URL).Parse(args[1:])
			}
			s.Directory = strings.Join(args[1:], "")
			return s.Type == engine.Embedded && len(args) <= 2
		},
		Nested: func(d *caddyfile.Dispenser) error {
			if s.Type == engine.Valkey {
				return valkeyOptions.Parse(d)
			} else if d.NextBlock(d.Nesting()) {
				return d.Err("store embedded takes no block")
			}
			return nil
		},
	}
}

func (a *App) notifyOption() block.Option {
	var format string
	options := block.Options{"format": {Syntax: strings.Join(notify.FormatNames(), "|"), Parse: func(args []string) bool {
		format = strings.Join(args, " ")
		return notify.CheckFormat(format) == nil
	}}}
	return block.Option{
		Syntax: "<url> [<secret>]", Repeats: true, Inner: options,
		Parse: func(args []string) bool {
			if len(args) == 0 || len(args) > 2 {
				return false
			}
			a.Notify, format = append(a.Notify, Notify{URL: args[0], Secret: strings.Join(args[1:], "")}), ""
			return !slices.Contains(args, "")
		},
		Nested: func(d *caddyfile.Dispenser) error {
			err := block.Block{Options: options}.Parse(d)
			a.Notify[len(a.Notify)-1].Format = format
			return err
		},
	}
}
