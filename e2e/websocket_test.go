package e2e

import (
	"crypto/hmac"
	"crypto/sha1"
	"encoding/base64"
	"net/http"
	"testing"
)

func TestAWebSocketNeedsAPathOfItsOwn(t *testing.T) {
	t.Parallel()
	app := startBackend(t)
	s := startDocumented(t, routesPage, "/twilio/stream", app)
	open := func(signedScheme, path string) answer {
		mac := hmac.New(sha1.New, []byte(secret))
		mac.Write([]byte(signedScheme + "://" + s.address + path))
		return s.send(delivery{method: http.MethodGet, target: path, header: http.Header{
			"Connection": {"Upgrade"}, "Upgrade": {"websocket"},
			"X-Twilio-Signature": {base64.StdEncoding.EncodeToString(mac.Sum(nil))},
		}})
	}

	open("wss", "/twilio/hooks/stream").want(t, forged)
	app.wantCount(t, 0)
	open("http", "/twilio/hooks/stream").want(t, delivered)
	app.last(t).wantHeaders(t, map[string]string{"Upgrade": "", "Hookwall-Scheme": "twilio"})
	open("wss", "/twilio/stream").want(t, delivered)
	app.last(t).wantHeaders(t, map[string]string{"Upgrade": "websocket", "Hookwall-Scheme": ""})
}
