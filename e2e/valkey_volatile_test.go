package e2e

import (
	"net/http"
	"strings"
	"testing"

	"github.com/caddyhookwall/caddy-hookwall/internal/store/valkey/valkeytest"
)

func TestVolatileValkeyEarnsNo202(t *testing.T) {
	t.Parallel()
	// Like a hosted server, it refuses CONFIG.
	store, app := valkeytest.Start(t, "appendonly no", "user hosted on >x ~* +@all -config"), startBackend(t)
	url, site := "redis://hosted:x@"+store.Address, stripeEndpoint(queueBlock("retry_min 100ms\nretry_max 200ms"))+app.proxy
	instances := startInstances(t, 2, config{global: onValkey(url), site: site})
	s, other := instances[0], instances[1]
	s.send(nthEvent(1)).want(t, delivered)
	if !strings.Contains(s.log(), "get no 202, because the server has no append-only file") {
		t.Error("the log does not say why")
	}

	// No copy is acknowledged either, until a retry has reached the application.
	app.answerWith(answering(http.StatusInternalServerError))
	for _, instance := range []*server{s, s, other} {
		refused := instance.send(nthEvent(2))
		if refused.want(t, storeDown); refused.header.Get("Retry-After") == "" {
			t.Error("it has no Retry-After")
		}
	}
	app.answerWith(nil)
	eventually(t, "the stored delivery to arrive", func() bool { return other.send(nthEvent(2)).outcome() == duplicate })
	other.stop()

	// What the server loses was not acknowledged, and the sender's retry is taken.
	app.answerWith(answering(http.StatusInternalServerError))
	s.send(nthEvent(3)).want(t, storeDown)
	store.Kill()
	must(t, store.Start())
	app.answerWith(nil)
	eventually(t, "the sender's retry to be delivered", func() bool { return s.send(nthEvent(3)).outcome() == delivered })

	store.Do(t, "CONFIG", "SET", "appendonly", "yes")
	n := 3
	eventually(t, "the 202 to be back", func() bool {
		n++
		return s.send(nthEvent(n)).outcome() == accepted
	})

	store.Do(t, "CONFIG", "SET", "appendonly", "no")
	must(t, s.reload(config{global: onValkey(url, "allow_volatile"), site: site}))
	app.answerWith(answering(http.StatusInternalServerError))
	s.enqueue(t, nthEvent(0))
	s.send(nthEvent(0)).want(t, duplicate)
}
