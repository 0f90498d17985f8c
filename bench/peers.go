package main

import (
	"embed"
	"errors"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/caddyhookwall/caddy-hookwall/internal/launch"
)

//go:embed peers
var peerFiles embed.FS

// Debian has these outside an ordinary user's PATH.
const (
	debianNginx = "/usr/sbin/nginx"
	debianNJS   = "/usr/lib/nginx/modules/ngx_http_js_module.so"
)

func findNginx() (string, error) {
	if _, err := os.Stat(debianNJS); err != nil {
		return "", errors.New("it needs Debian's `nginx` and `libnginx-mod-http-js`")
	}
	return versionOf(debianNginx, "-v")
}

func startNginx(t *trial) (*launch.Server, error) {
	return t.startPeer(debianNginx, "-p", "${DIR}", "-c", "${DIR}/nginx.conf", "-e", "stderr")
}

func findWebhook() (string, error) {
	for _, program := range [...]string{"webhook", "curl"} {
		if _, err := exec.LookPath(program); err != nil {
			return "", errors.New("it needs `webhook` and `curl`, which Debian has")
		}
	}
	return versionOf("webhook", "-version")
}

func startWebhook(t *trial) (*launch.Server, error) {
	return t.startPeer("webhook", "-ip", "127.0.0.1", "-port", "${PORT}", "-hooks", "${DIR}/hooks.json")
}

func versionOf(program, argument string) (string, error) {
	version, err := exec.Command(program, argument).CombinedOutput()
	return strings.TrimSpace(string(version)), err
}

// startPeer fills in the variables of the arguments and of the files in peers, and waits for an answer.
func (t *trial) startPeer(command ...string) (*launch.Server, error) {
	addresses, err := launch.FreeAddresses(1)
	if err != nil {
		return nil, err
	}
	_, port, _ := strings.Cut(addresses[0], ":")
	variables := strings.NewReplacer("${DIR}", t.dir, "${PORT}", port, "${BACKEND}", t.backend.Addr().String(),
		"${SECRET}", secret, "${NJS}", debianNJS)
	if err := writePeerFiles(t.dir, variables); err != nil {
		return nil, err
	}
	for i := range command {
		command[i] = variables.Replace(command[i])
	}
	s := &launch.Server{Site: addresses[0]}
	answers := func() bool {
		answer, err := http.Head("http://" + s.Site)
		return err == nil && answer.Body.Close() == nil
	}
	return s, s.Run(t.ctx, launch.Program{Command: command, LogPath: filepath.Join(t.dir, "peer.log"), IsReady: answers})
}

func writePeerFiles(dir string, variables *strings.Replacer) error {
	files, err := peerFiles.ReadDir("peers")
	for _, file := range files {
		text, readErr := peerFiles.ReadFile("peers/" + file.Name())
		err = errors.Join(err, readErr, os.WriteFile(filepath.Join(dir, file.Name()), []byte(variables.Replace(string(text))), 0o644))
	}
	return err
}
