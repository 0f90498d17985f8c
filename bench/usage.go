package main

import (
	"fmt"
	"os"
	"runtime"
	"strconv"
	"strings"
	"time"

	"github.com/prometheus/procfs"
)

const (
	// tick is the unit of the times in /proc.
	tick        = 10 * time.Millisecond
	memoryEvery = 25 * time.Millisecond
)

// family is a process and the workers that its main thread started. It is empty on systems other than Linux.
func family(pid int) (members []procfs.Proc) {
	children, _ := os.ReadFile(fmt.Sprintf("/proc/%[1]d/task/%[1]d/children", pid))
	for _, text := range append(strings.Fields(string(children)), strconv.Itoa(pid)) {
		id, _ := strconv.Atoi(text)
		if member, err := procfs.NewProc(id); err == nil {
			members = append(members, member)
		}
	}
	return members
}

// cpuTime is the user and system time so far, with that of the commands that have been run.
func cpuTime(pid int) (total time.Duration) {
	for _, member := range family(pid) {
		stat, _ := member.Stat() // one that has ended counts as nothing
		total += time.Duration(int(stat.UTime+stat.STime)+stat.CUTime+stat.CSTime) * tick
	}
	return total
}

// stolenSeconds is how long the host of a virtual machine has kept each of its CPUs waiting, on average.
func stolenSeconds() float64 {
	system, _ := procfs.NewDefaultFS()
	stat, _ := system.Stat() // only Linux has it
	return stat.CPUTotal.Steal / float64(runtime.NumCPU())
}

// watchMemory samples until peak is called, since Linux keeps no high-water mark without mapped files.
func watchMemory(members []procfs.Proc) (peakMiB func() float64) {
	stop, result := make(chan struct{}), make(chan uint64)
	go func() {
		for peak := uint64(0); ; {
			var now uint64
			for _, member := range members {
				status, _ := member.NewStatus() // one that has ended counts as nothing
				now += status.RssAnon
			}
			peak = max(peak, now)
			select {
			case <-stop:
				result <- peak
				return
			case <-time.After(memoryEvery):
			}
		}
	}()
	return func() float64 {
		close(stop)
		return float64(<-result) / (1 << 20)
	}
}
