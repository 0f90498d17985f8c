package block

import (
	"encoding/json"
	"testing"

	"github.com/caddyserver/caddy/v2"

	"github.com/caddyhookwall/caddy-hookwall/internal/option"
)

func TestADurationReadsAsCaddysDoes(t *testing.T) {
	for _, text := range []string{
		`90`, `-1`, `0`, `1.5`, `true`, `"0"`, `""`, `"90s"`, `"7d"`, `"1.5d"`, `"1d12h"`, `"12h1d"`, `"-2d"`, `"+2d"`, `".5d"`, `"3µs"`,
		`"d"`, `"1..2d"`, `"7 d"`, `"7days"`, `"1w"`, `"7D"`, `"999999d"`,
	} {
		var ours option.Duration
		var caddys caddy.Duration
		ourErr, caddysErr := json.Unmarshal([]byte(text), &ours), json.Unmarshal([]byte(text), &caddys)
		if (ourErr == nil) != (caddysErr == nil) || int64(ours) != int64(caddys) {
			t.Errorf("%s: got %d and %v, and Caddy %d and %v", text, ours, ourErr, caddys, caddysErr)
		}
	}
}
