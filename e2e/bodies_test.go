package e2e

import (
	"io"
	"strings"
	"testing"
)

// The refusal must come while the sender is still at it: none of these requests ever ends.
func TestUnfinishedBodiesAreRefused(t *testing.T) {
	t.Parallel()
	app := startBackend(t)
	site := stripeEndpoint("") + errorsAsSuccess + app.proxy
	patient := startCaddy(t, config{site: site + "\nrequest_body /hook/small {\nmax_size 1KiB\n}"})
	hasty := startCaddy(t, config{global: "servers {\ntimeouts {\nread_body 500ms\n}\n}", site: site})
	event := stripeEvent("/hook", "evt_1")
	for name, c := range map[string]struct {
		caddy *server
		delivery
		start, repeated, want string
	}{
		"endless":                {patient, event, chunked, chunk(strings.Repeat(" ", 4096)), tooLarge},
		"declared too large":     {patient, event, declaring(10<<20 + 1), "", tooLarge},
		"asking before it sends": {patient, event.with("Expect", "100-continue"), declaring(1 << 40), "", tooLarge},
		"one byte too large":     {patient, event, chunked + chunk(strings.Repeat(" ", 10<<20+1)), "", tooLarge},
		"over Caddy's own limit": {patient, stripeEvent("/hook/small", "evt_1"), chunked + chunk(strings.Repeat(" ", 2048)), "", tooLarge},
		"small, at a bad path":   {patient, stripeEvent("/x/../hook", "evt_1"), declaring(len(event.body)) + "{", "", "404 not_found"},
		"stalled":                {hasty, event, declaring(len(event.body)) + "{", "", "408 body_timeout"},
		"stalled in a chunk":     {hasty, event, chunked + "ff\r\n{", "", "408 body_timeout"},
	} {
		t.Run(name, func(t *testing.T) {
			conn := c.caddy.open(t, c.delivery, c.start)
			go func() {
				for err := error(nil); err == nil && c.repeated != ""; {
					_, err = io.WriteString(conn, c.repeated)
				}
			}()
			conn.answer().want(t, c.want)
		})
	}
	app.wantCount(t, 0)
	patient.send(event).want(t, delivered)
}

func TestBodiesAtAndPastTheLimits(t *testing.T) {
	t.Parallel()
	caddy, app := guardStripe(t, "")
	nested := func(depth int) string {
		return `{"id":"nested","a":` + strings.Repeat("[", depth-1) + strings.Repeat("]", depth-1) + "}"
	}
	for _, body := range []string{nested(65), nested(500_000), strings.Repeat(`{"a":`, 200_000)} {
		caddy.send(stripeBody(body)).want(t, "400 invalid_payload")
		caddy.send(stripeBody(body).signed("stripe", otherSecret, "")).want(t, forged)
	}
	app.wantCount(t, 0)
	largest := eventBody("largest", "x")
	for _, body := range []string{nested(64), largest + strings.Repeat(" ", 10<<20-len(largest))} {
		caddy.send(stripeBody(body)).want(t, delivered)
		if app.last(t).body != body {
			t.Errorf("a body of %d bytes was changed", len(body))
		}
	}
}
