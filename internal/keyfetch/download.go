package keyfetch

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"time"
)

const (
	timeout        = 5 * time.Second
	maxDocument    = 256 << 10
	maxHeaderBytes = 64 << 10
)

var errNotFound = errors.New("nothing is at that URL")

func newClient(transport http.RoundTripper) *http.Client {
	if transport == nil {
		transport = &http.Transport{
			Proxy: http.ProxyFromEnvironment, DisableKeepAlives: true,
			TLSHandshakeTimeout: timeout, MaxResponseHeaderBytes: maxHeaderBytes,
		}
	}
	return &http.Client{
		Transport: transport, Timeout: timeout,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
}

// download's errors name only the host, since the rest of a URL may hold a token.
func (f *Fetcher) download(address string) ([]byte, error) {
	parsed, err := url.Parse(address)
	if err != nil || parsed.Scheme != "https" {
		return nil, errors.New("keys are fetched only from https URLs")
	}
	content, err := f.get(address)
	if quoting, ok := errors.AsType[*url.Error](err); ok {
		err = quoting.Err
	}
	if err != nil {
		return nil, fmt.Errorf("fetching from %s: %w", parsed.Host, err)
	}
	return content, nil
}

func (f *Fetcher) get(address string) ([]byte, error) {
	response, err := f.client.Get(address)
	if err != nil {
		return nil, err
	}
	defer func() { _ = response.Body.Close() }()
	switch status := response.StatusCode; {
	case status == http.StatusNotFound || status == http.StatusGone:
		return nil, errNotFound
	case status/100 == 3:
		return nil, fmt.Errorf("it answered %d, and redirects are not followed", status)
	case status != http.StatusOK:
		return nil, fmt.Errorf("it answered %d", status)
	}
	content, err := io.ReadAll(io.LimitReader(response.Body, maxDocument+1))
	if len(content) > maxDocument {
		return nil, fmt.Errorf("its answer is over %d KiB", maxDocument>>10)
	}
	return content, err
}

// Visit gets a URL that a verified request asked for. Copies of that request
// cost one fetch an hour, or one per pause while it fails.
func (f *Fetcher) Visit(q Query) error {
	key := "visit " + q.URL
	if q.Offline {
		return ErrOffline
	}
	_, err := q.await(f.share(key, func() (entry, error) {
		e, _ := f.cached.get(key)
		if !within(pause, e.tried, q.Now) && (e.failure != nil || !within(freshFor, e.tried, q.Now)) {
			_, e.failure = f.download(q.URL)
			e.tried = q.Now
			f.cached.put(key, e)
		}
		return e, e.failure
	}))
	return err
}
