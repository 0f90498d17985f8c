package schemes

import (
	"bytes"
	"errors"
	"net/url"
	"strings"
	"testing"
)

var adyenExampleForm = wire("POST https://a.example/in\nContent-Type: " + formType + "\n\n" +
	"live=false&pspReference=7914073381342284&merchantAccountCode=TestMerchant&merchantReference=TestPayment-1407325143704" +
	"&value=1130&currency=EUR&eventCode=AUTHORISATION&success=true&additionalData.fraudCheck-6-Usage=10" +
	"&additionalData.hmacSignature=" + url.QueryEscape(adyenExampleSignature))

func TestAdyenForms(t *testing.T) {
	ring, valid := wireKeyring(t, "adyen", Key{Secret: adyenExampleKey}, nil), adyenExampleForm
	checkWires(t, ring, []wireCase{
		{"valid", valid, "id, event"},
		{"an empty field", valid + "&originalReference=", "id, event"},
		{"another amount", valid.with("1130", "1131"), ""},
		{"no signature", valid.with("hmacSignature", "other"), "missing_signature"},
		{"a second amount", valid + "&value=1", ""},
		{"an amount in another case", valid + "&Value=1", ""},
		{"an amount as a list", valid + "&value%5B%5D=1", ""},
		{"an amount after a space", valid + "&+value=1", ""},
		{"an amount after a semicolon", valid + "&reason=a;value=1", ""},
		{"an amount as JSON has it", valid + "&amount.value=1", ""},
		{"an absent field in another case", valid + "&OriginalReference=1", ""},
		{"items in brackets", valid + "&notificationItems[0][NotificationRequestItem][success]=true", ""},
		{"a platform event's type", valid + "&type=balancePlatform.transfer.created", ""},
		{"JSON in front", valid.with("live=false", `{"notificationItems":[]}&live=false`), ""},
		{"fields past a framework's limit", valid.with("live=false", strings.Repeat("a=&", maxAdyenFormFields)), ""},
		{"a signed field in the query", valid.with("/in", "/in?success=false"), ""},
		{"a query of the user's own", valid.with("/in", "/in?shop=eu"), "id, event"},
		{"UTF-8", valid.with(formType, formType+"; charset=UTF-8"), "id, event"},
		{"EBCDIC", valid.with(formType, formType+"; charset=ibm037"), ""},
		{"labelled as JSON", valid.with(formType, jsonType), "missing_signature"},
	})
	form, json := wireVerdict(t, ring, valid), wireVerdict(t, ring, adyenExample)
	if form.ID != json.ID || !bytes.Equal(form.Content, json.Content) {
		t.Errorf("one item is %+v as a form and %+v as JSON, so a copy could change its format", form, json)
	}
}

func TestAdyenSignsAForm(t *testing.T) {
	ring := wireKeyring(t, "adyen", Key{Secret: adyenExampleKey}, nil)
	r := adyenExampleForm.with("1130", "5").request()
	r.KeepBody = true
	if err := ring.Sign(r, "", ""); !errors.Is(err, errSignsInBody) {
		t.Fatalf("signing a body that must be kept gave %v", err)
	}
	r.KeepBody = false
	if err := ring.Sign(r, "", ""); err != nil {
		t.Fatal(err)
	}
	if _, err := ring.Verify(r); err != nil {
		t.Error(err)
	}
}
