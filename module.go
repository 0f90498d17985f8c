// Package hookwall is a Caddy module that stands in front of an application's
// webhook routes. It lets a delivery through only if the sender signed it, it
// is within limits, and the application has not handled it already.
//
//	shop.example.com {
//		hookwall /hooks/stripe stripe {env.STRIPE_WEBHOOK_SECRET}
//		reverse_proxy app:3000
//	}
//
// The exported types are its JSON configuration. Go programs that only want to
// check a signature need package schemes, which does not import Caddy.
package hookwall

import (
	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/caddyconfig/httpcaddyfile"
	caddycmd "github.com/caddyserver/caddy/v2/cmd"

	"github.com/caddyhookwall/caddy-hookwall/internal/cli"
	"github.com/caddyhookwall/caddy-hookwall/schemes"
)

// moduleName is the app's, the directive's and the global option's.
const moduleName = "hookwall"

func init() {
	caddy.RegisterModule(new(App))
	caddy.RegisterModule(new(Handler))
	caddy.RegisterModule(new(Managed))
	caddy.RegisterModule(new(Guard))
	caddy.RegisterModule(guardMatcher{})
	caddy.RegisterModule(new(Skip))
	caddy.RegisterModule(new(routesLoaded))
	caddy.RegisterModule(adminAPI{})
	caddy.RegisterModule(new(API))
	caddy.RegisterModule(new(customModule))
	caddy.RegisterModule(new(redactModule))
	for _, name := range schemes.Names() {
		caddy.RegisterModule(newPresetModule(name))
	}
	caddycmd.RegisterCommand(cli.Command(commandHost))
	httpcaddyfile.RegisterGlobalOption(moduleName, parseGlobalOption)
	httpcaddyfile.RegisterDirective(apiDirective, parseAPIDirective)
	// It answers as a proxy does, so the site's own rules of access come first.
	httpcaddyfile.RegisterDirectiveOrder(apiDirective, httpcaddyfile.Before, "reverse_proxy")
	// "method" is the first of the directives that rewrite a request.
	httpcaddyfile.RegisterHandlerDirective(skipDirective, parseSkip)
	httpcaddyfile.RegisterDirectiveOrder(skipDirective, httpcaddyfile.Before, "method")
	httpcaddyfile.RegisterDirective(moduleName, parseDirective)
	httpcaddyfile.RegisterDirectiveOrder(moduleName, httpcaddyfile.Before, "method")
	httpcaddyfile.RegisterDirective(managedName, parseManaged)
	httpcaddyfile.RegisterDirectiveOrder(managedName, httpcaddyfile.Before, "method")
}
