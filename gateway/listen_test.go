package gateway_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/integration/faults"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/mcpheader"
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

func perClient(instances int) backend {
	b := server("s", legacy)
	b.Share, b.Policy.MaxInstances = config.ShareClient, instances
	return b
}

func TestAListenKeepsItsClientsInstance(t *testing.T) {
	bubble(t, "http", func(t *testing.T) {
		r := newRig(t, perClient(2))
		count := func(name string) string {
			time.Sleep(time.Second)
			return r.connect(peer{kind: kind{"http", modern}, name: name}).call("s__counter", `{}`)
		}
		r.connect(peer{kind: kind{"http", modern}, name: "ann"}).listen()
		equal(t, count("ann")+count("bob")+count("cyd")+count("ann"), "1112")
		time.Sleep(2 * time.Hour)
		equal(t, count("ann")+count("cyd"), "31")
	})
}

func TestASubscriptionWithNoStreamGivesWayUntilItHasOne(t *testing.T) {
	bubble(t, "http", func(t *testing.T) {
		r := newRig(t, perClient(1))
		bob := r.connect(peer{kind: kind{"http", modern}, name: "bob"})
		ann := r.join(kind{"http", legacy})
		ann.session = ann.do(http.MethodPost, initialize, mcpheader.SessionID, "").header.Get(mcpheader.SessionID)
		ann.listen("faults://note")
		equal(t, bob.call("s__counter", `{}`), "1")
		time.Sleep(time.Minute)
		equal(t, bob.call("s__counter", `{}`), "2")

		go ann.pump(ann.build(http.MethodGet, ""))
		time.Sleep(time.Minute)
		equal(t, r.count("s", faults.Received, "resources/subscribe"), 2)
		equal(t, len(ann.news("notifications/resources/updated")), 1)
	})
}
