package forward

import (
	"net/http"
	"time"

	"github.com/caddyhookwall/caddy-hookwall/internal/message"
)

// A Recorder is the http.ResponseWriter that notes an application's reply. It
// also relays the reply, if there is a sender to relay it to.
type Recorder struct {
	// Reply has the first status that is not informational, or zero, and as much of the body as is kept.
	// If a relayed body is kept, the header is the one that came with the status: the
	// sender's writer may change its own, as it does when it compresses.
	Reply message.Reply
	// Cut says that the body was longer than that.
	Cut bool

	// Bare turns a 2xx into a 200 with no body and no cookie, as some senders need.
	Bare bool
	// BeforeAnswer, if set, is called just before the final status is relayed.
	BeforeAnswer func()

	sender http.ResponseWriter // nil if nobody waits
	keep   int
	hidden []string
}

// NewRecorder returns a recorder that keeps so many bytes of the body. Sender may be nil.
func NewRecorder(sender http.ResponseWriter, keep int) *Recorder {
	if sender == nil {
		return &Recorder{Reply: message.Reply{Header: http.Header{}}, keep: keep}
	}
	return &Recorder{Reply: message.Reply{Header: sender.Header()}, sender: sender, keep: keep}
}

// KeepAtLeast has so many bytes of the body kept, if that is more. It must come before the reply.
func (r *Recorder) KeepAtLeast(keep int) { r.keep = max(r.keep, keep) }

// Succeeded reports whether the status is a 2xx.
func (r *Recorder) Succeeded() bool { return r.Reply.Status/100 == 2 }

// Header implements http.ResponseWriter.
func (r *Recorder) Header() http.Header {
	if r.sender != nil {
		return r.sender.Header()
	}
	return r.Reply.Header
}

// WriteHeader implements http.ResponseWriter.
func (r *Recorder) WriteHeader(status int) {
	if r.Reply.Status != 0 {
		return
	}
	if r.Bare && status/100 == 2 {
		status = http.StatusOK
		for _, name := range [...]string{"Set-Cookie", "Content-Length", "Content-Type", "Content-Encoding", "Trailer"} {
			r.Header().Del(name)
		}
	}
	if status >= http.StatusOK {
		r.Reply.Status = status
		if r.BeforeAnswer != nil {
			r.BeforeAnswer()
		}
	}
	if r.sender == nil {
		if r.keep > 0 && r.Header().Get("Content-Encoding") != "" {
			r.keep = max(r.keep, keptEncoded)
		}
		return
	}
	if r.keep > 0 {
		r.Reply.Header = r.sender.Header().Clone()
	}
	r.sender.WriteHeader(status)
}

// Write implements http.ResponseWriter. Writing nothing is no answer.
func (r *Recorder) Write(p []byte) (int, error) {
	if len(p) == 0 {
		return 0, nil
	}
	r.WriteHeader(http.StatusOK)
	if r.Bare && r.Succeeded() {
		return len(p), nil
	}
	room := r.keep - len(r.Reply.Body)
	r.Reply.Body, r.Cut = append(r.Reply.Body, p[:min(room, len(p))]...), r.Cut || len(p) > room
	if r.sender == nil {
		return len(p), nil
	}
	_, err := r.sender.Write(p)
	return len(p), r.unlessKept(err)
}

// FlushError serves http.ResponseController. Before the status it sends a sender a 200, as it would
// without Hookwall. Where nobody waits, a flush is no answer.
func (r *Recorder) FlushError() error {
	if r.sender == nil {
		return nil
	}
	r.WriteHeader(http.StatusOK)
	return r.unlessKept(http.NewResponseController(r.sender).Flush())
}

// unlessKept hides that the sender has left while the reply is being kept, since its retry will want the rest.
func (r *Recorder) unlessKept(err error) error {
	if r.keep > 0 && !r.Cut {
		return nil
	}
	return err
}

// Unwrap serves http.ResponseController.
func (r *Recorder) Unwrap() http.ResponseWriter {
	if r.sender == nil {
		return noConnection{}
	}
	return r.sender
}

// noConnection takes the settings that handlers make on a connection, where there is none.
type noConnection struct{ http.ResponseWriter }

func (noConnection) SetReadDeadline(time.Time) error  { return nil }
func (noConnection) SetWriteDeadline(time.Time) error { return nil }
func (noConnection) EnableFullDuplex() error          { return nil }
