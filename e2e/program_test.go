package e2e

import (
	"context"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

// A program is a server other than Caddy that runs until the test ends.
type program struct {
	t       *testing.T
	logFile string
}

// findProgram returns the path of the first of these names that is on PATH.
func findProgram(t *testing.T, names ...string) string {
	t.Helper()
	for _, name := range names {
		if path, err := exec.LookPath(name); err == nil {
			return path
		}
	}
	lacks(t, names[0]+" is not on PATH: `bash .ci/run tools` puts it in .ci/bin")
	return ""
}

// startProgram runs cmd, which must have the test's context, and returns once readyURL answers 200.
func startProgram(t *testing.T, cmd *exec.Cmd, readyURL string) *program {
	t.Helper()
	name := filepath.Base(cmd.Path)
	p := &program{t, filepath.Join(t.TempDir(), "log")}
	log, err := os.Create(p.logFile)
	must(t, err)
	cmd.Stdout, cmd.Stderr = log, log
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	cmd.WaitDelay = patience
	must(t, cmd.Start())
	must(t, log.Close())
	running, exited := context.WithCancel(context.Background())
	go func() {
		_ = cmd.Wait() // the log tells why
		exited()
	}()
	t.Cleanup(func() {
		<-running.Done()
		if log := p.log(); t.Failed() {
			t.Logf("the end of %s's log:\n%s", name, log[max(0, len(log)-3000):])
		}
	})
	eventually(t, name+" to start", func() bool {
		if running.Err() != nil {
			t.Fatalf("%s exited at start", name)
		}
		return readAnswer(programClient.Get(readyURL)).status == http.StatusOK
	})
	return p
}

var programClient = &http.Client{Timeout: patience}

// log returns all that the program has printed.
func (p *program) log() string {
	content, err := os.ReadFile(p.logFile)
	if err != nil {
		p.t.Error(err)
	}
	return string(content)
}

// callProgram sends JSON to a program's API, and returns the body of its answer, which must be a 2xx.
func callProgram(t *testing.T, method, url, body string) string {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), method, url, strings.NewReader(body))
	must(t, err)
	request.Header.Set("Content-Type", "application/json")
	got := readAnswer(programClient.Do(request))
	if got.err != nil || got.status/100 != 2 {
		t.Fatalf("%s %s gave %d %s %v", method, request.URL.Path, got.status, got.body, got.err)
	}
	return got.body
}
