package site

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"strings"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/trace"

	"github.com/caddyhookwall/caddy-hookwall/internal/message"
)

// TraceOutcome tells the span that Caddy's tracing has started for a request, if any, how that has ended.
func TraceOutcome(r *http.Request, o *message.Outcome) {
	if span := trace.SpanFromContext(r.Context()); span.IsRecording() {
		describe(span, &o.Facts, attribute.String("hookwall.outcome", string(o.Result)), attribute.String("hookwall.code", o.Code))
	}
}

// HideFromTrace takes a URL key out of the path that the request's span has.
func HideFromTrace(r *http.Request, urlKey string) {
	if urlKey == "" {
		return
	}
	if span := trace.SpanFromContext(r.Context()); span.IsRecording() {
		path, _, _ := strings.Cut(OriginalTarget(r), "?")
		span.SetAttributes(attribute.String("url.path", strings.ReplaceAll(path, urlKey, "REDACTED")))
	}
}

// SpanOf returns a message's Span for the request that has this context, or nil.
func SpanOf(ctx context.Context) []byte {
	span := trace.SpanContextFromContext(ctx)
	if !span.IsSampled() {
		return nil
	}
	traceID, spanID := span.TraceID(), span.SpanID()
	return slices.Concat(traceID[:], spanID[:])
}

// trace tells an attempt's span, if it has one, how that has ended, and links it to the span of the message's request.
func (a *Attempt) trace(r *http.Request) {
	span := trace.SpanFromContext(r.Context())
	if !span.IsRecording() {
		return
	}
	outcome := message.Failed
	if a.err == nil && a.Reply.Succeeded() {
		outcome = message.Delivered
	}
	describe(span, &a.Message.Facts, attribute.String("hookwall.outcome", string(outcome)))
	const traceIDSize, spanIDSize = len(trace.TraceID{}), len(trace.SpanID{})
	if stored := a.Message.Span; len(stored) == traceIDSize+spanIDSize {
		span.AddLink(trace.Link{SpanContext: trace.NewSpanContext(trace.SpanContextConfig{
			TraceID: trace.TraceID(stored), SpanID: trace.SpanID(stored[traceIDSize:]), TraceFlags: trace.FlagsSampled, Remote: true,
		})})
	}
}

// describe sets those attributes that are not empty.
func describe(span trace.Span, f *message.Facts, more ...attribute.KeyValue) {
	all := append(more,
		attribute.String("hookwall.endpoint", f.Endpoint), attribute.String("hookwall.owner", f.Owner),
		attribute.String("hookwall.id", cmp.Or(f.SenderID, f.ID)), attribute.String("hookwall.event", f.Event),
		attribute.String("hookwall.delivery", f.Delivery), attribute.String("hookwall.attempt", f.Attempt))
	span.SetAttributes(slices.DeleteFunc(all, func(a attribute.KeyValue) bool { return a.Value.AsString() == "" })...)
}
