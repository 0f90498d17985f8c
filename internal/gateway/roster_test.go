package admin

import (
	"testing"
	"time"

	"github.com/caddyhookwall/caddy-hookwall/internal/endpoints"
)

func TestOnlyALargeSurveyOutlivesAChange(t *testing.T) {
	expires := time.Now()
	for endpointCount, outlives := range map[int]bool{0: false, maxResurveyed: false, maxResurveyed + 1: true} {
		c := SurveyCache{survey: endpoints.Survey{Enabled: endpointCount}, expires: expires}
		if before := expires.Add(-time.Second); !c.serves(before, true) || c.serves(before, false) != outlives || c.serves(expires, true) {
			t.Errorf("a survey of %d endpoints is kept for too long or too briefly", endpointCount)
		}
	}
}
