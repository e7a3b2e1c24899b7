//go:build linux

package main

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/hermes-mcp/hermes-mcp/integration/faults"
)

func TestMain(m *testing.M) {
	faults.Main()
	if len(os.Args) > 1 && os.Args[1] == "floor" {
		main()
	}
	os.Exit(m.Run())
}

// The floor relays bytes and supervises nothing, so it shows that scenarios can both pass and fail.
func TestFloor(t *testing.T) {
	verdicts := map[string]string{
		"plain":                 "",
		"junk-on-stdout":        "",
		"pagination":            "",
		"list-changed":          "",
		"exact-payloads":        "",
		"odd-tool-names":        "providers refuse",
		"secret-in-environment": "read the gateway's key",
	}
	floor := parseSubjects([]string{"floor"})[0]
	for _, sc := range scenarios {
		want, chosen := verdicts[sc.name]
		if !chosen {
			continue
		}
		delete(verdicts, sc.name)
		if detail, passed := trial(floor, false, sc.run); passed != (want == "") || !strings.Contains(detail, want) {
			t.Errorf("%s: passed is %v with %q, want %q", sc.name, passed, detail, want)
		}
	}
	if len(verdicts) > 0 {
		t.Errorf("no such scenarios: %v", verdicts)
	}
}

func TestSurvivorsAreFound(t *testing.T) {
	detail, passed := trial(parseSubjects([]string{"floor"})[0], false, func(r *rig) string {
		r.stdio("a", "ignore-eof", "grandchild")
		r.start()
		check(r.gateway.Process.Kill(), "killing the floor")
		<-r.exited
		if left := r.survivors(); len(left) != 2 {
			failf("found %v, want the server and its child", left)
		}
		return ""
	})
	if !passed {
		t.Error(detail)
	}
}

// With no gateway between them, the client meets the remote faults as they are.
func TestRemoteBackend(t *testing.T) {
	detail, passed := trial(subject{}, false, func(r *rig) string {
		backend := r.remote("far")
		backend.up()
		var err error
		r.client, err = dial(r.ctx, r.servers[0].url, "")
		check(err, "dialling")
		if got := r.mustCall(r.tool("far_ask"), `{}`); !strings.Contains(got, r.client.colour) {
			failf("the server got %s", got)
		}
		backend.inject("reset-after:tool=far_effect")
		if _, err := r.client.call(time.Minute, "far_effect", `{}`); err == nil || r.ledger("far").Count(faults.Effect) != 1 {
			failf("want one effect and an error, got %v", err)
		}
		backend.inject("expire-session:method=*,times=1")
		_, err = r.client.call(time.Minute, "far_echo", `{}`)
		return fmt.Sprint(err)
	})
	if !passed || !strings.Contains(detail, "HTTP 404") {
		t.Error(detail)
	}
}
