package hookwall_test

import (
	"strings"
	"testing"
)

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
		"/h github it’s-a-“real”-secret", "/h github 'leading-quote-0123", "/h github $2b$12$R9h/cIPz0gi.URNNX3kh2O", "/h github $Xk9fP2mQz7LwB4nv",
		"/h github {env.SECRET} {\nid_from json data['a.b']\nredact what’s_new\n}",
		"/h custom {env.SECRET} {\nsignature header X-Sig\nprefix sig='\n}",
	} {
		if kind, message := load(t, ":8080 {\nhookwall "+line+"\n}\n"); kind != "json" {
			t.Errorf("%s: %s: %s", line, kind, message)
		}
	}
}

// Each line has «», which stand for a pair of quotes that the Caddyfile leaves in the value.
func TestQuotesThatWouldBePartOfAValue(t *testing.T) {
	isolate(t)
	site := func(line string) string { return ":8080 {\n" + line + "\n}\n" }
	block := func(scheme, lines string) string {
		return site("hookwall /h " + scheme + " {env.SECRET} {\n" + lines + "\n}")
	}
	custom := func(line string) string { return block("custom", "signature header X-Sig\n"+line) }
	global := func(lines string) string { return "{\nhookwall {\n" + lines + "\n}\n}\n" + site("respond 200") }
	for _, caddyfile := range []string{
		site("hookwall /h stripe «" + secret + "»"), site("hookwall /h stripe «{env.SECRET}»"), site("hookwall /h stripe «two " + secret + "»"),
		site("hookwall «/h» stripe {env.SECRET}"), site("hookwall /h «stripe» {env.SECRET}"),
		site("hookwall_api «" + secret + secret + "»"), site("@m path «/h»\nhookwall @m stripe {env.SECRET}"),
		site("@m host «a.example»\nhookwall_api @m " + secret + secret),
		site("hookwall_managed /w {\nevents «a»\nhandler h {\nrespond 200\n}\n}"),
		block("stripe", "events «invoice.paid»"), block("stripe", "events «a.b», «c.d»"), block("gitlab", "events «Push Hook»"),
		block("stripe", "methods «POST»"), block("stripe", "content_types «application/json»"), block("stripe", "max_body «5 MiB»"),
		block("stripe", "id_from header «X-Id»"), block("stripe", "id_from json data.«id»"), block("stripe", "id_from form «id»"),
		block("stripe", "redact «email»"), block("stripe", "redact a,«b»,c"), block("stripe", "sanitize redact data.«email».x"),
		block("stripe", "secret «"+secret+"»"), block("stripe", "secret x"+secret+" {\nkey_id «k»\n}"),
		block("stripe", "resign github «"+secret+"»"), block("header_token", "header «X-Token»"), block("meta", "verify_token «"+secret+"»"),
		block("custom", "signature header «X-Sig»"), custom("prefix «sha256=»"), custom("separator «,»"), custom("signed «{body}»"),
		custom("id json «id»"), custom("event {json.«type»}"),
		global("encryption_key «{env.SECRET}»"), global("notify «https://chat.example/" + secret + "»"), global("store embedded «/var/hookwall»"),
		global("store valkey redis://localhost {\nprefix «shop»\n}"),
	} {
		for _, quotes := range [][2]string{{"“", "”"}, {"‘", "’"}, {"„", "“"}, {"«", "»"}, {"'", "'"}, {"\x93", "\x94"}} {
			written := strings.NewReplacer("«", quotes[0], "»", quotes[1]).Replace(caddyfile)
			kind, message := load(t, written)
			if !strings.HasSuffix(kind, "error") || !strings.Contains(message, "quotes") {
				t.Errorf("%s%s: %s", written, kind, message)
			}
			wantWords(t, message)
		}
	}
}

// Each setting is valid JSON for a handler, once Q stands for a quote.
func TestQuotesInJSON(t *testing.T) {
	isolate(t)
	const stripe, keys = `"scheme":{"name":"stripe"},`, `"secrets":[{"value":"{env.SECRET}"}],`
	custom := func(signature, rest string) string {
		return keys + `"scheme":{"name":"custom","signatures":[{` + signature + `}]` + rest + `}`
	}
	const from = `"from":["{header.X-Sig}"]`
	for _, settings := range []string{
		stripe + `"secrets":[{"value":"Q` + secret + `Q"}]`, stripe + `"secrets":[{"value":"{env.SECRET}","key_id":"QkQ"}]`,
		stripe + keys + `"events":["Qinvoice.paidQ"]`, stripe + keys + `"methods":["QPOSTQ"]`, stripe + keys + `"content_types":["Qtext/xmlQ"]`,
		stripe + keys + `"id_from":{"header":"QX-IdQ"}`, stripe + keys + `"id_from":{"json":["a","QbQ"]}`,
		stripe + keys + `"sanitizers":[{"name":"redact","paths":["QemailQ"]}]`,
		stripe + keys + `"resign":{"scheme":{"name":"github"},"secret":"Q{env.SECRET}Q"}`,
		keys + `"scheme":{"name":"header_token","header":"QX-TokenQ"}`,
		custom(`"from":["{header.QX-SigQ}"]`, ""), custom(from+`,"prefix":"Qv1=Q"`, ""), custom(from+`,"signed":"Q{body}Q"`, ""),
		custom(from, `,"id":["{json.QidQ}"]`),
	} {
		for _, quote := range []string{"”", "'", `\"`} {
			_, err := validate(t, []byte(`{"apps":{"http":{"servers":{"s":{"listen":[":8080"],"routes":[{"handle":[{"handler":"hookwall","name":"h",`+
				strings.ReplaceAll(settings, "Q", quote)+`}]}]}}}}}`))
			if err == nil {
				t.Fatalf("%s loads with %s", settings, quote)
			}
			wantWords(t, err.Error(), "quotes")
		}
	}
}

func TestVariablesOfOtherToolsAsSecrets(t *testing.T) {
	isolate(t)
	for _, variable := range []string{
		"$secret", "${secret}", "whsec_$SECRET", "'$SECRET'", "$env:SECRET", "%secret%", "!SECRET!", "$ENV{SECRET}", "$env.SECRET",
		`"{{ .Secret }}"`, `"${{ secrets.HOOK }}"`, "`cat /run/secret`", `"$(cat /run/secret)"`, "process.env.SECRET", "env.secret",
	} {
		for _, caddyfile := range []string{
			":8080 {\nhookwall /h github " + variable + "\n}", ":8080 {\nhookwall /h github {env.SECRET} " + variable + "\n}",
			":8080 {\nhookwall /h github {env.SECRET} {\nresign github " + variable + "\n}\n}", ":8080 {\nhookwall_api " + variable + "\n}",
			":8080 {\nhookwall /h meta {env.SECRET} {\nverify_token " + variable + "\n}\n}",
			"{\nhookwall {\nencryption_key " + variable + "\n}\n}", "{\nhookwall {\nnotify https://chat.example " + variable + "\n}\n}",
		} {
			kind, message := load(t, caddyfile)
			if !strings.HasSuffix(kind, "error") || !strings.Contains(message, "is a placeholder") && !strings.Contains(message, "has quotes") {
				t.Errorf("%s\n%s: %s", caddyfile, kind, message)
			}
		}
	}
	// Without quotes, each of their words would be a secret.
	for _, words := range []string{"$(cat /run/secret)", "{{ .Secret }}", "${{ secrets.HOOK }}", "$(< /run/secret)"} {
		if kind, message := load(t, ":8080 {\nhookwall /h github "+words+"\n}"); !strings.HasSuffix(kind, "error") {
			t.Errorf("%s: %s: %s", words, kind, message)
		}
	}
}

func TestWhatAVariableHolds(t *testing.T) {
	isolate(t)
	for value, want := range map[string][2]string{
		"${OTHER}":         {"load error", "nothing has expanded"},
		"“" + secret + "”": {"load error", "typographic quotes"},
		"'" + secret + "'": {"warning", "has quotes around it"},
		"$password":        {"json", ""},
	} {
		t.Setenv("GIVEN", value)
		kind, message := load(t, ":8080 {\nhookwall /h github {env.GIVEN}\n}")
		if wantWords(t, message, want[1]); kind != want[0] {
			t.Errorf("%s: %s: %s", value, kind, message)
		}
	}
}
