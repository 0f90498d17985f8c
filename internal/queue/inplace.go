package queue

import (
	"errors"

	"github.com/caddyhookwall/caddy-hookwall/internal/codec"
	"github.com/caddyhookwall/caddy-hookwall/internal/message"
)

// unmarshalInPlace decodes a message whose Body is then a part of encoded, where Unmarshal would copy it.
func unmarshalInPlace(encoded []byte, m *message.Message) error {
	view := struct {
		*message.Message
		Body bytesInPlace `cbor:"9,keyasint"`
	}{Message: m}
	err := codec.Decoding.Unmarshal(encoded, &view)
	m.Body = view.Body
	return err
}

type bytesInPlace []byte

// UnmarshalCBOR takes a well-formed item. A byte string's first byte holds a short length, or says that 1, 2, 4 or 8 bytes of it follow.
func (b *bytesInPlace) UnmarshalCBOR(item []byte) error {
	const shortest, oneByteLength, eightByteLength = 0x40, 0x58, 0x5b
	first, header := item[0], 1
	if first < shortest || first > eightByteLength {
		return errors.New("the body is no byte string")
	} else if first >= oneByteLength {
		header += 1 << (first - oneByteLength)
	}
	*b = item[header:len(item):len(item)]
	return nil
}
