package proc

import (
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"syscall"
	"testing"
	"time"
)

func resident(t testing.TB, child *Child) int64 {
	t.Helper()
	bytes, err := child.Resident()
	if err != nil {
		t.Fatal(err)
	}
	return bytes
}

func TestResidentCountsEveryDescendantOnceAndNoStranger(t *testing.T) {
	hog, setsid := "PROC_TEST_HOG=1 "+os.Args[0], need(t, "setsid")
	t.Setenv(markerStem+"OUTER", "1")
	for name, script := range map[string]string{
		"a child":                 hog + " &",
		"an orphan in the group":  "(env -i " + hog + " &)",
		"a child that left":       setsid + " env -i " + hog + " &",
		"an orphan with a marker": "(" + setsid + " env " + hog + " &)",
	} {
		t.Run(name, func(t *testing.T) {
			prefix := NewMarkerPrefix()
			neighbour := start(t, shell("exec cat"), Options{Marker: prefix + ".11"})
			child := start(t, shell("read _; "+script+"\nexec cat"), Options{Marker: prefix + ".1"})
			before := resident(t, child)
			_, _ = io.WriteString(child, "\n")
			pid := readPIDs(t, child)[0]

			own := new(procReader).stat(pid).pages * int64(os.Getpagesize())
			all := Memory([]int{0, child.PID(), neighbour.PID()})
			for _, got := range []int64{resident(t, child), resident(t, child), resident(t, child), all[child.PID()]} {
				if got < hogBytes || got > own+hogBytes/2 {
					t.Errorf("got %d bytes, with a descendant of %d", got, own)
				}
			}
			send(t, pid, syscall.SIGKILL)
			others := []int64{before, resident(t, neighbour), all[neighbour.PID()], Memory([]int{neighbour.PID()})[neighbour.PID()]}
			awaitGone(t, pid)
			if others = append(others, resident(t, child)); slices.Max(others) > hogBytes/2 {
				t.Errorf("got %d bytes without that descendant", others)
			}
		})
	}
}

func TestAForkIsCountedOnceItHasHadTimeToExec(t *testing.T) {
	began := time.Now()
	child := start(t, shell("exec 3<&0; (echo; read _ <&3) & wait"), Options{})
	readPIDs(t, child)
	leader := func() int64 { return new(procReader).stat(child.PID()).pages * int64(os.Getpagesize()) }
	eventually(t, "the fork to count", func() bool { return resident(t, child) > leader() })
	if took := time.Since(began); took < execWait-2*clockTick {
		t.Errorf("it counted after %v", took)
	}
}

func TestASampleLooksOnlyAtNewIDsUnlessTheyMayHaveGoneRound(t *testing.T) {
	const id = 1 << 23 // above any real one
	now := time.Now()
	s := sampler{first: id, last: id - 1, sampled: now}
	for i, step := range []struct {
		after time.Duration
		last  int
		want  []int // or everything, if nil
	}{
		{time.Second, id + 1, []int{id, id + 1}},
		{time.Second, id + 2, []int{id, id + 1, id + 2}},
		{time.Second, id + 2, []int{id + 2}},
		{time.Second, id + 2, []int{}},
		{time.Second, id - 9, nil},
		{time.Second, id - 8, []int{id - 8}},
		{staleAfter, id - 8, nil},
		{time.Second, 0, nil},
		{time.Second, 0, nil},
	} {
		now = now.Add(step.after)
		got, err := s.candidates(now, step.last)
		if err != nil || step.want == nil && !slices.Contains(got, os.Getpid()) || step.want != nil && !slices.Equal(got, step.want) {
			t.Errorf("step %d: got %v, %v", i, got, err)
		}
	}
}

func TestAChildThatHasExitedHasNoSize(t *testing.T) {
	child := start(t, shell("exit"), Options{})
	<-child.exited
	if _, err := child.Resident(); !errors.Is(err, os.ErrProcessDone) || len(Memory([]int{child.PID()})) != 0 {
		t.Errorf("got %v and %v", err, Memory([]int{child.PID()}))
	}
}

// BenchmarkResident measures a server of three processes, beside some others.
func BenchmarkResident(b *testing.B) {
	for _, others := range []int{0, 500} {
		b.Run(fmt.Sprint("others=", others), func(b *testing.B) {
			child := start(b, shell("sleep 120 & sleep 120 & echo; exec cat"), Options{Marker: NewMarkerPrefix() + ".1"})
			readPIDs(b, child)
			for range others {
				start(b, shell("exec cat"), Options{})
			}
			b.Run("sample", func(b *testing.B) {
				for b.Loop() {
					resident(b, child)
				}
			})
			b.Run("scan", func(b *testing.B) {
				for b.Loop() {
					Memory([]int{child.PID()})
				}
			})
		})
	}
}
