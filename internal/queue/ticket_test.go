package queue_test

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/caddyhookwall/caddy-hookwall/internal/forward"
	"github.com/caddyhookwall/caddy-hookwall/internal/option"
	"github.com/caddyhookwall/caddy-hookwall/internal/queue"
)

func TestVolatileStoreHasTheSenderWait(t *testing.T) {
	replying := func(size int) application {
		return func(_ context.Context, _ string, w *forward.Recorder) error {
			_, err := w.Write(make([]byte, size))
			return err
		}
	}
	for name, c := range map[string]struct {
		app          application
		wait         option.Duration
		paused, left bool
		want         string
	}{
		"in time":         {app: after(7*time.Second, replying(2)), want: "7s 200 with 2 bytes"},
		"a shorter wait":  {app: after(7*time.Second, replying(2)), wait: second, want: "7s 200 with 2 bytes"},
		"a longer wait":   {app: after(9*time.Second, replying(2)), wait: 10 * second, want: "9s 200 with 2 bytes"},
		"sender has left": {app: after(time.Second, replying(2)), left: true, want: "1s 200 with 2 bytes"},
		"too long":        {app: replying(1<<20 + 1), want: "0s 200 with 0 bytes"},
		"too late":        {app: after(9*time.Second, replying(2)), want: "8s no attempt ended within 8s"},
		"paused":          {app: replying(2), paused: true, want: "8s no attempt ended within 8s"},
		"a refusal":       {app: answering(http.StatusBadRequest), want: "0s the application answered 400"},
		"down":            {app: down, want: "0s the first attempt failed (connection refused)"},
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, queue.Options{Wait: c.wait}, func(t *testing.T, w *world) {
				w.faulty.volatile = "it has no file"
				w.serve(c.app)
				w.pause(c.paused)
				ctx, leave := context.WithCancel(t.Context())
				defer leave()
				if c.left {
					leave()
				}
				reply, err := w.post(ctx, orders, "a")
				got := fmt.Sprint(time.Since(w.start), " ", err)
				if err == nil {
					got = fmt.Sprint(time.Since(w.start), " ", reply.Status, " with ", len(reply.Body), " bytes")
				}
				if !strings.HasPrefix(got, c.want) {
					t.Errorf("got %q, want %q", got, c.want)
				}
				w.serve(answering(http.StatusOK))
				w.pause(false)
				pass(time.Minute)
				expect(t, "the state in the end", w.get("a").State, "delivered")
			})
		})
	}
}
