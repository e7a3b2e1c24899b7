package proc

import "sync"

// A Sweeper finds what is left of children. Teardowns at the same time share one
// scan of /proc, so ending n children costs O(n), not O(n²). The zero value is
// ready to use.
type Sweeper struct {
	// leaders holds the unreaped children by ID. A scan need not read the
	// environment of anything in their groups.
	leaders sync.Map

	scanning sync.Mutex
	mu       sync.Mutex
	next     *scanRound // has not begun
}

// A scanRound is one scan and those who wait for it.
type scanRound struct {
	done   chan struct{}
	result *processScan
}

// scan returns a scan that began after the call: an earlier one could miss a
// process that the caller's child started as it exited.
func (s *Sweeper) scan() *processScan {
	s.mu.Lock()
	r, first := s.next, s.next == nil
	if first {
		r = &scanRound{done: make(chan struct{})}
		s.next = r
	}
	s.mu.Unlock()

	if first {
		s.scanning.Lock()
		s.mu.Lock()
		s.next = nil
		s.mu.Unlock()
		r.result = scanProcesses(func(pid int) bool {
			_, ok := s.leaders.Load(pid)
			return ok
		})
		s.scanning.Unlock()
		close(r.done)
	}
	<-r.done
	return r.result
}
