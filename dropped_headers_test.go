package hookwall_test

import (
	"strings"
	"testing"
)

func TestAHeaderThatWouldNeverArrive(t *testing.T) {
	isolate(t)
	const token = "hookwall /h header_token {env.SECRET} {\nheader "
	for _, c := range []struct{ expected, directive, want string }{
		{"", token + "api_key\n}", "expected_underscore_headers Api_key"},
		{"", token + "api.key\n}", "expected_dot_headers Api.key"},
		{"", token + "Hookwall-Token\n}", "use another name"},
		{"expected_underscore_headers API_KEY", token + "api_key\n}", ""},
		{"expected_underscore_headers api_*", token + "api_key\n}", ""},
		{"expected_underscore_headers api_*", token + "api_v1.key\n}", "would never arrive"},
		{"expected_dot_headers api_v1.key", token + "api_v1.key\n}", ""},
		{"expected_underscore_headers Stripe_Signature", "hookwall /h stripe {env.SECRET}", "lists another spelling"},
		{"", "hookwall /h stripe {env.SECRET} {\nid_from header event_id\n}", "id_from: the header"},
		{"", "hookwall /h custom {env.SECRET} {\nsignature header X-Sig\nevent header event_type\n}", "Event_type would never arrive"},
		{"", "hookwall /h stripe {env.SECRET} {\nresign header_token {env.OTHER_SECRET} {\nheader api_key\n}\n}", ""},
		{"", "hookwall /h stripe {env.SECRET} {\nqueue\nresign header_token {env.OTHER_SECRET} {\nheader api_key\n}\n}", "resign: the header"},
		{"", "hookwall_managed /w {\nhandler h {\nrespond ok\n}\nscheme s {\nsignature header x_sig\n}\n}", "X_sig would never arrive"},
	} {
		kind, message := load(t, "{\nservers {\n"+c.expected+"\n}\n}\n"+site(c.directive))
		if c.want == "" && kind != "json" || c.want != "" && (kind != "load error" || !strings.Contains(message, c.want)) {
			t.Errorf("%+v: got %s: %.400s", c, kind, message)
		}
	}
}
