package hookwall_test

import "testing"

// Each of these would otherwise load, and then let forgeries in or drop real deliveries without a sign.
func TestMistakesThatNoDeliveryWouldReveal(t *testing.T) {
	isolate(t)
	for phrase, lines := range map[string][]string{
		"query":            {"/?wc-api=wc_stripe stripe {env.SECRET}", "/hooks?token=" + secret + " stripe {env.SECRET}"},
		"write *":          {"/h/:tenant stripe {env.SECRET}", "/h/[tenant]/in stripe {env.SECRET}", "/h/<int:id> stripe {env.SECRET}"},
		"neither a list":   {"/a,/b stripe {env.SECRET}", `"/a /b" stripe {env.SECRET}`, "/(a|b) stripe {env.SECRET}", "/h/.* stripe {env.SECRET}"},
		"is a placeholder": {"/h stripe $AUTH0_SECRET", "/h stripe <secret>", "/h stripe whsec_...", "/h stripe {env.SECRET} $(SECRET)"},
		"anyone can guess": {
			"/h stripe github {env.SECRET}", "/h bearer Bearer {env.SECRET}", "/h github {env.SECRET} app:3000",
			"/h github {env.SECRET} http://localhost:3000", "/h jwt {env.SECRET} audience shop", "/h github sha256 " + secret,
			"/h stripe {env.SECRET} || {env.OTHER_SECRET}", "/h stripe {env.SECRET} /other", "/h stripe github {\nsecret {env.SECRET}\n}",
		},
		"short word": {"/h stripe {env.SECRET} live"},
		"events: item": {
			"/h stripe {env.SECRET} {\nevents {env.EVENTS}\n}", "/h stripe {env.SECRET} {\nevents [a, b]\n}",
			"/h stripe {env.SECRET} {\nevents \"invoice.* charge.*\"\n}", "/h stripe {env.SECRET} {\nevents push|ping\n}",
		},
		"invisible character": {
			"/h\u200b stripe {env.SECRET}", "/\ufeffh stripe {env.SECRET}", "/web\u00adhook stripe {env.SECRET}",
			"/h stripe {env.SECRET} {\nevents invoice.paid\u200e\n}", "/h stripe {env.SECRET} {\ncontent_types application/json\u2060\n}",
		},
		"leave events out":    {"/h stripe {env.SECRET} {\nevents All\n}"},
		"content_types: item": {"/h stripe {env.SECRET} {\ncontent_types \"application/json text/plain\"\n}"},
	} {
		for _, line := range lines {
			t.Run(phrase, func(t *testing.T) {
				t.Log(line)
				_, message := load(t, ":8080 {\nhookwall "+line+"\n}\n")
				wantWords(t, message, phrase)
			})
		}
	}
}

func TestLinesThatOnlyLookLikeMistakes(t *testing.T) {
	isolate(t)
	for _, line := range []string{
		"/v?/bot1:abc/v[12]/%3Aid stripe {env.SECRET}", "/h basic_auth user:1234", "/h github old new",
		"/h github /Zm9v+YmFyYmF6 {env.UNSET}", "/h github {\nsecret github\nsecret " + secret + "\n}",
		"/h gitlab {env.SECRET} {\nevents \"Push Hook\" orders/* jira:issue_created\n}",
	} {
		if kind, message := load(t, ":8080 {\nhookwall "+line+"\n}\n"); kind != "json" {
			t.Errorf("%s: %s: %s", line, kind, message)
		}
	}
}
