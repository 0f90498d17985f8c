package embedded

import (
	"encoding/hex"
	"errors"
	"net/http"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/caddyhookwall/caddy-hookwall/dedupe"
	"github.com/caddyhookwall/caddy-hookwall/internal/message"
)

// A change here makes stores forget. It needs a new formatVersion and a migration.
func TestFormatIsPinned(t *testing.T) {
	f := newFixture(t)
	marked := func(fill byte, seconds int) dedupe.Mark {
		return dedupe.Mark{Key: dedupe.Key(slices.Repeat([]byte{fill}, 16)), TTL: time.Duration(seconds) * time.Second}
	}
	d := dedupe.Delivery{
		ID: marked(0x11, 1), Guard: marked(0x22, 2), Nonce: marked(0x33, 3), Token: marked(0x44, 4),
		Body: [32]byte{0: 0xb0, 15: 0xbf, 16: 0xff}, PerBody: true,
	}
	reply := message.Reply{Status: 201, Header: http.Header{"Content-Type": {"a/b"}, "Content-Encoding": {"br"}, "Etag": {"x"}}, Body: []byte("ok")}
	must(t, f.expect(d, dedupe.New).Keep(t.Context(), &reply))
	must(t, f.expect(dedupe.Delivery{
		ID: marked(0x55, 5), Body: d.Body, Note: dedupe.Note{Mark: marked(0x66, 6), For: marked(0x77, 0).Key},
		Facts: dedupe.Facts{Variant: "v", Path: "pp", Arrived: epoch.Unix(), Name: "nnn", Endpoint: "e"},
	}, dedupe.New).Keep(t.Context(), &reply))
	must(t, f.Flush())

	got := f.dump(receiptsTable)
	const body = "b00000000000000000000000000000bf"
	key := func(digit string) string { return strings.Repeat(digit, 32) }
	want := []string{
		"receipts 0000000000000001 18" + body + key("4") + "6b49d204",
		"receipts 0000000000000002 37" + body + key("1") + "6b49d201" + key("2") + "6b49d202" +
			key("3") + "6b49d203" + "00c9" + "612f6200" + "627200" + "6f6b",
		"receipts 0000000000000003 80" + key("7") + key("6") + "6b49d206",
		"receipts 0000000000000004 61" + body + key("5") + "6b49d205" +
			"6b49d200" + "0176" + "027070" + "036e6e6e" + "0165" + "00c9" + "612f6200" + "627200" + "6f6b",
	}
	if !slices.Equal(got, want) {
		t.Errorf("the file holds\n%s\nwant\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}

func TestTrailerAndIdentityArePinned(t *testing.T) {
	expectEqual(t, "a record", hex.EncodeToString(salt(0x01020304).wrap(jobsTable, 0x0a0b0c0d0e, []byte("key"), []byte{0xff})), "ff030a0b0c0d0eac9d74f8")
	expectEqual(t, "an identity", hex.EncodeToString(identity{0x01020304, 7}.encode()), "010203040100000000078b5415d1")
}

func TestRepeatsOfOneBodyLeaveOneNote(t *testing.T) {
	f := newFixture(t)
	for range 20 {
		f.keep(dedupe.Delivery{Note: dedupe.Note{Mark: delivery(1, time.Hour).ID}})
		f.Advance(time.Minute)
	}
	must(t, f.Flush())
	if records := f.dump(receiptsTable); len(records) != 1 {
		t.Errorf("the file holds %q", records)
	}
}

func FuzzReceipt(f *testing.F) {
	for _, flags := range []string{"00", "01", "03", "21", "3f", "41", "61", "80", "ff"} {
		for _, length := range []int{0, 16, 36, 40, 56, 104} {
			raw, err := hex.DecodeString(flags + strings.Repeat("01020000", length/4))
			must(f, err)
			f.Add(raw)
		}
	}
	f.Fuzz(func(t *testing.T, raw []byte) {
		var whole, scanned, again receipt
		raw = slices.Clone(raw)
		err := whole.decode(raw, true)
		if scanErr := scanned.decode(raw, false); !errors.Is(scanErr, err) {
			t.Fatalf("a read gives %v, but a scan %v", err, scanErr)
		}
		if err != nil {
			return
		}
		must(t, again.decode(whole.encode(), true))
		clear(raw) // which a receipt must not refer to
		for i, mark := range whole.marks {
			if mark.expires == 0 {
				whole.marks[i], scanned.marks[i] = storedMark{}, storedMark{}
			}
		}
		scanned.reply, scanned.facts = whole.reply, whole.facts
		if !reflect.DeepEqual(whole, again) || scanned != whole {
			t.Errorf("read %+v, scanned %+v, and after encoding %+v", whole, scanned, again)
		}
	})
}
