package pipeline_test

import (
	"strconv"
	"strings"
	"testing"

	"github.com/caddyhookwall/caddy-hookwall/internal/message"
)

func TestAProblemIsOneFixedDocument(t *testing.T) {
	const want = `{"title":"Unauthorized","status":401,"code":"invalid_signature","detail":"The signature does not match the request."}`
	refused := step{want: "401 invalid_signature", text: want, reply: pairs{"Content-Length": strconv.Itoa(len(want)), "Vary": "Accept-Language"}}
	forged, garbled := refused, refused
	forged.forged, garbled.header = true, pairs{"Webhook-Signature": "v1,<script>"}
	open(t, config{}).run(forged, garbled)
}

func TestAcceptLanguage(t *testing.T) {
	g := open(t, config{})
	titles := map[string]string{"en": "Method Not Allowed", "sk": "Metóda nie je povolená", "ru": "Метод не разрешён"}
	for accepted, want := range map[string]string{
		"": "en", "*": "en", "de": "en", "cs, uk": "en", ";;q=": "en", strings.Repeat("de,", 500): "en",
		"sk": "sk", "RU": "ru", "sk-SK": "sk", "ru_RU": "ru", "de, ru;q=0.1": "ru",
		"sk, ru": "sk", "ru, sk": "ru", "en;q=0.5, sk;q=0.4, ru;q=0.9": "ru", "sk;q=0": "en", "sk;q=0, ru;q=0.001": "ru",
		"en-GB,en;q=0.9,sk;q=0.8": "en", " sk ; q=0.8 ,en;q=0.7": "sk",
		"sk, zz;q=0.5": "sk", "sk;Q=0.8, en;q=0.1": "sk",
	} {
		res := g.send(step{method: "PUT", header: pairs{"Accept-Language": accepted}})
		p, _ := res.problem()
		if got := res.Header().Get("Content-Language"); got != want || p.Title != titles[want] || p.Code != "method_not_allowed" {
			t.Errorf("%.40q: got %s %+v, want %s", accepted, got, p, want)
		}
	}
}

func TestOutcomeNamesTheResult(t *testing.T) {
	g := open(t, config{})
	for _, c := range []struct {
		step   step
		result message.Result
		status int
		id     string
	}{
		{step{id: "a", forged: true}, message.Refused, 401, ""},
		{step{id: "a", app: crashes}, message.Failed, 500, "a"},
		{step{id: "a", app: fails(nil)}, message.Failed, 502, "a"},
		{step{id: "a", app: answers(202, "", "")}, message.Delivered, 202, "a"},
		{step{id: "a"}, message.Duplicate, 200, "a"},
	} {
		if o := g.send(c.step).Outcome; o.Result != c.result || o.Status != c.status || o.ID != c.id || o.Endpoint != "orders" {
			t.Errorf("got %+v, want %s %d with the id %q", o, c.result, c.status, c.id)
		}
	}
}
