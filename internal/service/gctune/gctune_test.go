package gctune

import (
	"runtime"
	"runtime/metrics"
	"testing"
	"time"
)

func TestEachBurstIsGivenBack(t *testing.T) {
	WhenQuiet(50 * time.Millisecond)
	before := held()
	for _, outlastsATrim := range []bool{false, true} {
		start := forced()
		burst := make([]byte, 4*worthwhile)
		if held() < before+2*worthwhile {
			t.Fatalf("the burst does not show in %d bytes", held())
		}
		// A trim forces two collections.
		for outlastsATrim && forced() < start+2 {
			time.Sleep(10 * time.Millisecond)
		}
		runtime.KeepAlive(burst)
		// Well short of the two minutes after which the runtime collects by itself.
		for end := time.Now().Add(time.Minute); held() > before+worthwhile; time.Sleep(10 * time.Millisecond) {
			if time.Now().After(end) {
				t.Fatalf("%d bytes are still held, and %d were before", held(), before)
			}
		}
	}
}

func TestAHeapOfBytesDoesNotDouble(t *testing.T) {
	t.Setenv("GOGC", "")
	LimitGarbage()
	await := func(what string, holds func(percent uint64) bool) {
		percent := []metrics.Sample{{Name: "/gc/gogc:percent"}}
		for end := time.Now().Add(time.Minute); ; time.Sleep(10 * time.Millisecond) {
			runtime.GC()
			metrics.Read(percent)
			if holds(percent[0].Value.Uint64()) {
				return
			}
			if time.Now().After(end) {
				t.Fatalf("GOGC is %d %s", percent[0].Value.Uint64(), what)
			}
		}
	}
	results := make([]byte, 192<<20)
	await("with 192 MiB of bytes", func(percent uint64) bool { return percent <= 25 })
	runtime.KeepAlive(results)
	await("once they are gone", func(percent uint64) bool { return percent == 100 })
	if got := gcPercent(1<<30, 1<<30); got != 100 {
		t.Errorf("GOGC is %d for a heap of pointers", got)
	}
}

func forced() uint32 {
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return stats.NumForcedGC
}
