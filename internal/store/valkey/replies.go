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

// decodeReply returns nil if there is none. A receipt of format 1 whose reply is damaged still stops a copy.
func (s *Store) decodeReply(ctx context.Context, raw string) *message.Reply {
	if raw == "" {
		return nil
	}
	var stored storedReply
	if codec.Decoding.Unmarshal([]byte(raw), &stored) != nil {
		s.noteLoss(ctx, "The reply that a receipt keeps is damaged. A copy of its delivery is answered without it")
		return nil
	}
	kept := &message.Reply{Status: stored.Status, Header: http.Header{}, Body: stored.Body}
	if stored.ContentType != "" {
		kept.Header.Set("Content-Type", stored.ContentType)
	}
	if stored.ContentEncoding != "" {
		kept.Header.Set("Content-Encoding", stored.ContentEncoding)
	}
	return kept
}

// EditReplies implements store.Store. An id and its body guard each hold the reply.
func (s *Store) EditReplies(ctx context.Context, edit func(body []byte) []byte) error {
	return s.scan(ctx, scanRepliesScript, nil, func(shard int, r *reply) error {
		var args []string
		for r.more() {
			mark, old := r.text(), r.text()
			kept := s.decodeReply(ctx, old)
			if kept == nil {
				continue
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
