package pipeline

import (
	"context"
	"net/http"
)

// A Sanitizer changes a verified body before it is stored or delivered. To add
// one, register it as a Caddy module in the hookwall.sanitizers namespace.
type Sanitizer interface {
	// Sanitize returns the body to use, and must neither change nor keep an
	// argument. An error refuses the delivery, and goes to the log: it must not quote the body.
	Sanitize(ctx context.Context, header http.Header, body []byte) ([]byte, error)
}

func (x *exchange) sanitize() (s *stop) {
	if len(x.config.Sanitizers) == 0 {
		return nil
	}
	defer func() {
		// Its message might quote the body.
		if recover() != nil {
			s = &stop{code: sanitizerFailed, cause: "a sanitizer panicked: report this to its authors"}
		}
	}()
	body := x.request.Body
	for _, sanitizer := range x.config.Sanitizers {
		var err error
		if body, err = sanitizer.Sanitize(x.request.Context, x.r.Header, body); err != nil {
			return &stop{code: sanitizerFailed, cause: err.Error()}
		}
	}
	if x.sanitized = string(body) != string(x.request.Body); x.sanitized {
		x.replaceBody(body)
	}
	return nil
}
