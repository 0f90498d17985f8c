package notify

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strings"
	"syscall"
	"time"

	"github.com/caddyhookwall/caddy-hookwall/schemes"
)

const postTimeout = 10 * time.Second

// A Receiver is where notifications go. A chat tool's URL is a secret, and its host
// may be too, so no error here quotes it or wraps one that might.
type Receiver struct {
	url     string
	keyring *schemes.Keyring // nil to sign nothing
	client  http.Client
}

// NewReceiver checks a URL, and a Standard Webhooks secret unless that is empty.
func NewReceiver(address, secret string) (*Receiver, error) {
	r := &Receiver{url: strings.TrimSpace(address), client: http.Client{
		Timeout: postTimeout, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
	if u, err := url.Parse(r.url); err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" {
		return nil, errors.New("the URL must start with https:// or http:// and a host, and comes before the secret")
	}
	if secret == "" {
		return r, nil
	}
	scheme, _ := schemes.Preset("standard_webhooks")
	var err error
	if r.keyring, err = schemes.NewKeyring(scheme, []schemes.Key{{Secret: secret, Slot: "notify"}}, 0); err == nil {
		err = r.keyring.Sign(&schemes.Request{Header: http.Header{}, Now: time.Now()}, "", "")
	}
	if err != nil {
		return nil, fmt.Errorf("the secret cannot sign, so make one with `caddy hookwall keygen`: %w", err)
	}
	return r, nil
}

func (r *Receiver) post(ctx context.Context, id string, n notification, now time.Time) error {
	body, err := json.Marshal(n)
	if err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, r.url, bytes.NewReader(body))
	if err != nil {
		return describe(err)
	}
	request.Header = http.Header{"Content-Type": {"application/json"}, "User-Agent": {"Hookwall"}, "Webhook-Id": {id}}
	if r.keyring != nil {
		if err := r.keyring.Sign(&schemes.Request{Header: request.Header, Body: body, Now: now}, id, ""); err != nil {
			return err
		}
	}
	response, err := r.client.Do(request)
	if err != nil {
		return describe(err)
	}
	_ = response.Body.Close() // the status says all
	if response.StatusCode/100 != 2 {
		return fmt.Errorf("the answer was %d, and only a 2xx counts", response.StatusCode)
	}
	return nil
}

// describe says why a post failed, without any part of the URL.
func describe(err error) error {
	if _, is := errors.AsType[*net.DNSError](err); is {
		return errors.New("the host's name does not resolve")
	}
	if _, is := errors.AsType[*tls.CertificateVerificationError](err); is {
		return errors.New("the host's certificate is not valid, or not trusted")
	}
	if network, is := errors.AsType[net.Error](err); is && network.Timeout() {
		return fmt.Errorf("there was no answer in %s", postTimeout)
	}
	if errno, is := errors.AsType[syscall.Errno](err); is {
		return errno
	}
	return errors.New("the connection broke off, or the host does not speak the URL's protocol")
}
