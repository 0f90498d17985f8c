package e2e

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/hmac"
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha256"
	"crypto/x509"
	"encoding/base64"
	"encoding/hex"
	"encoding/pem"
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"
)

const customPage = "../docs/custom.md"

func sha256MAC(key, text string) []byte {
	mac := hmac.New(sha256.New, []byte(key))
	mac.Write([]byte(text))
	return mac.Sum(nil)
}

func TestCustomBodyHMACInThreeLines(t *testing.T) {
	t.Parallel()
	app := startBackend(t)
	s := startDocumented(t, customPage, "custom", app)
	dated := strings.Replace(awkwardBody, "{", `{"at":"`+time.Now().Format(time.RFC3339)+`",`, 1)
	d := jsonDelivery("/hooks/acme", dated)
	genuine := d.with("X-Signature", hex.EncodeToString(sha256MAC(secret, dated)))

	s.send(d).want(t, "401 missing_signature")
	s.send(d.with("X-Signature", hex.EncodeToString(sha256MAC(otherSecret, dated)))).want(t, forged)
	s.send(genuine).want(t, delivered)
	s.send(genuine).want(t, duplicate)
	s.send(genuine.with("Idempotency-Key", "swapped")).want(t, duplicate)
	keyed := jsonDelivery("/hooks/acme", "{}").with("X-Signature", hex.EncodeToString(sha256MAC(secret, "{}")))
	s.send(keyed.with("Idempotency-Key", "1")).want(t, delivered)
	s.send(keyed).want(t, duplicate)
	app.wantCount(t, 2)
	app.last(t).wantHeaders(t, map[string]string{"Hookwall-Scheme": "custom", "Hookwall-Signed": "body"})
}

func TestCustomListWithATimestamp(t *testing.T) {
	t.Parallel()
	app := startBackend(t)
	s := startDocumented(t, customPage, "separator", app)
	signedAt := func(at time.Time) delivery {
		mac := sha256MAC(secret, fmt.Sprint(at.Unix(), ".", awkwardBody))
		return jsonDelivery("/hooks/acme", awkwardBody).with("Acme-Signature", fmt.Sprintf("t=%d,v1=00,v1=%x", at.Unix(), mac))
	}
	s.send(signedAt(time.Now().Add(-time.Hour))).want(t, "401 stale_timestamp")
	s.send(signedAt(time.Now())).want(t, delivered)
	app.last(t).wantHeaders(t, map[string]string{
		"Hookwall-Id": "evt_1", "Hookwall-Event": "invoice.paid", "Hookwall-Signed": "body, id, event, timestamp",
	})
}

// The template holds Caddy's shorthands, which the adapter rewrites, and an escaped line break.
func TestCustomPublicKeys(t *testing.T) {
	t.Parallel()
	_, edKey, err := ed25519.GenerateKey(rand.Reader)
	must(t, err)
	ecKey, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	must(t, err)
	rsaKey, err := rsa.GenerateKey(rand.Reader, 2048)
	must(t, err)
	algorithms := map[string]struct {
		key     crypto.Signer
		options crypto.SignerOpts
	}{
		"ed25519": {edKey, crypto.Hash(0)}, "ecdsa-sha256": {ecKey, crypto.SHA256},
		"rsa-sha256": {rsaKey, crypto.SHA256}, "rsa-pss-sha256": {rsaKey, &rsa.PSSOptions{Hash: crypto.SHA256}},
	}
	app, s := startBackend(t), newCaddy(t, config{})
	site := app.proxy
	for name, a := range algorithms {
		der, err := x509.MarshalPKIXPublicKey(a.key.Public())
		must(t, err)
		site += fmt.Sprintf(`
			hookwall /%s custom {
				public_key {file.%s}
				algorithm %[1]s
				signature header X-Signature
				encoding base64
				timestamp header X-Time
				timestamp_format milliseconds
				id header X-Id
				signed "{method} {host} {uri} {header.X-Id}\n{timestamp}\n{body}"
			}`, name, s.writeFile(name, string(pem.EncodeToMemory(&pem.Block{Type: "PUBLIC KEY", Bytes: der}))))
	}
	s.configure(config{site: site})
	s.start()
	for name, a := range algorithms {
		t.Run(name, func(t *testing.T) {
			target, now := "/"+name+"?a=b%2Fc", time.Now().UnixMilli()
			input := fmt.Appendf(nil, "POST 127.0.0.1 %s 7\n%d\n%s", target, now, awkwardBody)
			if sum := sha256.Sum256(input); a.options.HashFunc() != 0 {
				input = sum[:]
			}
			signature, err := a.key.Sign(rand.Reader, input, a.options)
			must(t, err)
			d := jsonDelivery(target, awkwardBody).with("X-Id", "7").with("X-Time", strconv.FormatInt(now, 10)).
				with("X-Signature", base64.StdEncoding.EncodeToString(signature))
			otherBody, otherTarget := d, d
			otherBody.body, otherTarget.target = "{}", target+"d"
			for _, altered := range []delivery{otherBody, otherTarget, d.with("X-Id", "8"), d.with("X-Time", strconv.FormatInt(now+1, 10))} {
				s.send(altered).want(t, forged)
			}
			s.send(d).want(t, delivered)
			app.last(t).wantHeaders(t, map[string]string{"Hookwall-Id": "7", "Hookwall-Signed": "body, id, timestamp, url"})
		})
	}
}
