package gateway_test

import (
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func TestAClientsListensShareOneLimit(t *testing.T) {
	bubble(t, "http", func(t *testing.T) {
		r := newRig(t, server("s", legacy))
		ann, bob := r.connect(peer{kind: kind{"http", modern}, name: "ann"}), r.connect(peer{kind: kind{"http", modern}, name: "bob"})
		full := strings.Fields(strings.Repeat("faults://note ", 1024))
		ann.listen(full...)
		ann.listen(full...)
		contains(t, ann.once("subscriptions/listen", `{"notifications":{"resourceSubscriptions":["faults://note"]}}`).Raw, "at most 2048 resources")
		bob.listen("faults://note")
		ann.cancel("")
		synctest.Wait()
		ann.listen("faults://note")
	})
}

// Each listen without a session is a caller of its own, and only its client's key links them.
func TestAClientsListensTakeOneTurn(t *testing.T) {
	bubble(t, "http", func(t *testing.T) {
		r := newRig(t, server("s", legacy, "freeze:method=resources/subscribe,delay=1s"))
		ann, bob := r.connect(peer{kind: kind{"http", modern}, name: "ann"}), r.join(kind{"http", legacy})
		for i := range 10 {
			ann.start("subscriptions/listen", fmt.Sprintf(`{"notifications":{"resourceSubscriptions":["faults://items/%d"]}}`, i))
		}
		synctest.Wait()
		began := time.Now()
		bob.call("s__echo", `{}`)
		equal(t, time.Since(began), time.Second)
	})
}
