package gateway

import (
	"slices"
	"testing"
	"testing/synctest"

	"go.uber.org/zap"

	"github.com/caddyhookwall/caddy-hookwall/internal/logmask"
	"github.com/caddyhookwall/caddy-hookwall/internal/message"
	"github.com/caddyhookwall/caddy-hookwall/internal/observe"
	"github.com/caddyhookwall/caddy-hookwall/internal/store/engine"
)

func TestTheLatestConfigurationThatHasNotStoppedIsInForce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		place := engine.Place{Directory: t.TempDir()}
		var heard []string
		start := func(name string) *Gateway {
			g := New(Config{Place: place, Mask: logmask.New(), Logger: zap.NewNop()})
			if err := g.Open(); err != nil {
				t.Fatal(err)
			}
			g.Start(observe.Listener{Wants: func(string) bool { return true }, Handle: func(string, map[string]any) { heard = append(heard, name) }})
			return g
		}
		emit := func(through *Gateway) {
			through.observer(through.held).Request(&message.Outcome{Result: message.Queued})
			synctest.Wait()
		}
		old := start("old")
		failed := start("failed")
		emit(old)
		failed.Close()
		emit(old)
		if old.held.current.Load() != old.held {
			t.Error("the workers still report by the configuration that failed")
		}
		next := start("next")
		old.Close()
		emit(next)
		next.Stop()
		emit(next)
		next.Close()
		if want := []string{"failed", "old", "next"}; !slices.Equal(heard, want) {
			t.Errorf("the events went to %v, want %v", heard, want)
		}
	})
}
