package proc

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strconv"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// clockTick is the unit of times in /proc.
	clockTick = 10 * time.Millisecond
	// execWait is how long a forked process is expected to call exec. Until it does, it
	// shows its parent's pages as its own, and a server would seem to have doubled.
	execWait = time.Second
	// staleAfter is how long the system is trusted not to go round all its process IDs.
	staleAfter = 30 * time.Second
)

// A meter knows which processes descend from some leaders. A process does if it is in
// a leader's session, its parent does, or it carries a leader's marker.
type meter struct {
	leaders map[int]bool
	markers map[string]int // the leader, by marker entry
	members map[int]member // by PID
	files   procReader
}

type member struct {
	leader int
	// started tells it from a later process with the same ID.
	started time.Duration
}

func newMeter(leaders map[int]bool) *meter {
	return &meter{leaders: leaders, markers: map[string]int{}, members: map[int]member{}}
}

// admit adds the descendants among pids, which may also be those of threads or of nothing.
func (m *meter) admit(pids []int) {
	stats := map[int]procStat{}
	for _, pid := range pids {
		// Asking for the session costs far less than opening a file that is not there.
		if _, err := unix.Getsid(pid); err != nil {
			continue
		}
		if stat := m.files.stat(pid); stat.alive && !stat.thread && stat.session != 0 {
			stats[pid] = stat
		}
	}
	maps.DeleteFunc(m.members, func(pid int, known member) bool {
		stat, ok := stats[pid]
		return ok && stat.started != known.started
	})
	parentsFirst := func(a, b int) int { return cmp.Or(cmp.Compare(stats[a].started, stats[b].started), a-b) }
	for _, pid := range slices.SortedFunc(maps.Keys(stats), parentsFirst) {
		if leader := m.leaderOf(pid, stats[pid]); leader != 0 {
			m.members[pid] = member{leader, stats[pid].started}
		}
	}
}

// leaderOf returns zero for a process that descends from no leader.
func (m *meter) leaderOf(pid int, stat procStat) int {
	if m.leaders[stat.session] {
		return stat.session
	}
	if parent, ok := m.members[stat.parent]; ok {
		return parent.leader
	}
	// With no member yet, the process is older than every leader.
	if len(m.members) == 0 || len(m.markers) == 0 {
		return 0
	}
	environ, _ := m.files.read(pid, "environ") // It may be another user's.
	for _, marker := range markersIn(environ) {
		if leader := m.markers[marker]; leader != 0 {
			return leader
		}
	}
	return 0
}

// sizes returns the resident bytes of the members by leader, and forgets those that have ended.
func (m *meter) sizes() map[int]int64 {
	var uptime unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_BOOTTIME, &uptime) // Linux has had this clock for longer than Go needs.
	sizes := map[int]int64{}
	for pid, known := range m.members {
		switch stat := m.files.stat(pid); {
		case !stat.alive || stat.started != known.started:
			delete(m.members, pid)
		case !stat.forked || time.Duration(uptime.Nano())-stat.started > execWait:
			sizes[known.leader] += stat.pages * int64(os.Getpagesize())
		}
	}
	return sizes
}

func measure(leaders map[int]bool) (map[int]int64, error) {
	m := newMeter(leaders)
	for pid := range leaders {
		markers, _ := m.files.markers(pid)
		for _, marker := range markers {
			// Every child inherits the markers of a supervisor that we run under.
			if !slices.Contains(os.Environ(), marker) {
				m.markers[marker] = pid
			}
		}
	}
	pids, err := listProcesses()
	m.admit(pids)
	return m.sizes(), err
}

// A sampler measures one child again and again. The system gives out process IDs in
// order, so only those given out since the last sample can be of new descendants.
type sampler struct {
	mu    sync.Mutex
	meter *meter // nil until the first sample
	// The next sample looks at the IDs from first on. It repeats those of the last one,
	// which ended at last, since a process shows nothing of itself in fork and in exec.
	first, last int
	sampled     time.Time
}

func (p *process) resident() (int64, error) {
	s := &p.sampler
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.meter == nil {
		s.meter = newMeter(map[int]bool{p.pid: true})
		if p.marker != "" {
			s.meter.markers[p.marker] = p.pid
		}
	}
	pids, err := s.candidates(time.Now(), lastPID())
	if err != nil {
		return 0, fmt.Errorf("%w: %w", errors.ErrUnsupported, err)
	}
	s.meter.admit(pids)
	return s.meter.sizes()[p.pid], nil
}

// candidates returns the IDs that may be of new descendants, given the last that the
// system gave out. They are all that are in use if it may have gone round.
func (s *sampler) candidates(now time.Time, last int) (pids []int, err error) {
	first, inOrder := s.first, 0 < last && s.last <= last && now.Sub(s.sampled) < staleAfter
	s.first, s.last, s.sampled = s.last+1, last, now
	if !inOrder {
		s.first = last + 1
		return listProcesses()
	}
	for pid := first; pid <= last; pid++ {
		pids = append(pids, pid)
	}
	return pids, nil
}

// lastPID returns the last process ID that the system gave out, or zero if it does not say.
func lastPID() int {
	data, _ := os.ReadFile("/proc/sys/kernel/ns_last_pid")
	pid, _ := strconv.Atoi(string(bytes.TrimSpace(data)))
	return pid
}
