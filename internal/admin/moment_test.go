package admin

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestMomentsAreReadInTheGivenZone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) { // It is 2000-01-01T00:00:00Z, and still the day before in the zone.
		zone := time.FixedZone("EST", -5*3600)
		for text, want := range map[string]string{
			" 90m ago": "1999-12-31T22:30:00Z", "2D": "1999-12-30T00:00:00Z", "14:30": "1999-12-31T19:30:00Z", "1999-12-01": "1999-12-01T05:00:00Z",
			"1999-12-01 08:15": "1999-12-01T13:15:00Z", "1999-12-01t08:15:00z": "1999-12-01T08:15:00Z", "1000000000": "2001-09-09T01:46:40Z",
			"": "", "15": "", "25:00": "", "tuesday": "",
		} {
			at, err := ParseMoment(text, zone)
			if got := at.UTC().Format(time.RFC3339); (err != nil) != (want == "") || err == nil && got != want {
				t.Errorf("%q gives %s, %v; want %q", text, got, err, want)
			}
		}
	})
}
