package site

import (
	"log/slog"
	"reflect"
	"testing"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp"
	"go.uber.org/zap"

	"github.com/caddyhookwall/caddy-hookwall/internal/logmask"
)

func TestAFieldThatCaddyHasChangedIsAnError(t *testing.T) {
	if _, err := unexported[*caddy.Config](new(caddy.Context), "cfg"); err != nil {
		t.Error(err)
	}
	if _, err := unexported[*caddy.Config](new(caddy.Context), "renamed"); err == nil {
		t.Error("a missing field passes")
	}
	if _, err := unexported[caddy.Config](new(caddy.Context), "cfg"); err == nil {
		t.Error("a field of another type passes")
	}
}

func TestAModuleThatLogsRequestsMustHaveALogger(t *testing.T) {
	if maskModule(new(caddyhttp.StaticResponse), true, logmask.New()) == nil {
		t.Error("a module whose logger is not found passes")
	}
}

func TestAPluginsLoggersAreFound(t *testing.T) {
	var plugin struct {
		logger *zap.Logger
		inner  struct{ logger *zap.Logger }
		own    *slog.Logger
	}
	plugin.own = slog.Default()
	got, err := loggerFields(reflect.ValueOf(&plugin).Elem())
	if err != nil || len(got) != 2 || got[0] != &plugin.logger || got[1] != &plugin.inner.logger {
		t.Errorf("got %v, %v", got, err)
	}
}
