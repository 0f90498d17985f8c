package e2e

import (
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
)

// giteaSettings take a host and a port. Gitea listens there alone, and connects only to loopback.
// With one worker it sends its webhooks in the order of their events.
const giteaSettings = `
[server]
HTTP_ADDR = %[1]s
HTTP_PORT = %[2]s
ROOT_URL = http://%[1]s:%[2]s/
OFFLINE_MODE = true
DISABLE_SSH = true
[database]
DB_TYPE = sqlite3
SQLITE_JOURNAL_MODE = WAL
SQLITE_TIMEOUT = 60000
[security]
INSTALL_LOCK = true
[picture]
DISABLE_GRAVATAR = true
ENABLE_FEDERATED_AVATAR = false
[mailer]
ENABLED = false
[openid]
ENABLE_OPENID_SIGNIN = false
[repository]
DISABLE_MIGRATIONS = true
[cron.update_checker]
ENABLED = false
[indexer]
ISSUE_INDEXER_TYPE = db
[webhook]
ALLOWED_HOST_LIST = loopback
DELIVER_TIMEOUT = 60
[queue.webhook_sender]
MAX_WORKERS = 1
[log]
LEVEL = warn
`

// A giteaServer is a real Gitea, with a directory of its own as its home.
type giteaServer struct {
	t       *testing.T
	binary  string
	dir     string
	address string
	account *syscall.Credential // nil for the test's own
}

func startGitea(t *testing.T, binary string) *giteaServer {
	// Only its owner can reach a t.TempDir.
	dir, err := os.MkdirTemp("", "hookwall-gitea")
	must(t, err)
	t.Cleanup(func() { must(t, os.RemoveAll(dir)) })
	g := &giteaServer{t: t, binary: binary, dir: dir, address: freeAddress(t)}
	host, port, err := net.SplitHostPort(g.address)
	must(t, err)
	must(t, os.WriteFile(filepath.Join(dir, "app.ini"), fmt.Appendf(nil, giteaSettings, host, port), 0o600))
	if os.Geteuid() == 0 {
		g.handToNobody()
	}
	startProgram(t, g.command("web"), "http://"+g.address+"/api/healthz")
	return g
}

// handToNobody has Gitea run as the user nobody, since it refuses to run as root. That user gets
// the directory, and in it a copy of the program, which may be installed where only root can look.
func (g *giteaServer) handToNobody() {
	nobody, err := user.Lookup("nobody")
	must(g.t, err)
	uid, err := strconv.ParseUint(nobody.Uid, 10, 32)
	must(g.t, err)
	gid, err := strconv.ParseUint(nobody.Gid, 10, 32)
	must(g.t, err)
	g.account = &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}
	copied := filepath.Join(g.dir, "gitea")
	outputOf(g.t, exec.Command("cp", g.binary, copied))
	outputOf(g.t, exec.Command("chown", "-R", nobody.Uid+":"+nobody.Gid, g.dir))
	g.binary = copied
}

func (g *giteaServer) command(args ...string) *exec.Cmd {
	cmd := exec.CommandContext(g.t.Context(), g.binary, append([]string{"--work-path", g.dir, "--config", filepath.Join(g.dir, "app.ini")}, args...)...)
	cmd.Dir, cmd.Env = g.dir, bareEnvironment(g.dir)
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: g.account}
	return cmd
}

// bareEnvironment keeps the developer's proxies and git settings from a command.
func bareEnvironment(home string) []string {
	return []string{"PATH=" + os.Getenv("PATH"), "HOME=" + home, "GIT_CONFIG_NOSYSTEM=1"}
}

// outputOf runs a command that must succeed.
func outputOf(t *testing.T, cmd *exec.Cmd) string {
	t.Helper()
	output, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", cmd, err, output)
	}
	return strings.TrimSpace(string(output))
}

// A giteaUser works with Gitea through its API and git.
type giteaUser struct {
	t    *testing.T
	name string
	url  string // Gitea's, with the user's credentials
	dir  string // where git runs
}

func (g *giteaServer) addUser(name string) *giteaUser {
	const password = "password-of-the-e2e-tests"
	outputOf(g.t, g.command("admin", "user", "create", "--username", name, "--email", name+"@example.com",
		"--password", password, "--must-change-password=false"))
	u := &giteaUser{g.t, name, "http://" + name + ":" + password + "@" + g.address, g.t.TempDir()}
	// A token spares Gitea the hashing of the password for each request.
	var token struct{ SHA1 string }
	must(g.t, json.Unmarshal([]byte(u.call(http.MethodPost, "/v1/users/"+name+"/tokens", `{"name":"test","scopes":["all"]}`)), &token))
	u.url = "http://" + name + ":" + token.SHA1 + "@" + g.address
	return u
}

// call takes a path below /api.
func (u *giteaUser) call(method, path, body string) string {
	u.t.Helper()
	return callProgram(u.t, method, u.url+"/api"+path, body)
}

func (u *giteaUser) git(args ...string) string {
	u.t.Helper()
	identity := []string{"-c", "user.name=" + u.name, "-c", "user.email=" + u.name + "@example.com"}
	cmd := exec.CommandContext(u.t.Context(), "git", append(identity, args...)...)
	cmd.Dir, cmd.Env = u.dir, bareEnvironment(u.dir)
	return outputOf(u.t, cmd)
}

// commit writes one file and commits it.
func (u *giteaUser) commit(file, content string) {
	u.t.Helper()
	path := filepath.Join(u.dir, file)
	must(u.t, os.MkdirAll(filepath.Dir(path), 0o700))
	must(u.t, os.WriteFile(path, []byte(content), 0o600))
	u.git("add", file)
	u.git("commit", "--message", "Write "+file)
}
