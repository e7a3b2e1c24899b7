// Package gctune paces the garbage collector, and gives memory back to the operating
// system after a burst.
//
// The runtime collects as the heap grows, so a process that falls idle after one
// large result holds on to it for minutes. Collections are the whole process's
// business, so only a command uses this package, never the library.
package gctune

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

// worthwhile is the growth of the heap that pays for the collections of a trim.
const worthwhile = 32 << 20

// A Ballast spaces out the collections of a small heap for as long as it is held.
// A higher GOGC would too, but would also multiply a large heap. Under load it saves
// about a tenth of the CPU time of a call, and lets the heap grow by its own size.
type Ballast []byte

// NewBallast takes address space only, since nothing touches it.
func NewBallast() Ballast { return make(Ballast, 4<<20) }

// Soon gives back the garbage of a start-up, once the requests that waited for it
// have had the cores. It is too little for [WhenQuiet].
func Soon() { time.AfterFunc(250*time.Millisecond, debug.FreeOSMemory) }

// WhenQuiet trims a heap that has grown, whenever there has been no collection for
// that long, for the rest of the process's life. An idle process is never woken.
func WhenQuiet(quiet time.Duration) {
	collected := make(chan struct{}, 1)
	signalCollections(collected)
	floor, wait, timer := held(), quiet, time.NewTimer(quiet)
	go func() {
		for {
			select {
			case <-collected:
				timer.Reset(wait)
			case <-timer.C:
				if now := held(); now <= floor+worthwhile {
					floor, wait = min(floor, now), quiet
					continue
				}
				runtime.GC() // pools are emptied only by the second collection
				debug.FreeOSMemory()
				// What is left may be a burst still in use, or else the heap's new size.
				if now := held(); now > floor+worthwhile && 8*wait < time.Minute {
					wait *= 8
					timer.Reset(wait)
				} else {
					floor, wait = now, quiet
				}
			}
		}
	}()
}

// LimitGarbage keeps a heap that is mostly bytes, such as results that wait for stalled clients,
// from doubling between collections, for the rest of the process's life. Bytes cost the
// collector nothing to mark, so collecting such a heap more often is cheap. GOGC overrides it.
func LimitGarbage() {
	if os.Getenv("GOGC") != "" {
		return
	}
	collected := make(chan struct{}, 1)
	signalCollections(collected)
	go func() {
		samples := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/scan/total:bytes"}}
		current := 100
		for range collected {
			metrics.Read(samples)
			if next := gcPercent(samples[0].Value.Uint64(), samples[1].Value.Uint64()); next != current {
				current = next
				debug.SetGCPercent(next)
			}
		}
	}()
}

// gcPercent allows as much garbage as there is memory to mark, and at least 48 MiB.
func gcPercent(live, toMark uint64) int {
	return int(min(max(100*max(toMark, 48<<20)/max(live, 1), 10), 100))
}

// signalCollections leaves a piece of garbage whose cleanup leaves the next.
func signalCollections(collected chan struct{}) {
	runtime.AddCleanup(new(*int), func(collected chan struct{}) {
		select {
		case collected <- struct{}{}:
		default:
		}
		signalCollections(collected)
	}, collected)
}

// held returns the bytes that the runtime has from the system.
func held() uint64 {
	samples := []metrics.Sample{{Name: "/memory/classes/total:bytes"}, {Name: "/memory/classes/heap/released:bytes"}}
	metrics.Read(samples)
	return samples[0].Value.Uint64() - samples[1].Value.Uint64()
}
