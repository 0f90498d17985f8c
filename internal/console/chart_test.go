package console

import (
	"slices"
	"testing"
	"time"

	"github.com/caddyhookwall/caddy-hookwall/internal/admin"
	"github.com/caddyhookwall/caddy-hookwall/internal/gateway"
	"github.com/caddyhookwall/caddy-hookwall/internal/observe"
	"github.com/caddyhookwall/caddy-hookwall/internal/store"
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

func TestWarnings(t *testing.T) {
	now := time.Date(2027, 1, 31, 12, 0, 0, 0, time.UTC)
	type (
		status = admin.EndpointStatus
		slot   = observe.Slot
		steps  = []observe.Step
	)
	withSlots := func(slots ...slot) status { return status{Description: gateway.Description{Slots: slots}} }
	for _, c := range []struct {
		want string
		e    status
		hour steps
	}{
		{hour: steps{{Refused: 2}}},
		{hour: steps{{Refused: 9}, {Refused: 9, Duplicate: 1}}},
		{hour: steps{{Accepted: 1}, {Refused: 2}, {}, {Refused: 1}, {}}, want: "The last 3 requests were all refused"},
		{e: withSlots(slot{Until: now.Add(expiryWarning)}, slot{Expired: true, Until: now})},
		{e: withSlots(slot{Name: "old", Until: now.Add(3 * time.Hour)}), want: "Secret “old” expires in 3 hours"},
		{e: withSlots(slot{Expired: true, Until: now}), want: "Every secret has expired"},
		{e: status{Description: gateway.Description{AwaitsSecret: true}}, want: "Waits for its secret"},
		{e: status{Queue: store.Counts{Oldest: now.Add(-backlogWarning)}}},
		{e: status{Queue: store.Counts{Oldest: now.Add(-20 * time.Minute)}}, want: "A delivery has waited for 20 minutes"},
		{e: status{Queue: store.Counts{Dead: 1}}, want: "1 dead letter"},
	} {
		got := ""
		for _, w := range new(console).warnings(c.e, observe.Series{Steps: c.hour}, now) {
			got += w.Text
		}
		if got != c.want {
			t.Errorf("%+v with %v gives %q, want %q", c.e, c.hour, got, c.want)
		}
	}
}
