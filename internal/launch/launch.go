// Package launch builds a real Caddy, and runs it and other servers on loopback, for the demo, the benchmark and tests.
package launch

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"time"
)

const (
	caddyPackage = "github.com/caddyhookwall/caddy-hookwall/cmd/caddy"
	startLimit   = time.Minute
	stopLimit    = 10 * time.Second
	pollEvery    = 5 * time.Millisecond
)

// Build compiles Caddy with Hookwall into dir and returns its path, unless
// HOOKWALL_CADDY names a binary to use instead.
func Build(ctx context.Context, dir string) (string, error) {
	if prebuilt := os.Getenv("HOOKWALL_CADDY"); prebuilt != "" {
		return prebuilt, nil
	}
	binary := filepath.Join(dir, "caddy-hookwall") // "caddy" is its data directory
	if runtime.GOOS == "windows" {
		binary += ".exe"
	}
	fmt.Fprintln(os.Stderr, "Building Caddy with Hookwall. The first build takes a few minutes.")
	build := exec.CommandContext(ctx, "go", "build", "-o", binary, caddyPackage)
	build.Stdout, build.Stderr = os.Stderr, os.Stderr
	if err := build.Run(); err != nil {
		return "", fmt.Errorf("building Caddy, which works only inside a checkout: %w", err)
	}
	return binary, nil
}

// Config says what to run.
type Config struct {
	Binary string
	// Dir takes everything that Caddy writes, the store included.
	Dir string
	// Caddyfile finds its free port in {$SITE_PORT}. The admin address is set for it.
	Caddyfile string
	// Env holds further variables, as NAME=value.
	Env []string
}

// A Server is a running process, which must be stopped.
type Server struct {
	// Site and Admin are host:port. Only Caddy has an admin address.
	Site, Admin string

	logPath   string
	interrupt context.CancelFunc
	exited    chan struct{}
	process   *exec.Cmd
}

// Start returns once Caddy has loaded its whole configuration.
func Start(ctx context.Context, config Config) (*Server, error) {
	addresses, err := FreeAddresses(2)
	if err != nil {
		return nil, err
	}
	s := &Server{Site: addresses[0], Admin: addresses[1]}
	_, port, _ := strings.Cut(s.Site, ":")
	return s, s.Run(ctx, Program{
		Command: []string{config.Binary, "run", "--adapter", "caddyfile", "--config", "-"},
		Input:   config.Caddyfile,
		Env:     append(config.Env, "SITE_PORT="+port, "CADDY_ADMIN="+s.Admin, "XDG_DATA_HOME="+config.Dir, "XDG_CONFIG_HOME="+config.Dir),
		LogPath: filepath.Join(config.Dir, "caddy.log"),
		// The site's port opens before every app has started, so only the log tells.
		IsReady: func() bool { return strings.Contains(s.Log(), "serving initial configuration") },
	})
}

// A Program says how to run any server.
type Program struct {
	// Env holds further variables, as NAME=value.
	Command, Env []string
	// Input is its standard input, and LogPath the file that takes its output.
	Input, LogPath string
	IsReady        func() bool
}

// Run starts the server's process, and returns once it is ready. After an error, nothing is left running.
func (s *Server) Run(ctx context.Context, p Program) error {
	log, err := os.Create(p.LogPath)
	if err != nil {
		return err
	}
	s.logPath, s.exited = p.LogPath, make(chan struct{})
	ctx, s.interrupt = context.WithCancel(ctx)
	s.process = exec.CommandContext(ctx, p.Command[0], p.Command[1:]...)
	s.process.Stdin, s.process.Stdout, s.process.Stderr = strings.NewReader(p.Input), log, log
	s.process.Env = append(os.Environ(), p.Env...)
	if runtime.GOOS != "windows" { // which has no such signal, so there it is killed
		s.process.Cancel = func() error { return s.process.Process.Signal(os.Interrupt) }
	}
	s.process.WaitDelay = stopLimit
	if err := errors.Join(s.process.Start(), log.Close()); err != nil {
		s.interrupt()
		return fmt.Errorf("starting %s: %w", p.Command[0], err)
	}
	go func() {
		_ = s.process.Wait() // the log says more than the exit status does
		close(s.exited)
	}()
	deadline := time.After(startLimit)
	for !p.IsReady() {
		select {
		case <-time.After(pollEvery):
		case <-s.exited:
			s.Stop()
			return fmt.Errorf("%s ended (%s) with this log:\n%s", p.Command[0], s.process.ProcessState, s.Log())
		case <-deadline:
			s.Stop()
			return fmt.Errorf("after %s, %s has still not started:\n%s", startLimit, p.Command[0], s.Log())
		}
	}
	return nil
}

// Log returns what the server has logged so far.
func (s *Server) Log() string {
	text, err := os.ReadFile(s.logPath)
	if err != nil {
		return err.Error()
	}
	return string(text)
}

// PID returns the id of the process.
func (s *Server) PID() int { return s.process.Process.Pid }

// Stop ends the process in good order and waits for it. It may be called again.
func (s *Server) Stop() {
	s.interrupt()
	<-s.exited
}

// Kill is Stop without giving the process time to save anything.
func (s *Server) Kill() {
	_ = s.process.Process.Kill() // it may have ended already
	s.Stop()
}

// FreeAddresses returns loopback addresses. It holds each port until all are chosen, so that they differ.
func FreeAddresses(count int) (addresses []string, err error) {
	for range count {
		listener, listenErr := net.Listen("tcp", "127.0.0.1:0")
		if listenErr != nil {
			return nil, listenErr
		}
		defer func() { err = errors.Join(err, listener.Close()) }()
		addresses = append(addresses, listener.Addr().String())
	}
	return addresses, nil
}

// Main runs a program with a temporary directory, which it removes afterwards,
// after an interrupt too. It exits with 1 if the program fails.
func Main(program func(ctx context.Context, dir string) error) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	dir, err := os.MkdirTemp("", "hookwall-")
	if err == nil {
		err = errors.Join(program(ctx, dir), os.RemoveAll(dir))
	}
	if ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "Failed:", err)
		os.Exit(1)
	}
}
