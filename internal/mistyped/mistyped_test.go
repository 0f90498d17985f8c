package mistyped

import (
	"errors"
	"math/rand/v2"
	"testing"
)

func TestVariablesInEverySpelling(t *testing.T) {
	for _, spelling := range []string{
		"$SECRET", "$secret", "$stripe_key", "$s3_key", "$webhookSecret", "$StripeKey", "$apiKey", "$password", "$AUTH0_SECRET",
		"${SECRET}", "${secret}", "${SECRET:-changeme}", "${var.hook}", "$(SECRET)", "$(cat /run/secret)", "$(< /run/secret)",
		"$env:SECRET", "$Env:secret", "${env:SECRET}", "%SECRET%", "%secret%", "!SECRET!", "!hook_key!", "$ENV{SECRET}",
		"$ENV{'SECRET'}", "$env.SECRET", "{{ .Secret }}", "{{.Values.hook}}", "{{ hook_key | quote }}", "${{ secrets.STRIPE }}",
		"`cat /run/secret`", "process.env.SECRET", `process.env["SECRET"]`, "env.SECRET", "env:SECRET", `os.environ["SECRET"]`,
		`ENV['SECRET']`, `getenv("SECRET")`, "secrets.STRIPE",
	} {
		for _, text := range []string{
			spelling, "whsec_" + spelling, "Bearer " + spelling, "user:" + spelling, "'" + spelling + "'", `"` + spelling + `"`,
			"“" + spelling + "”", spelling + "\n",
		} {
			if err := Written(text); !errors.Is(err, ErrVariable) {
				t.Errorf("%q: %v", text, err)
			}
		}
	}
	for _, text := range []string{
		"$1", "$x", "$GITHUBHOOK2", "$SHOPIFYHMAC2025", "$ghHook", "$whSec", "${x}", "$(cat", "${{", "{{", "cat /run/secret", "openssl rand -hex 32", "@SECRET@", "__SECRET__", "((secret))",
		"<%= hook %>", "#{hook}", "$USER:$PASS", "redis://:$PASSWORD@store:6379",
		"redis://:${pw_1}@store", "https://chat.example.com/hooks/$HOOK_ID",
	} {
		if err := Written(text); !errors.Is(err, ErrVariable) {
			t.Errorf("%q: %v", text, err)
		}
	}
}

func TestSecretsThatOnlyLookMistyped(t *testing.T) {
	for _, secret := range []string{
		"$2b$12$R9h/cIPz0gi.URNNX3kh2OPST9/PgBkqquzi.Ss7KIUgO2t0jWMUW", "$argon2id$v=19$m=65536,t=3,p=4$c2FsdA$aGFzaA",
		"$apr1$x7Gq2$Zt0", "$Xk9fP2mQz7LwB4nv", "$a8f3c9e1b2d4f607", "$A8F3C9E1B2D4F607", "$9kQ", "pa$$word", "co$t", "100%sure%", "wow!such!key",
		"it’s-a-secret", "a“b”c", "o'clock", "'leading", `trailing"`, "user:p%40ss%C3%A9", "a{b}c", "echo of a long pass phrase",
		"redis://:p%40%2F@store:6379", "https://env.example.com/hooks/T0", "https://secrets.internal/notify", "redis://env.local:6379",
	} {
		if err := errors.Join(Written(secret), Loaded(secret)); err != nil {
			t.Errorf("%q: %v", secret, err)
		}
	}
}

func TestRandomSecretsPass(t *testing.T) {
	const letters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"
	random := rand.New(rand.NewPCG(1, 2))
	for _, alphabet := range []string{letters, letters + "!@#$%^&*", letters + "!\"#$%&'()*+,-./:;<=>?@[\\]^_`{|}~"} {
		for range 3000 {
			secret := []byte("$")
			for range 19 + random.IntN(20) {
				secret = append(secret, alphabet[random.IntN(len(alphabet))])
			}
			if err := errors.Join(Written(string(secret)), Loaded(string(secret))); err != nil {
				t.Errorf("%q: %v", secret, err)
			}
		}
	}
}

func TestALoadedSecretIsRefusedOnlyIfItCannotBeMeant(t *testing.T) {
	for secret, refused := range map[string]bool{
		"${SECRET}\n": true, "$SECRET": true, `"${SECRET}"`: true, "whsec_${SECRET}": true, "{{ .Secret }}": true, "%SECRET%": true,
		"“abcdef”\r\n": true, "$password": false, "'abcdef'": false, "abcdef’": false, "cat food": false, "{env.SECRET}": false,
	} {
		if err := Loaded(secret); (err != nil) != refused {
			t.Errorf("%q: %v", secret, err)
		}
	}
}

func TestQuotedNames(t *testing.T) {
	for name, want := range map[string]error{
		"“invoice.paid”": errTypographic, "‘push’": errTypographic, "„push“": errTypographic, "«push»": errTypographic,
		"“Push": errTypographic, "Hook”": errTypographic, "\ufffdpush\ufffd": errTypographic, "\x93push\x94": errTypographic,
		"data[“id”]": errTypographic, "{json.‘id’}": errTypographic, "{“id”:{body}}": errTypographic,
		"'push'": errStraight, `"push"`: errStraight, "'Push": errStraight, "data.'id'.x": errStraight, "{header.'X-Id'}": errStraight,
		"data['a.b']": nil, `$["a"].b`: nil, "what’s_new": nil, "Push Hook": nil, `sig="`: nil, `{"id":"{json.id}"}`: nil,
	} {
		if err := QuotedName(name); !errors.Is(err, want) {
			t.Errorf("%q: got %v, want %v", name, err, want)
		}
	}
}
