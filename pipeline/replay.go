package pipeline

import (
	"bytes"
	"compress/gzip"
	"io"
	"net/http"
	"strconv"
	"strings"

	"github.com/caddyhookwall/caddy-hookwall/dedupe"
	"github.com/caddyhookwall/caddy-hookwall/schemes"
)

// maxInflatedReply bounds a kept reply that is inflated for a client that takes no gzip.
const maxInflatedReply = 1 << 20

// replayOf returns a receipt's reply for a request with this header. It is nil
// unless the reply is whole, and can be had in an encoding that the client takes.
func replayOf(first dedupe.Match, request http.Header) *schemes.Reply {
	kept := first.Reply
	if kept == nil || first.First.Arrived == 0 && mayBePartial(kept) {
		return nil
	}
	body, encoding := kept.Body, kept.ContentEncoding
	if encoding != "" && !acceptsEncoding(request, encoding) {
		var inflated bool
		if body, inflated = inflate(kept); !inflated {
			return nil
		}
		encoding = ""
	}
	reply := &schemes.Reply{Status: kept.Status, Header: http.Header{}, Body: string(body)}
	if kept.ContentType != "" {
		reply.Header.Set("Content-Type", kept.ContentType)
	}
	if encoding != "" {
		reply.Header.Set("Content-Encoding", encoding)
	}
	return reply
}

// mayBePartial is for receipts of format 1, which hold the start of a long reply, and no body of a broken one.
func mayBePartial(kept *dedupe.Reply) bool {
	return len(kept.Body) == maxKeptReply || len(kept.Body) == 0 && kept.ContentType != ""
}

// acceptsEncoding reads Accept-Encoding. A client that sends none seldom decodes any.
func acceptsEncoding(request http.Header, encoding string) bool {
	accepted := strings.EqualFold(encoding, "identity")
	for item := range strings.SplitSeq(strings.ToLower(strings.Join(request["Accept-Encoding"], ",")), ",") {
		name, parameter, _ := strings.Cut(item, ";")
		weight, err := strconv.ParseFloat(strings.TrimPrefix(strings.TrimSpace(parameter), "q="), 64)
		wanted := parameter == "" || err == nil && weight > 0
		switch name = strings.TrimSpace(name); {
		case strings.EqualFold(name, encoding):
			return wanted
		case name == "*":
			accepted = wanted
		}
	}
	return accepted
}

func inflate(kept *dedupe.Reply) (body []byte, inflated bool) {
	reader, err := gzip.NewReader(bytes.NewReader(kept.Body))
	if err != nil || !strings.EqualFold(kept.ContentEncoding, "gzip") {
		return nil, false
	}
	body, err = io.ReadAll(io.LimitReader(reader, maxInflatedReply+1))
	return body, err == nil && len(body) <= maxInflatedReply
}
