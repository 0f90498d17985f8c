package storetest

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

// A walk is one seeded series of random steps. Each does the same to a store and to a model, and compares the answers.
type walk struct {
	*testing.T
	subject Subject
	random  *rand.Rand
	step    int
	met     map[string]bool
}

// runWalks takes a walk for each seed, with the step that begin returns. Each must meet all of the cases.
func runWalks(t *testing.T, open func(*testing.T) Subject, seeds uint64, steps int, cases string, begin func(*walk) (step func())) {
	for seed := range seeds {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			w := &walk{T: t, subject: open(t), random: rand.New(rand.NewPCG(seed, 0)), met: map[string]bool{}}
			for step := begin(w); w.step < steps && !t.Failed(); w.step++ {
				step()
			}
			w.expect("the list of the cases met", strings.Join(slices.Sorted(maps.Keys(w.met)), ", "), cases, nil)
		})
	}
}

func pick[T any](random *rand.Rand, among ...T) T { return among[random.IntN(len(among))] }

// expect compares two values as they print.
func (w *walk) expect(what string, got, want any, err error) {
	w.Helper()
	if got, want := fmt.Sprintf("%+v", got), fmt.Sprintf("%+v", want); got != want || err != nil {
		w.Errorf("step %d: %s gave error %v and\n%s\nwant\n%s", w.step, what, err, got, want)
	}
}

// note records that the walk has met a case.
func (w *walk) note(what string, met bool) {
	if met {
		w.met[what] = true
	}
}
