package queue

import (
	"bytes"
	"reflect"
	"testing"

	"github.com/caddyhookwall/caddy-hookwall/internal/message"
)

func TestABodyIsDecodedWithoutACopy(t *testing.T) {
	for _, size := range []int{1, 23, 24, 255, 256, 65535, 65536} {
		sent, got := &message.Message{Method: "POST", Body: bytes.Repeat([]byte("x"), size), Facts: message.Facts{Slot: "next"}}, new(message.Message)
		encoded, err := Encode(sent)
		if err != nil {
			t.Fatal(err)
		}
		if err := unmarshalInPlace(encoded, got); err != nil || !reflect.DeepEqual(got, sent) {
			t.Fatalf("a body of %d bytes came back with %d: %v", size, len(got.Body), err)
		}
		if clear(encoded); got.Body[0] != 0 {
			t.Errorf("a body of %d bytes was copied", size)
		}
	}
	if unmarshalInPlace([]byte("\xa1\x09\x01"), new(message.Message)) == nil {
		t.Error("a number passed for a body")
	}
}
