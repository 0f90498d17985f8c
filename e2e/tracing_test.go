package e2e

import (
	"bytes"
	"io"
	"net/http"
	"net/http/httptest"
	"path"
	"strings"
	"sync"
	"testing"

	collector "go.opentelemetry.io/proto/otlp/collector/trace/v1"
	traces "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/protobuf/proto"
)

// A traceReceiver takes spans by OTLP over HTTP.
type traceReceiver struct {
	mu    sync.Mutex
	spans []*traces.Span
}

func (c *traceReceiver) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var request collector.ExportTraceServiceRequest
	body, err := io.ReadAll(r.Body)
	if err != nil || proto.Unmarshal(body, &request) != nil {
		w.WriteHeader(http.StatusBadRequest)
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, resource := range request.ResourceSpans {
		for _, scope := range resource.ScopeSpans {
			c.spans = append(c.spans, scope.Spans...)
		}
	}
}

// await returns a span that has each of these attributes, which are written as name=value without "hookwall.".
func (c *traceReceiver) await(t *testing.T, attributes string) (found *traces.Span) {
	t.Helper()
	eventually(t, "a span with "+attributes, func() bool {
		c.mu.Lock()
		defer c.mu.Unlock()
		for _, found = range c.spans {
			lacks := len(strings.Fields(attributes))
			for _, a := range found.Attributes {
				if strings.Contains(" "+attributes+" ", " "+strings.TrimPrefix(a.Key, "hookwall.")+"="+a.Value.GetStringValue()+" ") {
					lacks--
				}
			}
			if lacks == 0 {
				return true
			}
		}
		return false
	})
	return found
}

func TestSpansCarryTheOutcomeAndAnAttemptLinksToItsRequest(t *testing.T) {
	t.Parallel()
	app, spans := startBackend(t), new(traceReceiver)
	receiver := httptest.NewServer(spans)
	t.Cleanup(receiver.Close)
	s := startCaddy(t, config{
		site: "tracing\nhookwall /inline stripe {env.SECRET}\n" + stripeEndpoint("queue") + billingSite(app, "queue") +
			"hookwall /own stripe {env.SECRET} {\nqueue {\ndeliver {\n" + app.proxy + "\n}\n}\n}\n" + app.proxy,
		env: []string{"OTEL_EXPORTER_OTLP_PROTOCOL=http/protobuf", "OTEL_EXPORTER_OTLP_ENDPOINT=" + receiver.URL, "OTEL_BSP_SCHEDULE_DELAY=10"},
	})
	s.send(stripeEvent("/inline", "evt_1")).want(t, delivered)
	s.send(stripeEvent("/inline", "evt_1")).want(t, duplicate)
	s.send(forgedEvent("/inline", "evt_forged")).want(t, forged)
	spans.await(t, "endpoint=inline id=evt_1 event=invoice.paid outcome=delivered")
	spans.await(t, "endpoint=inline id=evt_1 outcome=duplicate")
	if refused := spans.await(t, "endpoint=inline outcome=refused code=invalid_signature"); strings.Contains(refused.String(), "evt_forged") {
		t.Errorf("a forgery's id passes for a real one: %v", refused)
	}

	e := s.manage(t, "create", "--handler", "billing", "--owner", "acme")
	queued := map[string]delivery{"hook": stripeEvent("/hook", "evt_2"), "own": stripeEvent("/own", "evt_2"), e.ID: eventFor(t, e, "evt_2")}
	for name, d := range queued {
		s.operate("pause", name).want(t, 0)
		s.enqueue(t, d)
	}
	s.restart()
	for name := range queued {
		s.operate("resume", name).want(t, 0)
		request := spans.await(t, "endpoint="+name+" id=evt_2 outcome=queued")
		attempt := spans.await(t, "endpoint="+name+" id=evt_2 outcome=delivered attempt=1")
		if len(attempt.Links) != 1 || !bytes.Equal(attempt.Links[0].SpanId, request.SpanId) || !bytes.Equal(attempt.Links[0].TraceId, request.TraceId) {
			t.Errorf("the attempt of %s links to %v, want %v", name, attempt.Links, request)
		}
		if both := request.String() + attempt.String(); strings.Contains(both, path.Base(e.URL)) {
			t.Errorf("a span holds the URL key: %s", both)
		}
	}
}
