package valkey

import (
	"context"
	"errors"

	"github.com/oklog/ulid/v2"

	"github.com/caddyhookwall/caddy-hookwall/internal/store"
)

func (*Store) EditReplies(context.Context, func([]byte) []byte) error { return errors.ErrUnsupported }
func (*Store) ReplaceMessage(context.Context, ulid.ULID, []byte, func(*store.Job)) error {
	return errors.ErrUnsupported
}
func (*Store) Purge(context.Context, string) error { return errors.ErrUnsupported }
