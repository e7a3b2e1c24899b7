package oneshot

import (
	"testing"

	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/remote"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

func local(instance string, state messages.State) messages.Status {
	return messages.Status{Transport: "stdio", Instance: instance, State: state}
}

func TestWhatIsLeftToAGateway(t *testing.T) {
	type statuses = []messages.Status
	for name, tc := range map[string]struct {
		status  statuses
		differs bool
		want    [4]bool // by purpose
	}{
		"running":             {statuses{local("", messages.Ready)}, false, [4]bool{true, true, true, true}},
		"an instance runs":    {statuses{local("", messages.Idle), local("client 1", messages.Ready)}, false, [4]bool{true, true, true, true}},
		"about to restart":    {statuses{local("", messages.Backoff)}, false, [4]bool{true, true, true, true}},
		"idle":                {statuses{local("", messages.Idle)}, false, [4]bool{true, true, false, false}},
		"remote":              {statuses{{Transport: "http", State: messages.Ready}}, false, [4]bool{true, true, false, false}},
		"another entry runs":  {statuses{local("", messages.Ready)}, true, [4]bool{false, true, true, false}},
		"another entry, idle": {statuses{local("", messages.Idle)}, true, [4]bool{}},
	} {
		for p, want := range tc.want {
			if got := purpose(p).leaves(&remote.Described{Entry: remote.Entry{Status: tc.status}, Differs: tc.differs}, true); got != want {
				t.Errorf("%s, for purpose %d: got %v", name, p, got)
			}
		}
	}
}

func TestWhichCopySpeaksForAServer(t *testing.T) {
	shared, other := local("", messages.Idle), local("project /b", messages.Ready)
	for _, tc := range []struct {
		all  []messages.Status
		want string
	}{
		{[]messages.Status{shared, other}, "project /b"},
		{[]messages.Status{shared, other, local("project /a", messages.Parked)}, "project /a"},
		{[]messages.Status{shared, other, local("project /a", messages.Idle)}, "project /b"},
		{[]messages.Status{shared, local("project /c", messages.Backoff), other}, "project /b"},
		{[]messages.Status{shared, local("project /c", messages.Parked)}, ""},
	} {
		if got := speaksFor(tc.all, config.ShareProject, "/a").Instance; got != tc.want {
			t.Errorf("of %v: got %q, want %q", tc.all, got, tc.want)
		}
	}
}
