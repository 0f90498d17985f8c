package e2e

import (
	"bytes"
	"compress/gzip"
	"encoding/hex"
	"errors"
	"flag"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/caddyhookwall/caddy-hookwall/internal/store/valkey/valkeytest"
)

var keepStores = flag.Bool("keep-stores", false, "have HOOKWALL_CADDY, which must write format 1, make the stores that are missing")

const (
	format1Stores = "../testdata/stores/format-1."
	// format1Life outlasts any use of these stores, which go by the real clock.
	format1Life = "dedupe 20000d\n"
	format1Key  = "KeyOfTheManagedEndpointInFormat1"
)

func format1Config(global string, app *backend) config {
	queue := format1Life + "queue\n"
	return config{global: global, site: stripeEndpoint(format1Life+"on_duplicate replay") +
		"hookwall /github github {env.SECRET} {\n" + format1Life + "}\n" +
		"hookwall /token bearer {env.SECRET} {\n" + format1Life + "}\n" + hmacEndpoint("/idless", format1Life) +
		"hookwall /queued github {env.SECRET} {\n" + queue + "}\nhookwall /paused github {env.SECRET} {\n" + queue + "}\n" +
		billingSite(app, format1Life) + app.proxy}
}

// format1Deliveries were each answered 200 inline.
func format1Deliveries() []delivery {
	return []delivery{
		gitHubPush("/github", "a", "push"),
		gitHubEvent("/github", "membership", `{"action":"added"}`, "membership"),
		gitHubEvent("/github", "workflow_dispatch", `{"inputs":{}}`, "dispatch"),
		withToken("/token", `{"db":"down"}`),
		gitHubEvent("/idless", "", `{"db":"down"}`, ""),
		jsonDelivery("/webhooks/"+format1Key, "{}").signed("standard_webhooks", secret, "msg_1"),
	}
}

func writeFormat1(t *testing.T, s *server, app *backend) {
	s.manage(t, "create", "--handler", "billing", "--secret", secret, "--key", format1Key)
	for _, d := range append(format1Deliveries(), stripeEvent("/hook", "evt_whole")) {
		s.send(d).want(t, delivered)
	}
	s.operate("pause", "paused").want(t, 0)
	s.enqueue(t, gitHubPush("/paused", "b", "pending"))
	s.enqueue(t, gitHubPush("/queued", "c", "delivered"))
	s.awaitQueue(t, "queued", 0, 0, 1)
	app.answerWith(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, strings.Repeat("x", 20<<10)) })
	s.send(stripeEvent("/hook", "evt_cut"))
	s.stop()
}

func checkFormat1(t *testing.T, s *server, app *backend) {
	for _, d := range append(format1Deliveries(),
		gitHubPush("/github/below", "a", "swapped"), gitHubEvent("/github", "membership", `{"after":"a","commits":[]}`, "retyped"),
		stripeEvent("/hook", "evt_cut"), gitHubPush("/paused", "b", "swapped"), gitHubPush("/queued", "c", "delivered"),
	) {
		if got := s.send(d).outcome(); got != duplicate {
			t.Errorf("a copy of %s at %s got %.80s", d.body, d.target, got)
		}
	}
	// This is the kept reply, for a variant and a path that the receipt knows nothing of.
	s.send(jsonDelivery("/hook/below", eventBody("evt_whole", "other")).signed("stripe", secret, "")).want(t, delivered)
	app.wantCount(t, 0)

	s.send(gitHubEvent("/github", "workflow_dispatch", `{"inputs":{}}`, "another dispatch")).want(t, delivered)
	s.operate("forget", "github", "swapped").want(t, 0)
	s.send(gitHubPush("/github", "a", "swapped")).want(t, delivered)
	s.operate("resume", "paused").want(t, 0)
	s.awaitQueue(t, "paused", 0, 0, 1)
	s.operate("deliveries", "replay", "--endpoint", "paused", "--sender-id", "pending").want(t, 0)
	app.awaitCount(t, 4)
	s.send(gitHubPush("/paused", "b", "pending")).want(t, duplicate)
	s.send(gitHubPush("/queued", "c", "swapped")).want(t, duplicate)
}

func TestFormat1StillStopsItsDuplicates(t *testing.T) {
	t.Parallel()
	t.Run("embedded", func(t *testing.T) {
		t.Parallel()
		app := startBackend(t)
		s := newCaddy(t, format1Config("hookwall {\nencryption_key {env.SECRET}\nstore embedded .\n}", app))
		s.writeFile("hookwall.db", string(keptStore(t, "embedded.gz", func() []byte {
			s.start()
			writeFormat1(t, s, app)
			file, err := os.ReadFile(filepath.Join(s.dir, "hookwall.db"))
			must(t, err)
			return file
		})))
		s.start()
		checkFormat1(t, s, app)
	})
	t.Run("valkey", func(t *testing.T) {
		t.Parallel()
		app, store := startBackend(t), valkeytest.Start(t, valkeytest.Durable)
		s := newCaddy(t, format1Config(onValkey(store.URL()), app))
		for line := range strings.Lines(string(keptStore(t, "valkey.gz", func() []byte {
			s.start()
			writeFormat1(t, s, app)
			return []byte(store.Do(t, "EVAL", dumpAsCommands, "0"))
		}))) {
			command := strings.Fields(line)
			for i, word := range command[1:] {
				argument, err := hex.DecodeString(word)
				must(t, err)
				command[1+i] = string(argument)
			}
			store.Do(t, command...)
		}
		s.start()
		checkFormat1(t, s, app)
	})
}

// keptStore unpacks a released store. With -keep-stores it writes one that is missing, and ends the test.
func keptStore(t *testing.T, name string, write func() []byte) []byte {
	packed, err := os.ReadFile(format1Stores + name)
	if err != nil && *keepStores {
		var buffer bytes.Buffer
		packer := gzip.NewWriter(&buffer)
		_, err := packer.Write(write())
		must(t, errors.Join(err, packer.Close()))
		if !t.Failed() {
			must(t, os.WriteFile(format1Stores+name, buffer.Bytes(), 0o644))
		}
		t.SkipNow()
	}
	must(t, err)
	unpacker, err := gzip.NewReader(bytes.NewReader(packed))
	must(t, err)
	content, err := io.ReadAll(unpacker)
	must(t, err)
	return content
}

// dumpAsCommands lists the commands that rebuild a server's keys, with their
// arguments in hex. Unlike a snapshot, they suit every version of Valkey and Redis.
const dumpAsCommands = `
local lines = {}
local function add(command, ...)
  for _, argument in ipairs({...}) do
    command = command .. ' ' .. string.gsub(argument, '.', function(c) return string.format('%02x', string.byte(c)) end)
  end
  lines[#lines + 1] = command .. '\n'
end
for _, key in ipairs(redis.call('KEYS', '*')) do
  local kind = redis.call('TYPE', key).ok
  if kind == 'string' then add('SET', key, redis.call('GET', key))
  elseif kind == 'hash' then add('HSET', key, unpack(redis.call('HGETALL', key)))
  elseif kind == 'set' then add('SADD', key, unpack(redis.call('SMEMBERS', key)))
  elseif kind == 'list' then add('RPUSH', key, unpack(redis.call('LRANGE', key, 0, -1)))
  else
    local members = redis.call('ZRANGE', key, 0, -1, 'WITHSCORES')
    for i = 1, #members, 2 do add('ZADD', key, members[i + 1], members[i]) end
  end
  local expires = redis.call('PEXPIRETIME', key)
  if expires > 0 then add('PEXPIREAT', key, string.format('%.0f', expires)) end
end
return table.concat(lines)`
