package queue_test

import (
	"encoding/json"
	"testing"
	"time"

	"github.com/caddyhookwall/caddy-hookwall/internal/queue"
)

func parseOptions(t *testing.T, text string) (o queue.Options) {
	t.Helper()
	must(t, json.Unmarshal([]byte(text), &o))
	return o
}

func TestCheckOptions(t *testing.T) {
	for text, want := range map[string]string{
		`{}`: "<nil>",
		`{"retry_min": "2h", "retention": 0, "concurrency": 10000}`: "<nil>",
		`{"retry_max": "1ms"}`:                   "<nil>",
		`{"retention": -1}`:                      "retention cannot be negative",
		`{"wait": -1}`:                           "the queue's options cannot be negative",
		`{"rate": -1}`:                           "the queue's options cannot be negative",
		`{"max_size": -1}`:                       "the queue's options cannot be negative",
		`{"retry_min": "3651d"}`:                 "the queue's times cannot pass ten years",
		`{"retention": "3651d"}`:                 "the queue's times cannot pass ten years",
		`{"retry_min": "2s", "retry_max": "1s"}`: "retry_min cannot be longer than retry_max",
		`{"concurrency": 10001}`:                 "concurrency cannot pass 10000",
	} {
		expect(t, text, parseOptions(t, text).Check(), want)
	}
}

func TestDefaultOptions(t *testing.T) {
	defaults := queue.Options{}.WithDefaults(time.Hour)
	for text, same := range map[string]bool{
		`{"concurrency": 8, "retry_min": "1s", "retry_max": "1h", "retry_for": "72h", "retention": "1h", "max_size": 10737418240}`: true,
		`{"retention": 0}`: false,
		`{"rate": 1}`:      false,
	} {
		expect(t, text, parseOptions(t, text).WithDefaults(time.Hour).Equal(defaults), same)
	}
	expect(t, "retention off and unset are equal", parseOptions(t, `{"retention": 0}`).Equal(queue.Options{}), false)
}
