// Package valkeytest runs real Valkey or Redis servers on loopback, for tests and benchmarks.
package valkeytest

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/caddyhookwall/caddy-hookwall/internal/launch"
)

// patience ends a wait that will never be satisfied. It is not a speed limit.
const patience = time.Minute

const host = "127.0.0.1"

// ErrMissing says that Programs found nothing.
var ErrMissing = errors.New("neither valkey-server nor redis-server is on PATH: install one, as with `apt-get install redis-server`")

// Programs returns the servers on PATH, Valkey first.
func Programs() (found []string) {
	for _, name := range [...]string{"valkey-server", "redis-server"} {
		for _, directory := range filepath.SplitList(os.Getenv("PATH")) {
			path, err := exec.LookPath(filepath.Join(directory, name))
			// Valkey installs itself under both names.
			if err == nil && !slices.ContainsFunc(found, func(other string) bool { return filepath.Dir(other) == filepath.Dir(path) && same(other, path) }) {
				found = append(found, path)
				break
			}
		}
	}
	return found
}

func same(a, b string) bool {
	first, _ := os.Stat(a) // SameFile takes nil
	second, _ := os.Stat(b)
	return os.SameFile(first, second)
}

// A Server is a process with a port and a directory of its own.
type Server struct {
	Address string
	// TLSAddress is set if the settings hold "tls-port {tls-port}".
	TLSAddress string

	port    string
	command []string
	dir     string
	process launch.Server
}

// Launch starts a server that keeps its files in dir. Settings are lines of its configuration.
// It has an append-only file unless they say otherwise, since a server without one earns no 202.
func Launch(program, dir string, settings ...string) (*Server, error) {
	const persistence = "save \"\"\nappendonly yes\n"
	port := freePort()
	s := &Server{Address: host + ":" + port, port: port, dir: dir, command: []string{program, filepath.Join(dir, "server.conf")}}
	text := fmt.Sprintf("bind %s\nport %s\ndir %q\n%s%s\n", host, port, dir, persistence, strings.Join(settings, "\n"))
	if strings.Contains(text, "sentinel monitor") {
		s.command, text = append(s.command, "--sentinel"), strings.Replace(text, persistence, "", 1)
	}
	if strings.Contains(text, "{tls-port}") {
		tlsPort := freePort()
		s.TLSAddress, text = host+":"+tlsPort, strings.ReplaceAll(text, "{tls-port}", tlsPort)
	}
	if err := os.WriteFile(s.command[1], []byte(text), 0o600); err != nil {
		return nil, err
	}
	return s, s.Start()
}

// Ports come from below those of outgoing connections and of the end-to-end
// tests' Caddy, so that none is taken during a restart.
const firstPort, portCount = 7000, 5000

var (
	portOffset = rand.IntN(portCount)
	portsTried atomic.Int64
)

func freePort() (port string) {
	for range portCount {
		port = strconv.Itoa(firstPort + (portOffset+int(portsTried.Add(1)))%portCount)
		if listener, err := net.Listen("tcp", host+":"+port); err == nil && listener.Close() == nil {
			break
		}
	}
	return port
}

// Start starts the server again after Kill, with the files that it left.
func (s *Server) Start() error {
	isReady := func() bool {
		log := strings.ToLower(s.process.Log())
		return strings.Contains(log, "ready to accept connections") || strings.Contains(log, "+monitor")
	}
	return s.process.Run(context.Background(), launch.Program{Command: s.command, LogPath: filepath.Join(s.dir, "log"), IsReady: isReady})
}

// Kill ends the server without letting it save anything.
func (s *Server) Kill() { s.process.Kill() }

// URL is what `store valkey` takes.
func (s *Server) URL() string { return "redis://" + s.Address }

// PID is that of the running process.
func (s *Server) PID() int { return s.process.PID() }
