package valkey

import (
	"testing"

	"github.com/caddyhookwall/caddy-hookwall/internal/store"
	"github.com/caddyhookwall/caddy-hookwall/internal/store/valkey/valkeytest"
)

func TestADamagedMemoCountsAsMissing(t *testing.T) {
	t.Parallel()
	f, ctx := newFixture(t, Config{URL: valkeytest.Start(t).URL()}), t.Context()
	must(t, f.SwapMemos(ctx, []store.MemoSwap{{Key: "a", New: []byte("first")}, {Key: "b", New: []byte("second")}}))
	at := place{f.current.Load().key(0, "memos"), "a"}
	spoilt := f.peek(at)
	spoilt[0] ^= 1
	f.poke(at, spoilt)
	if page, err := f.ListMemos(ctx, "", "", 1); err != nil || len(page) != 1 || page[0].Key != "b" {
		t.Errorf("the first page is %q, with %v", page, err)
	}
	must(t, f.SwapMemos(ctx, []store.MemoSwap{{Key: "a", New: []byte("anew")}}))
}
