package store

import (
	"context"
	"errors"
)

// ErrMemoChanged is the refusal of SwapMemos.
var ErrMemoChanged = errors.New("a memo was changed meanwhile")

// Memos keep the small states that all instances share, such as which incidents
// they have announced. No delivery depends on one, so a damaged memo counts as missing.
// A call names at most 1,000.
type Memos interface {
	// ReadMemos returns the data under each key, or nil where there is none.
	ReadMemos(ctx context.Context, keys []string) ([][]byte, error)
	// ListMemos returns up to limit memos whose keys have a prefix and follow after, in order.
	ListMemos(ctx context.Context, prefix, after string, limit int) ([]Memo, error)
	// SwapMemos makes all changes, or none and returns ErrMemoChanged. Each key may appear once.
	SwapMemos(context.Context, []MemoSwap) error
}

// A Memo's key is UTF-8 and not empty. Its data is not empty.
type Memo struct {
	Key  string
	Data []byte
}

// A MemoSwap replaces a memo's data, provided that it is Old. Empty data stands for no memo.
type MemoSwap struct {
	Key      string
	Old, New []byte
}
