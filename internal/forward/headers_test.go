package forward

import (
	"bufio"
	"io"
	"net/http"
	"reflect"
	"strings"
	"testing"

	"github.com/caddyhookwall/caddy-hookwall/internal/message"
)

func TestTrailersAreStrippedOnceTheyArrive(t *testing.T) {
	r, err := http.ReadRequest(bufio.NewReader(strings.NewReader("POST / HTTP/1.1\r\nHost: a\r\n" +
		"Trailer: Hookwall-Id, Other\r\nTransfer-Encoding: chunked\r\n\r\n" +
		"2\r\n{}\r\n0\r\nHookwall-Id: declared\r\nHookwall_Slot: undeclared\r\nOther: kept\r\n\r\n")))
	if err != nil {
		t.Fatal(err)
	}
	StripHeaders(r)
	body, err := io.ReadAll(r.Body)
	if err != nil || string(body) != "{}" || len(r.Trailer) != 1 || r.Trailer.Get("Other") != "kept" {
		t.Errorf("got the body %q, the trailers %v and the error %v", body, r.Trailer, err)
	}
}

func TestOnlyKnownFactsBecomeHeaders(t *testing.T) {
	got := http.Header{"Hookwall-Id": {"earlier"}}
	SetHeaders(got, &message.Facts{Endpoint: "orders", ID: "a", SenderID: "has no header", Attempt: "2"})
	if want := (http.Header{"Hookwall-Endpoint": {"orders"}, "Hookwall-Id": {"a"}, "Hookwall-Attempt": {"2"}}); !reflect.DeepEqual(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestEverySpellingOfOurHeaders(t *testing.T) {
	for name, want := range map[string]bool{
		"Hookwall-Id": true, "HOOKWALL_ID": true, "hookwall.id": true, "Hookwall": false, "Hookwallet": false, "Hookwall2": false, "X-Hookwall-Id": false,
	} {
		if IsOurs(name) != want {
			t.Errorf("IsOurs(%q) is not %t", name, want)
		}
	}
}
