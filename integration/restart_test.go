//go:build unix

package integration_test

import (
	"testing"

	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/integration/faults"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

func TestATransientServerIsRestartedUnlessItExitsWithZero(t *testing.T) {
	t.Parallel()
	crashes := child(t, "crashes", faults.Script{}).Server
	finishes := crashes
	finishes.Name, finishes.Command = "finishes", "sh"
	finishes.Args = append([]string{"-c", `"$@"; exit 0`, "sh", crashes.Command}, crashes.Args...)
	crashes.Policy.Restart, finishes.Policy.Restart = config.Transient, config.Transient
	h := start(t, crashes, finishes)

	h.fails(messages.OutcomeUnknown, "crashes", "die", "")
	h.recovers("crashes")
	h.fails(messages.OutcomeUnknown, "finishes", "die", "")
	equal(t, "the reason", h.await("finishes", messages.Parked).Parked, messages.ParkedByPolicy)
}
