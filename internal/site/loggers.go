package site

import (
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"reflect"
	"slices"
	"strings"
	"sync/atomic"
	"unsafe"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"

	"github.com/caddyhookwall/caddy-hookwall/internal/logmask"
)

// requestLoggers are the modules of Caddy that are known to log whole requests.
var requestLoggers = []string{
	"http", "http.handlers.reverse_proxy", "http.handlers.rewrite", "http.reverse_proxy.transport.fastcgi",
}

// MaskLoggers puts a mask before every log of the configuration that is being loaded.
//
// Caddy has no hook for that, so this file, and no other, uses its unexported
// fields. If a release of Caddy has moved them, the load fails: no log is left open.
// All that is changed belongs to this configuration, which serves no request yet.
func MaskLoggers(ctx caddy.Context, mask *logmask.Mask) error {
	if err := errors.Join(maskLaterLoggers(ctx, mask), maskEarlierLoggers(ctx, mask)); err != nil {
		return fmt.Errorf("credentials cannot be kept out of the logs of this version of Caddy: "+
			"update Hookwall, or build with the version of Caddy that its go.mod names: %w", err)
	}
	// These two calls are the way to replace the default logger under its lock.
	_, original, _ := caddy.BufferedLog()
	caddy.UnbufferDefaultLogger(original.WithOptions(zap.WrapCore(mask.Wrap)))
	return nil
}

// maskLaterLoggers wraps each log's core, from which Caddy makes the modules' loggers.
func maskLaterLoggers(ctx caddy.Context, mask *logmask.Mask) error {
	config, err := unexported[*caddy.Config](&ctx, "cfg")
	if err != nil {
		return err
	}
	for _, log := range (*config).Logging.Logs {
		core, err := unexported[zapcore.Core](log, "core")
		if err != nil {
			return err
		}
		*core = mask.Wrap(*core)
	}
	if !logmask.Covers(ctx.Logger(new(caddyhttp.App))) {
		return errors.New("a logger is not made from its log's core")
	}
	return nil
}

// maskEarlierLoggers replaces the loggers that the HTTP app and its modules have
// made already. Hookwall's app is often loaded by its first handler, after them.
func maskEarlierLoggers(ctx caddy.Context, mask *logmask.Mask) error {
	loaded, err := unexported[map[string][]caddy.Module](&ctx, "moduleInstances")
	if err != nil {
		return err
	}
	modules := maps.Clone(*loaded)
	for _, loading := range ctx.Modules() {
		id := caddy.GetModuleID(loading)
		modules[id] = append(slices.Clip(modules[id]), loading)
	}
	for id, instances := range modules {
		if id != "http" && !strings.HasPrefix(id, "http.") {
			continue
		}
		for _, module := range instances {
			if err := maskModule(module, slices.Contains(requestLoggers, id), mask); err != nil {
				return err
			}
		}
	}
	return nil
}

func maskModule(module caddy.Module, logsRequests bool, mask *logmask.Mask) error {
	holders := []reflect.Value{reflect.ValueOf(module)}
	if app, isApp := module.(*caddyhttp.App); isApp {
		for _, server := range app.Servers {
			holders = append(holders, reflect.ValueOf(server))
		}
	}
	for _, holder := range holders {
		loggers, err := loggerFields(reflect.Indirect(holder))
		if err != nil {
			return err
		} else if len(loggers) == 0 && logsRequests {
			return fmt.Errorf("%s has no logger", holder.Type())
		}
		for _, logger := range loggers {
			maskField(logger, mask)
		}
	}
	return nil
}

// loggerFields returns the loggers of a struct, and of the structs that are part of it.
func loggerFields(holder reflect.Value) (loggers []**zap.Logger, err error) {
	if holder.Kind() != reflect.Struct || !holder.CanAddr() {
		return nil, nil
	}
	isCaddys := strings.HasPrefix(holder.Type().PkgPath(), reflect.TypeFor[caddy.Context]().PkgPath())
	for _, field := range holder.Fields() {
		switch field.Type() {
		case reflect.TypeFor[*zap.Logger]():
			loggers = append(loggers, (**zap.Logger)(field.Addr().UnsafePointer()))
		case reflect.TypeFor[*slog.Logger]():
			if isCaddys {
				return nil, fmt.Errorf("%s logs through slog", holder.Type())
			}
		default:
			inner, err := loggerFields(field)
			if err != nil {
				return nil, err
			}
			loggers = append(loggers, inner...)
		}
	}
	return loggers, nil
}

// maskField swaps the pointer in one step, since a module may have started a
// goroutine that reads it, such as a health check.
func maskField(field **zap.Logger, mask *logmask.Mask) {
	if *field != nil {
		atomic.StorePointer((*unsafe.Pointer)(unsafe.Pointer(field)), unsafe.Pointer((*field).WithOptions(zap.WrapCore(mask.Wrap))))
	}
}

// unexported returns the address of a struct's field, if it has that name and type.
func unexported[Field, Struct any](holder *Struct, name string) (*Field, error) {
	field := reflect.ValueOf(holder).Elem().FieldByName(name)
	if !field.IsValid() || field.Type() != reflect.TypeFor[Field]() {
		return nil, fmt.Errorf("%T has no field %s of type %s", holder, name, reflect.TypeFor[Field]())
	}
	return (*Field)(field.Addr().UnsafePointer()), nil
}
