package queue

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/caddyhookwall/caddy-hookwall/internal/codec"
	"github.com/caddyhookwall/caddy-hookwall/internal/message"
	"github.com/caddyhookwall/caddy-hookwall/internal/store"
)

// errDamaged marks a stored message that can never be sent.
var errDamaged = errors.New("damaged")

// encode returns a message as it is stored. It makes one copy of the body, where Marshal would make two.
func encode(m *message.Message) ([]byte, error) {
	const usualHeaders = 2 << 10
	encoded := bytes.NewBuffer(make([]byte, 0, len(m.Body)+len(m.Body)/16+usualHeaders))
	if err := codec.Encoding.MarshalToBuffer(m, encoded); err != nil {
		return nil, fmt.Errorf("encoding the request: %w", err)
	}
	return encoded.Bytes(), nil
}

// decode returns a job's message, with the facts that the job holds. Its error is errDamaged.
func decode(job *store.Job, encoded []byte) (*message.Message, error) {
	m := new(message.Message)
	err := unmarshalInPlace(encoded, m)
	if int64(len(encoded)) < job.Size {
		err = fmt.Errorf("it has %d of its %d bytes", len(encoded), job.Size)
	}
	if err != nil {
		return nil, fmt.Errorf("the stored request of delivery %s is %w: %w", job.ID.Message, errDamaged, err)
	}
	m.Endpoint, m.SenderID, m.Event, m.Delivery = job.Endpoint, job.SenderID, job.Event, job.ID.Message.String()
	return m, nil
}
