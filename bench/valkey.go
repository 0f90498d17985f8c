package main

import (
	"cmp"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/caddyhookwall/caddy-hookwall/internal/store/valkey/valkeytest"
)

const (
	onValkey = "store valkey {$VALKEY_URL}"
	// syncEachSecond is the nearest to the embedded store, which syncs inline receipts in batches.
	syncEachSecond = "appendonly yes\nappendfsync everysec"
)

func findValkey() (version string, err error) {
	programs := valkeytest.Programs()
	if len(programs) == 0 {
		return "", valkeytest.ErrMissing
	}
	output, err := exec.Command(programs[0], "--version").Output()
	version, _, _ = strings.Cut(string(output), " sha=")
	return version, err
}

func startValkey(settings string) step {
	return func(t *trial) (err error) {
		dir := filepath.Join(t.dir, "valkey")
		if err := os.Mkdir(dir, 0o755); err != nil {
			return err
		}
		if t.valkey, err = valkeytest.Launch(valkeytest.Programs()[0], dir, settings); err == nil {
			t.env, t.cleanups = append(t.env, "VALKEY_URL="+t.valkey.URL()), append(t.cleanups, t.valkey.Kill)
		}
		return err
	}
}

// sendNewToValkey is sendNew, and also takes the memory that the server needs for it.
func sendNewToValkey(t *trial) error {
	empty, err := t.storeMemory()
	if err = cmp.Or(err, sendNew(t)); err != nil {
		return err
	}
	full, err := t.storeMemory()
	t.sample[storeBytes] = (full - empty) / float64(t.load.answered.Load())
	return err
}

// storeMemory is the server's bytes, without its buffers.
func (t *trial) storeMemory() (float64, error) {
	used, usedErr := t.valkey.Info("used_memory")
	clients, clientsErr := t.valkey.Info("mem_clients_normal")
	log, logErr := t.valkey.Info("mem_aof_buffer")
	return used - clients - log, cmp.Or(usedErr, clientsErr, logErr)
}

// storeCPUTime is zero without a server.
func (t *trial) storeCPUTime() time.Duration {
	if t.valkey == nil {
		return 0
	}
	return cpuTime(t.valkey.PID())
}
