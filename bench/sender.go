package main

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"net"
	"net/http"
	"time"
)

const (
	answerLimit = 30 * time.Second
	eventType   = "push"

	headFormat = "POST %s HTTP/1.1\r\nHost: %s\r\nUser-Agent: GitHub-Hookshot/0a1b2c3\r\nAccept: */*\r\nContent-Type: application/json\r\n" +
		"X-GitHub-Event: " + eventType + "\r\nX-GitHub-Hook-ID: 314159265\r\n" +
		"X-GitHub-Hook-Installation-Target-ID: 481516234\r\nX-GitHub-Hook-Installation-Target-Type: repository\r\n" +
		"Content-Length: %d\r\nX-GitHub-Delivery: %s\r\nX-Hub-Signature-256: sha256=%x\r\n\r\n"
)

// A sender posts signed deliveries over one connection, which it opens when it has none.
type sender struct {
	address string
	push    *push

	conn    net.Conn
	answers *bufio.Reader
}

// send posts the delivery with the given number, and returns the answer's status.
func (s *sender) send(path string, number uint64) (status int, err error) {
	if s.conn == nil {
		if s.conn, err = net.Dial("tcp", s.address); err != nil {
			return 0, err
		}
		s.answers = bufio.NewReader(s.conn)
	}
	if err := s.conn.SetDeadline(time.Now().Add(answerLimit)); err != nil {
		return 0, err
	}
	if _, err := (&net.Buffers{s.push.head(s.address, path, number), s.push.start, endingOf(number)}).WriteTo(s.conn); err != nil {
		return 0, err
	}
	answer, err := http.ReadResponse(s.answers, nil)
	if err != nil {
		return 0, err
	}
	_, err = io.Copy(io.Discard, answer.Body)
	err = cmp.Or(err, answer.Body.Close())
	if answer.Close {
		s.close()
	}
	return answer.StatusCode, err
}

// head returns the request line and the headers of one delivery.
func (p *push) head(host, path string, number uint64) []byte {
	return fmt.Appendf(nil, headFormat, path, host, len(p.start)+endingSize, idOf(number), finish(p.mac, endingOf(number)))
}

func (s *sender) close() {
	if s.conn != nil {
		_ = s.conn.Close() // every answer has been read
		s.conn = nil
	}
}
