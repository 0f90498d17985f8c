package valkey

import (
	"context"
	"time"

	"github.com/caddyhookwall/caddy-hookwall/internal/store"
)

func (*Store) Volatile() string                             { return "" }
func (*Store) Losses(context.Context) ([]store.Loss, error) { return nil, nil }
func (*Store) Acknowledge(context.Context, time.Time) error { return nil }
func (*Store) noteLoss(context.Context, string)             {}
