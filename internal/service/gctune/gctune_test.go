package gctune

import (
	"runtime"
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

func forced() uint32 {
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return stats.NumForcedGC
}
