package hookwall_test

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"testing"
	"time"

	bolt "go.etcd.io/bbolt"

	"github.com/caddyhookwall/caddy-hookwall/internal/store/embedded"
)

var keepStore = flag.Bool("keep-store", false, "add a store of this build's format to testdata/stores")

const (
	storesDirectory = "testdata/stores"
	// These are in Caddy's data directory.
	storeFile = "hookwall/hookwall.db"
	keysFile  = "hookwall_keys/encryption_keys"
)

// A keptStore is a data directory as one release left it, and what that release said of it.
type keptStore struct {
	File []byte `json:"-"`
	Keys string `json:"encryption_keys"`
	// WithNonce is the header of a request that has been delivered.
	WithNonce http.Header `json:"with_nonce"`
	// Answers are the API's, by URL.
	Answers map[string]json.RawMessage `json:"answers"`
}

func TestReleasedStoresOpenWhole(t *testing.T) {
	files, err := filepath.Glob(filepath.Join(storesDirectory, "*.db.gz"))
	if err != nil || len(files) == 0 {
		t.Fatalf("no stores: %v", err)
	}
	for _, file := range files {
		name := file[:len(file)-len(".db.gz")]
		t.Run(filepath.Base(name), func(t *testing.T) { checkStore(t, loadStore(t, name)) })
	}
}

func TestThisFormatHasAReleasedStore(t *testing.T) {
	kept := writeStore(t)
	checkStore(t, kept)
	name := filepath.Join(storesDirectory, "format-"+kept.format(t))
	_, err := os.Stat(name + ".db.gz")
	switch {
	case err != nil && *keepStore && !t.Failed():
		kept.save(t, name)
	case err != nil:
		t.Errorf("%v: see %s/README.md", err, storesDirectory)
	case *keepStore:
		t.Errorf("%s exists, and a released store is never written again", name)
	}
}

// format also checks that the store leaves no kind of record out.
func (k keptStore) format(t *testing.T) (version string) {
	t.Helper()
	db, err := bolt.Open(filepath.Join(k.unpack(t), storeFile), 0, &bolt.Options{ReadOnly: true})
	must(t, err)
	defer func() { must(t, db.Close()) }()
	must(t, db.View(func(tx *bolt.Tx) error {
		version = string(tx.Bucket([]byte("meta")).Get([]byte("format_version")))
		return tx.ForEach(func(name []byte, bucket *bolt.Bucket) error {
			if bucket.Stats().KeyN == 0 {
				return fmt.Errorf("writeStore puts nothing into the bucket %q", name)
			}
			return nil
		})
	}))
	return version
}

// unpack returns a new data directory.
func (k keptStore) unpack(t *testing.T) string {
	t.Helper()
	dir := t.TempDir()
	for name, content := range map[string][]byte{storeFile: k.File, keysFile: []byte(k.Keys)} {
		must(t, os.Mkdir(filepath.Join(dir, filepath.Dir(name)), 0o700))
		must(t, os.WriteFile(filepath.Join(dir, name), content, 0o600))
	}
	return dir
}

func (k keptStore) save(t *testing.T, name string) {
	t.Helper()
	var packed bytes.Buffer
	packer := gzip.NewWriter(&packed)
	_, err := packer.Write(k.File)
	must(t, cmp.Or(err, packer.Close()))
	facts, err := json.MarshalIndent(k, "", "\t")
	must(t, err)
	must(t, os.WriteFile(name+".db.gz", packed.Bytes(), 0o644))
	must(t, os.WriteFile(name+".json", append(facts, '\n'), 0o644))
}

func loadStore(t *testing.T, name string) (k keptStore) {
	t.Helper()
	must(t, json.Unmarshal([]byte(readText(t, name+".json")), &k))
	packed, err := os.ReadFile(name + ".db.gz")
	must(t, err)
	unpacker, err := gzip.NewReader(bytes.NewReader(packed))
	must(t, err)
	k.File, err = io.ReadAll(unpacker)
	must(t, err)
	return k
}

// writeStore makes one of everything that a store holds. Released stores were
// written by it, so add to it and change nothing.
func writeStore(t *testing.T) (kept keptStore) {
	dir := t.TempDir()
	runShop(t, dir, moodyApplication, 0, func(s shop) {
		s.want("201 first", s.stripe("/inline", "evt_1", "paid"))
		s.want("201 first", s.github("one", `{"ref":"main"}`))
		s.want("201 first", s.stripe("/replies", "evt_1", "paid"))
		withNonce := s.signed("/nonces", "rfc9421", secret, "one", `{}`)
		kept.WithNonce = withNonce.Header.Clone()
		s.want("201 first", withNonce)
		s.want("201 first", s.mailgun(`{"id":"one"}`))
		s.want("200 duplicate", s.github("copy", `{"ref":"main"}`))

		s.want("202", s.stripe("/queued", "evt_paid", "paid"))
		s.want("202", s.stripe("/queued", "evt_busy", "busy"))
		s.want("202", s.stripe("/hasty", "evt_broken", "broken"))
		s.api("POST pause", `{"endpoint":"paused"}`)
		s.want("202", s.signed("/paused?shop=a%2Fb", "stripe", secret, "", largeBody))

		rotated := s.createEndpoint(rotatedKey, `"name":"Káva","owner":"acme","rate_limit":7,"max_body":4096,"tolerance":60`)
		s.want("202", s.managed(rotatedKey, oldSecret, "one"))
		s.api("POST endpoints/"+rotated+"/rotate", `{"secret":"`+newSecret+`"}`)
		s.api("POST endpoints/"+rotated+"/rotate", `{"key":"`+newKey+`"}`)
		s.api("POST endpoints/"+s.createEndpoint(disabledKey, `"owner":"acme"`)+"/disable", `{}`)
		s.api("DELETE endpoints/"+s.createEndpoint(deletedKey, `"owner":"other"`), "")

		time.Sleep(30 * time.Second) // on the test's own clock, for /hasty to give up
		kept.Answers = s.everything()
	})
	var err error
	kept.File, err = os.ReadFile(filepath.Join(dir, storeFile))
	must(t, err)
	kept.Keys = readText(t, filepath.Join(dir, keysFile))
	return kept
}

func checkStore(t *testing.T, kept keptStore) {
	version := kept.format(t)
	after := func(name string, elapsed time.Duration, check func(shop)) {
		t.Run(name, func(t *testing.T) { runShop(t, kept.unpack(t), echoingApplication, elapsed, check) })
	}
	for _, hidden := range []string{oldSecret, newSecret, rotatedKey, newKey} {
		if bytes.Contains(kept.File, []byte(hidden)) {
			t.Errorf("the store holds %s in the clear", hidden)
		}
	}
	after("every record reads as it did", time.Minute, func(s shop) {
		t := s.t
		for target, then := range kept.Answers {
			var want, got any
			must(t, cmp.Or(json.Unmarshal(then, &want), json.Unmarshal(s.api("GET "+target, ""), &got)))
			wantAllOf(t, target, want, got)
		}
		contents, err := embedded.SaveBackup(t.Context(), filepath.Join(t.TempDir(), "backup"), bytes.NewReader(s.api("GET backup", "")))
		if err != nil || contents.Deliveries != 5 {
			t.Errorf("a backup holds %+v: %v", contents, err)
		}
	})
	after("receipts", time.Minute, func(s shop) {
		s.want("200 duplicate", s.stripe("/inline", "evt_1", "paid"))
		s.want("409 idempotency_key_reused", s.signed("/nonces", "rfc9421", secret, "one", `{"changed":1}`))
		s.want("200 echo", s.stripe("/inline", "evt_2", "paid"))
		s.want("200 duplicate", s.github("swapped", `{"ref":"main"}`))
		s.want("200 echo", s.github("one", `{"ref":"other"}`))
		s.want("201 text/first first", s.stripe("/replies", "evt_1", "paid"))
		again := s.signed("/nonces", "rfc9421", secret, "one", `{}`)
		again.Header = kept.WithNonce.Clone()
		s.want("401 replayed", again)
		s.want("401 replayed", s.mailgun(`{"id":"swapped"}`))
		s.want("200 duplicate", s.stripe("/queued", "evt_paid", "paid"))
		s.want("200 duplicate", s.stripe("/queued", "evt_busy", "busy"))
	})
	after("facts and notes, from format 2 on", time.Minute, func(s shop) {
		if version == "1" {
			s.want("200 duplicate", s.stripe("/inline/eu", "evt_1", "paid"))
			return
		}
		s.want("409 duplicate", s.stripe("/inline/eu", "evt_1", "paid"))
		s.api("POST forget", `{"endpoint":"github","id":"copy"}`)
		s.want("200 echo", s.github("copy", `{"ref":"main"}`))
	})
	after("receipts expire on time", 8*24*time.Hour, func(s shop) {
		s.want("200 echo", s.stripe("/inline", "evt_1", "paid"))
		s.want("200 duplicate", s.signed("/paused", "stripe", secret, "", largeBody))
	})
	after("deliveries", time.Minute, func(s shop) {
		s.wantDelivery("evt_paid", "delivered 1 first")
		s.wantDelivery("evt_busy", "pending 1 later")
		s.wantDelivery("evt_large", "pending 0")
		s.wantDelivery("evt_broken", "dead 2 oops")
		s.api("POST deliveries/replay", `{"state":"dead"}`)
		s.wantDelivery("evt_broken", `delivered 3 echo /hasty kept {"id":"evt_broken","type":"broken"}`)
	})
	after("a retry comes when it is due, and a pause holds", 2*time.Hour, func(s shop) {
		s.wantDelivery("evt_busy", `delivered 2 echo /queued kept {"id":"evt_busy","type":"busy"}`)
		s.wantDelivery("evt_large", "pending 0")
		s.api("POST resume", `{"endpoint":"paused"}`)
		if d := s.wantDelivery("evt_large", "delivered 1 echo /paused?shop=a%2Fb kept"); string(d.Request.Body) != largeBody {
			s.t.Errorf("the body has changed, and has %d bytes", len(d.Request.Body))
		}
	})
	after("endpoints during an overlap", time.Minute, func(s shop) {
		s.want("200 duplicate", s.managed(newKey, newSecret, "one"))
		s.want("202", s.managed(rotatedKey, oldSecret, "two"))
		s.want("401", s.managed(newKey, secret, "three"))
		s.want("404", s.managed(disabledKey, oldSecret, "one"))
		s.want("404", s.managed(deletedKey, oldSecret, "one"))
		s.api("POST endpoints/"+s.endpointIDs("state=disabled")[0]+"/enable", `{}`)
		s.api("POST endpoints/"+s.endpointIDs("state=deleted")[0]+"/restore", `{}`)
		s.want("202", s.managed(disabledKey, oldSecret, "one"))
		s.want("202", s.managed(deletedKey, oldSecret, "one"))
	})
	after("endpoints after an overlap", 25*time.Hour, func(s shop) {
		s.want("404", s.managed(rotatedKey, newSecret, "two"))
		s.want("401", s.managed(newKey, oldSecret, "two"))
		s.want("202", s.managed(newKey, newSecret, "two"))
	})
}

// wantAllOf compares decoded JSON, and allows for the fields that later releases add.
func wantAllOf(t *testing.T, place string, want, got any) {
	t.Helper()
	switch want := want.(type) {
	case map[string]any:
		fields, _ := got.(map[string]any)
		for name, value := range want {
			wantAllOf(t, place+" "+name, value, fields[name])
		}
	case []any:
		items, _ := got.([]any)
		if len(items) != len(want) {
			t.Errorf("%s has %d items, and had %d", place, len(items), len(want))
			return
		}
		for i, value := range want {
			wantAllOf(t, fmt.Sprint(place, " ", i), value, items[i])
		}
	default:
		if got != want {
			t.Errorf("%s is %.80v, and was %.80v", place, got, want)
		}
	}
}
