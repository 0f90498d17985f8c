package valkey

import (
	"context"
	"net/http"

	"github.com/caddyhookwall/caddy-hookwall/internal/codec"
	"github.com/caddyhookwall/caddy-hookwall/internal/message"
)

// storedReply is the storage format of a kept reply.
type storedReply struct {
	Status          int    `cbor:"1,keyasint"`
	ContentType     string `cbor:"2,keyasint,omitempty"`
	ContentEncoding string `cbor:"3,keyasint,omitempty"`
	Body            []byte `cbor:"4,keyasint,omitempty"`
}

func encodeReply(kept *message.Reply) string {
	if kept == nil {
		return ""
	}
	stored := storedReply{kept.Status, kept.Header.Get("Content-Type"), kept.Header.Get("Content-Encoding"), kept.Body}
	raw, _ := codec.Encoding.Marshal(stored) // these types always encode
	return string(raw)
}

func decodeReply(raw string) (*message.Reply, error) {
	if raw == "" {
		return nil, nil
	}
	var stored storedReply
	if codec.Decoding.Unmarshal([]byte(raw), &stored) != nil {
		return nil, damaged("reply of", "a receipt")
	}
	kept := &message.Reply{Status: stored.Status, Header: http.Header{}, Body: stored.Body}
	if stored.ContentType != "" {
		kept.Header.Set("Content-Type", stored.ContentType)
	}
	if stored.ContentEncoding != "" {
		kept.Header.Set("Content-Encoding", stored.ContentEncoding)
	}
	return kept, nil
}

// EditReplies implements store.Store. An id and its body guard each hold the reply.
func (s *Store) EditReplies(ctx context.Context, edit func(body []byte) []byte) error {
	return s.scan(ctx, scanRepliesScript, nil, func(shard int, r *reply) error {
		var args []string
		for r.more() {
			mark, old := r.text(), r.text()
			kept, err := decodeReply(old)
			if err != nil {
				return err
			}
			if kept.Body = edit(kept.Body); kept.Body != nil {
				args = append(args, mark, old, encodeReply(kept))
			}
		}
		if args == nil {
			return nil
		}
		_, err := s.run(ctx, call{script: replaceRepliesScript, shard: shard, args: args, durable: true})
		return err
	})
}
