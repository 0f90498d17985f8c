package embedded

import (
	"bytes"
	"encoding/binary"
	"errors"
	"math/rand/v2"
	"os"
	"runtime"
	"testing"
	"testing/synctest"

	"github.com/caddyhookwall/caddy-hookwall/internal/store"
)

var native = binary.NativeEndian

// freeListOf returns the offset of a file's list of free pages.
func freeListOf(raw []byte) int {
	meta := raw
	if native.Uint64(raw[pageSize+64:]) > native.Uint64(raw[64:]) {
		meta = raw[pageSize:]
	}
	return int(native.Uint64(meta[48:])) * pageSize
}

// Left to itself, bbolt would exhaust the stack or the memory over these, or lose records without an error.
func TestPagesThatGoBadWhileInUse(t *testing.T) {
	// Each gets the file, and the offsets of the rows' branch and of their last leaf.
	for name, spoil := range map[string]func(raw []byte, branch, leaf int){
		"a branch that leads to itself": func(raw []byte, branch, _ int) {
			for i := range int(native.Uint16(raw[branch+10:])) {
				copy(raw[branch+24+16*i:], raw[branch:][:8])
			}
		},
		"a huge value":     func(raw []byte, _, leaf int) { native.PutUint32(raw[leaf+28:], 1<<29) },
		"a huge leaf":      func(raw []byte, _, leaf int) { native.PutUint32(raw[leaf+12:], 1<<22) },
		"a huge free list": func(raw []byte, _, _ int) { native.PutUint32(raw[freeListOf(raw)+12:], 1<<22) },
		"a lower count":    func(raw []byte, _, leaf int) { native.PutUint16(raw[leaf+10:], 1) },
	} {
		t.Run(name, func(t *testing.T) {
			const count = 100
			f := newFixture(t)
			var additions []store.Addition
			for n := range count {
				additions = append(additions, store.Addition{Message: []byte{1}, Jobs: []store.NewJob{{Job: queued(n, 1), MaxSize: roomy}}})
			}
			must(t, f.Add(t.Context(), additions...))
			f.spoil(t, func(t *testing.T, file *os.File, raw []byte) {
				must(t, f.file.view(func(t *tables) error {
					branch := int(t.jobs.at(nil).Root()) * pageSize
					spoil(raw, branch, int(native.Uint64(raw[branch+8+16*int(native.Uint16(raw[branch+10:])):]))*pageSize)
					return nil
				}))
				_, err := file.WriteAt(raw, 0)
				must(t, err)
			})
			var before, after runtime.MemStats
			runtime.ReadMemStats(&before)
			must(t, f.enqueue(count, 1))
			runtime.ReadMemStats(&after)
			if used := after.TotalAlloc - before.TotalAlloc; used > 64<<20 {
				t.Errorf("it took %d bytes of memory", used)
			}
			f.expectLoss("was damaged")
			expectEqual(t, "the jobs", len(f.lease(orders, store.New)), count+1)
		})
	}
}

func TestNoSoundLayoutCountsAsDamage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for seed, longest := range []int{8, 300, 1500, 9000} {
			f, random := newFixture(t), rand.New(rand.NewPCG(uint64(seed), 2))
			f.file.db.NoSync = true
			for round := range 100 {
				must(t, f.file.update(func(tables *tables) error {
					f.file.db.NoFreelistSync = round%3 == 0
					into := tables.table([]tableID{messagesTable, endpointIndexTable}[round%2])
					for range random.IntN(100) * (1 - round/20%2) {
						key := append(binary.BigEndian.AppendUint32(nil, random.Uint32()), bytes.Repeat([]byte{1}, random.IntN(longest))...)
						must(t, into.put(key, make([]byte, random.IntN(200))))
					}
					for _, key := range into.keys(nil, []byte{byte(random.IntN(256) * (round % 5 % 2))}, 1+random.IntN(40+200*(round/20%2))) {
						must(t, into.delete(key))
					}
					return nil
				}))
				if round%3 != 2 {
					f.file.resurvey(func() {}, nil)
				}
			}
			must(t, f.file.view(f.file.checkOwn))
		}
	})
}

// Format 1 has no checksum to fail, so a repair must not copy what would call for the next.
func TestRepairEndsTheDamageInAJobsReceipt(t *testing.T) {
	f := format1Fixture(t, func(c *change) {
		must(t, errors.Join(c.replace(nil, &row{Job: queued(1, 1), Receipt: []byte{1}}), c.messages.write(queued(1, 1).ID.Message, []byte{1})))
	})
	f.open()
	f.move(1, store.Delivered)
	f.expectLoss("was damaged", "receipts")
}
