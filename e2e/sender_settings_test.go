package e2e

import (
	"crypto/ed25519"
	"encoding/base64"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/caddyhookwall/caddy-hookwall/schemes"
)

const publicSite = "https://shop.example.com"

var telnyxKey = ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))

// guardSenders gives each preset the path of its name.
func guardSenders(t *testing.T, options string, names ...string) (*server, *backend) {
	app, site := startBackend(t), ""
	for _, name := range names {
		key := secret
		if name == "telnyx" {
			key = base64.StdEncoding.EncodeToString(telnyxKey[ed25519.SeedSize:])
		}
		site += fmt.Sprintf("hookwall /%[1]s %[1]s %s {\npublic_url %s\n%s\n}\n", name, key, publicSite, options)
	}
	return startCaddy(t, config{site: site + app.proxy}), app
}

// fromSender signs a request for guardSenders. Its target starts with the preset's name.
func fromSender(t *testing.T, method, target, contentType, body string) delivery {
	t.Helper()
	d := delivery{method: method, target: target, header: http.Header{}, body: body}
	if contentType != "" {
		d.header.Set("Content-Type", contentType)
	}
	name, _, _ := strings.Cut(target[1:], "?")
	if name == "telnyx" {
		now := fmt.Sprint(time.Now().Unix())
		signature := ed25519.Sign(telnyxKey, []byte(now+"|"+body))
		return d.with("Telnyx-Timestamp", now).with("Telnyx-Signature-Ed25519", base64.StdEncoding.EncodeToString(signature))
	}
	preset, _ := schemes.Preset(name)
	ring, err := schemes.NewKeyring(preset, []schemes.Key{{Secret: secret}}, 0)
	must(t, err)
	must(t, ring.Sign(&schemes.Request{
		Method: method, URL: publicSite + target, Header: d.header, Body: []byte(body), Now: time.Now(),
	}, "", ""))
	return d
}

const (
	asJSON = "application/json"
	asForm = "application/x-www-form-urlencoded"
)

func TestWhatASenderCanBeSetToSendArrives(t *testing.T) {
	t.Parallel()
	s, app := guardSenders(t, "", "contentful", "hubspot", "telnyx", "cal_com", "svix", "clerk", "zendesk", "elevenlabs")
	for i, c := range []struct{ method, target, contentType, body string }{
		{"PUT", "/contentful", "application/vnd.contentful.management.v1+json", `{"sys":{"id":"put"}}`},
		{"PATCH", "/contentful", asForm + "; charset=utf-8", "entry=patch"},
		{"DELETE", "/contentful", asJSON, `{"sys":{"id":"delete"}}`},
		{"GET", "/contentful?entry=7", "", ""},
		{"POST", "/contentful", asJSON, `"rebuild"`},
		{"GET", "/hubspot?objectId=17", asJSON, ""},
		{"GET", "/hubspot?objectId=18", "", ""},
		{"PUT", "/hubspot", asForm, "objectId=19"},
		{"POST", "/telnyx", asForm, "CallSid=c1&From=a"},
		{"POST", "/telnyx?after=redirect", asForm, "CallSid=c1&From=a"},
		{"GET", "/telnyx?CallSid=c2", "", ""},
		{"GET", "/telnyx?CallSid=c3", "", ""},
		{"POST", "/cal_com", asForm, `{"booking": 17, "title": "Weekly call"}`},
		{"POST", "/cal_com", asForm, `{"booking":18,"title":"Ann&#x27;s call"}`},
		{"POST", "/cal_com", asForm, "title=A 10% offer"},
		{"POST", "/cal_com", asJSON, "false"},
		{"PUT", "/svix", "text/csv", "a,b\n1,2\n"},
		{"PUT", "/clerk", asJSON, `{"type":"user.created"}`},
		{"POST", "/zendesk", asJSON, `{"subject":"A "quoted" word"}`},
		// Ten minutes of audio.
		{"POST", "/elevenlabs", asJSON, `{"type":"post_call_audio","data":{"full_audio":"` + strings.Repeat("A", 13<<20) + `"}}`},
	} {
		t.Run(c.method+" "+c.target, func(t *testing.T) {
			d := fromSender(t, c.method, c.target, c.contentType, c.body)
			s.send(d).want(t, delivered)
			app.wantCount(t, i+1)
			if got := app.last(t); got.Method != c.method || got.body != c.body {
				t.Errorf("the application got %s with %.80q", got.Method, got.body)
			}
			d.body += "x"
			if got := s.send(d); got.status/100 != 4 {
				t.Errorf("with a byte added, the sender got %q", got.outcome())
			}
			app.wantCount(t, i+1)
		})
	}
}

func TestReportsAreQueuedAndRequestsForInstructionsAreNot(t *testing.T) {
	t.Parallel()
	s, app := guardSenders(t, "queue", "twilio", "telnyx", "hubspot", "meta", "supabase")
	const inline, queued = true, false
	for i, c := range []struct {
		method, target, contentType, body string
		getsReply                         bool
	}{
		{"POST", "/twilio", asForm, "CallSid=c1&CallStatus=in-progress&Digits=1", inline},
		{"POST", "/twilio", asForm, "ConferenceSid=f1&StatusCallbackEvent=participant-join", queued},
		{"POST", "/twilio", asForm, "CallSid=c1&CallStatus=completed&TranscriptionStatus=completed", queued},
		{"GET", "/twilio?CallSid=c2&CallStatus=ringing", "", "", inline},
		{"GET", "/twilio?CallSid=c2&CallbackSource=call-progress-events", "", "", queued},
		{"POST", "/telnyx", asForm, "CallSid=c1&Digits=1", inline},
		{"POST", "/telnyx", asForm, "CallSid=c1&CallbackSource=call-progress-events&SequenceNumber=0", queued},
		{"POST", "/telnyx", asJSON, `{"data":{"id":"e1","event_type":"message.received"}}`, queued},
		{"POST", "/telnyx", asJSON, `{"data":{"id":"e2","event_type":"assistant.initialization"}}`, inline},
		{"POST", "/hubspot", asJSON, `{"callbackId":"ap-1"}`, inline},
		{"POST", "/hubspot", asJSON, `[{"eventId":1}]`, queued},
		{"POST", "/meta", asJSON, `{"encrypted_flow_data":"AA==","initial_vector":"AA=="}`, inline},
		{"POST", "/meta", asJSON, `{"object":"page","entry":[{"time":1}]}`, queued},
		{"POST", "/supabase", asJSON, `{"user_id":"u1"}`, inline},
	} {
		got := s.send(fromSender(t, c.method, c.target, c.contentType, c.body))
		if got.status/100 != 2 || (got.outcome() == delivered) != c.getsReply {
			t.Errorf("%s %s %s: the sender got %q", c.method, c.target, c.body, got.outcome())
		}
		app.awaitCount(t, i+1)
		if arrived := app.last(t); arrived.Method != c.method || arrived.body != c.body {
			t.Errorf("%s %s: the application got %s with %q", c.method, c.target, arrived.Method, arrived.body)
		}
	}
}
