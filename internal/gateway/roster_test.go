package gateway

import (
	"testing"
	"time"

	"github.com/caddyhookwall/caddy-hookwall/internal/endpoints"
)

func TestOnlyALargeRosterOutlivesAChange(t *testing.T) {
	expires := time.Now()
	for endpointCount, outlives := range map[int]bool{0: false, maxResurveyed: false, maxResurveyed + 1: true} {
		r := roster{Survey: endpoints.Survey{Enabled: endpointCount}, taken: expires.Add(-rosterFor)}
		if before := expires.Add(-time.Second); !r.serves(before, true) || r.serves(before, false) != outlives || r.serves(expires, true) {
			t.Errorf("a roster of %d endpoints is kept for too long or too briefly", endpointCount)
		}
	}
}
