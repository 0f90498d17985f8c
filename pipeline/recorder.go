package pipeline

import (
	"net/http"
	"strings"

	"github.com/caddyhookwall/caddy-hookwall/dedupe"
)

const maxKeptReply = 16 << 10

// recorder relays the application's answer and notes its status.
type recorder struct {
	http.ResponseWriter
	keepReply bool
	// bare turns a 2xx into a 200 with no body and no cookie.
	bare bool
	// hangUp is told when the answer starts.
	hangUp *hangUp

	status int // the first that is not informational
	reply  dedupe.Reply
	cut    bool // the body was longer than maxKeptReply
	whole  bool // the handler ended in good order
}

// Unwrap serves http.ResponseController.
func (r *recorder) Unwrap() http.ResponseWriter { return r.ResponseWriter }

func (r *recorder) succeeded() bool { return r.status/100 == 2 }

// WriteHeader implements http.ResponseWriter.
func (r *recorder) WriteHeader(status int) {
	if r.status != 0 {
		return
	}
	if r.bare && status/100 == 2 {
		status = http.StatusOK
		for _, name := range [...]string{"Set-Cookie", "Content-Length", "Content-Type", "Content-Encoding", "Trailer"} {
			r.Header().Del(name)
		}
	}
	if status >= http.StatusOK {
		r.status = status
		r.hangUp.noteAnswer()
	}
	if status >= http.StatusOK && r.keepReply {
		r.reply = dedupe.Reply{
			Status: status, ContentType: r.Header().Get("Content-Type"),
			ContentEncoding: strings.Join(r.Header()["Content-Encoding"], ", "),
		}
	}
	r.ResponseWriter.WriteHeader(status)
}

// Write implements http.ResponseWriter.
func (r *recorder) Write(p []byte) (int, error) {
	r.WriteHeader(http.StatusOK)
	if r.bare && r.succeeded() {
		return len(p), nil
	}
	n, err := r.ResponseWriter.Write(p)
	if !r.keepReply || r.cut {
		return n, err
	}
	r.cut = len(r.reply.Body)+len(p) > maxKeptReply
	if !r.cut {
		r.reply.Body = append(r.reply.Body, p...)
	}
	// The sender may be gone, but its retry will want the rest of this reply.
	return len(p), nil
}

// FlushError notes the 200 that a flush implies.
func (r *recorder) FlushError() error {
	r.WriteHeader(http.StatusOK)
	err := http.NewResponseController(r.ResponseWriter).Flush()
	if r.keepReply {
		return nil
	}
	return err
}

// kept returns the reply to store with the receipt, if any. A part of one would mislead.
func (r *recorder) kept() *dedupe.Reply {
	if !r.keepReply || !r.whole || r.cut {
		return nil
	}
	// A copy, so that the store does not keep the connection's writer alive.
	reply := r.reply
	return &reply
}
