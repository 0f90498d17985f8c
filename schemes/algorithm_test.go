package schemes

import (
	"crypto/hmac"
	"crypto/sha256"
	"testing"
)

func TestMACOutlastsTheKeysNextUse(t *testing.T) {
	secret, texts := []byte("a shared secret"), []string{"first", "second", "third"}
	key := algorithms["hmac-sha256"].withSecret(secret)
	var macs [][]byte
	for _, text := range texts {
		mac, err := key.sign(message{[]byte(text)})
		if err != nil {
			t.Fatal(err)
		}
		macs = append(macs, mac)
	}
	for i, text := range texts {
		want := hmac.New(sha256.New, secret)
		want.Write([]byte(text))
		if !hmac.Equal(macs[i], want.Sum(nil)) {
			t.Errorf("the MAC of %q is %x, want %x", text, macs[i], want.Sum(nil))
		}
	}
}
