package schemes

import (
	"net/http"
	"testing"
)

func TestEveryPresetReadsWhatARequestClaims(t *testing.T) {
	for _, v := range senderVectors(t) {
		if v.isUnsignedHandshake() {
			continue
		}
		ring := v.keyring(t)
		if claim, known := ring.Claim(v.request()); !known || claim != (Claim{ID: v.ID, Event: v.Event, WellFormed: true}) {
			t.Errorf("%s: the claim is %+v, want the id %q and the event %q", v.Scheme, claim, v.ID, v.Event)
		}
		stray := &Request{Method: "POST", URL: "https://example.com/", Header: http.Header{}, Body: []byte(`{"a":1}`)}
		if claim, _ := ring.Claim(stray); claim.WellFormed {
			t.Errorf("%s: a request without a signature is well-formed", v.Scheme)
		}
		for name := range v.Headers {
			stray.Header.Set(name, "sha256=abcd")
		}
		verdict, _ := ring.Verify(v.request())
		if claim, _ := ring.Claim(stray); claim.WellFormed && verdict.SecretHeader == "" && v.Scheme != "gitlab" {
			t.Errorf("%s: a scrap of a signature is well-formed", v.Scheme)
		}
	}
}
