package console

import (
	"slices"
	"testing"

	"github.com/caddyhookwall/caddy-hookwall/internal/observe"
)

func TestOneRefusalShowsBesideAMillionDeliveries(t *testing.T) {
	steps := []observe.Step{{Accepted: 1e6, Duplicate: 1, Ignored: 1, Failed: 1, Refused: 1}, {}, {Refused: 1}}
	c := chartOf(observe.Traffic{Hour: observe.Series{Steps: steps}}, false)
	if len(c.Bars) != 2 || len(c.Bars[0].Parts) != len(kinds) || !slices.Contains(c.Totals, count{"refused", 2}) {
		t.Fatalf("got %+v", c)
	}
	for _, part := range slices.Concat(c.Bars[0].Parts, c.Bars[1].Parts) {
		if part.Y < 0 || part.Height < thinnestBar || part.Y+part.Height > chartHeight {
			t.Errorf("%+v is out of sight", part)
		}
	}
}
