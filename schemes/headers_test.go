package schemes

import (
	"path"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/caddyhookwall/caddy-hookwall/internal/sender"
)

func TestHeadersListsEachHeaderThatAVectorNeeds(t *testing.T) {
	for _, v := range senderVectors(t) {
		ring, listed := v.keyring(t), HabitsOf(&configuredPreset{presets[v.Scheme], v.Settings}).Headers
		outcome := func(r *Request) (Verdict, bool) {
			verdict, err := ring.Verify(r)
			return verdict, err == nil
		}
		want, wantValid := outcome(v.request())
		for name := range v.request().Header {
			without := v.request()
			without.Header.Del(name)
			got, valid := outcome(without)
			isListed := slices.ContainsFunc(listed, func(pattern string) bool {
				matches, _ := path.Match(pattern, name)
				return matches
			})
			if name != "Content-Type" && !isListed && (valid != wantValid || !reflect.DeepEqual(got, want)) {
				t.Errorf("%s reads %s, and lists only %q", v.Scheme, name, listed)
			}
		}
	}
}

func TestNoPresetReadsAHeaderThatCaddyDrops(t *testing.T) {
	for _, name := range Names() {
		if headers := habitsOfPreset(t, name).Headers; strings.ContainsAny(strings.Join(headers, " "), "_.") {
			t.Errorf("%s reads %q", name, headers)
		}
	}
}

func TestHeadersFollowTheSettings(t *testing.T) {
	for _, c := range []struct {
		scheme   string
		settings sender.Settings
		want     string
	}{
		{"header_token", sender.Settings{"header": {"api_key"}}, "Api_key"},
		{"jwt", nil, "Authorization"},
		{"jwt", sender.Settings{"header": {"x.token:"}}, "X.token"},
		{"grafana", sender.Settings{"signature_header": {"x_sig"}, "timestamp_header": {"x_time"}}, "X_sig X_time"},
		{"rfc9421", sender.Settings{"components": {`@method, "tenant_id";sf`}}, "Content-Digest Signature Signature-Input Tenant_id"},
	} {
		if got := HabitsOf(&configuredPreset{presets[c.scheme], c.settings}).Headers; strings.Join(got, " ") != c.want {
			t.Errorf("%s with %v reads %q, want %s", c.scheme, c.settings, got, c.want)
		}
	}
}

func TestACustomSchemeListsEveryHeaderThatItReads(t *testing.T) {
	scheme, err := Declaration{
		Signatures: []Signature{{
			From: list{"{header.a_sig}", "{header.b-*}"}, Timestamp: list{"{header.c.time}"},
			Signed: "{timestamp}{http.request.header.d_tenant}{body}",
		}},
		ID: list{"{json.id}", "{header.e_id}"}, Event: list{"{header.f_kind}.{header.g}"},
	}.Scheme()
	if err != nil {
		t.Fatal(err)
	}
	if got, want := HabitsOf(scheme).Headers, strings.Fields("A_sig B-* C.time D_tenant E_id F_kind G"); !slices.Equal(got, want) {
		t.Errorf("it reads %q, want %q", got, want)
	}
}
