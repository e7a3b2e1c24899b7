package oneshot

import (
	"slices"
	"strings"
	"time"

	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/advice"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/remote"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

// A purpose is what a session wants its servers for. It decides which it leaves to a gateway.
type purpose int

const (
	// toRequest needs the entry as we read it, wherever that runs.
	toRequest purpose = iota
	// toList takes the gateway's reading too, sooner than start a second process.
	toList
	// toDiagnose connects afresh, unless that means a second process.
	toDiagnose
	// toProbe does too, but learns nothing of a new entry from the process of an old one.
	toProbe
)

func (p purpose) connectsAfresh() bool { return p == toDiagnose || p == toProbe }

// leaves reports whether a server is left to the gateway that described it. serves says
// that the gateway can list one of the target's servers.
func (p purpose) leaves(d *remote.Described, serves bool) bool {
	running := slices.ContainsFunc(d.Status, hasProcess)
	switch p {
	case toRequest:
		return !d.Differs && serves
	case toList:
		return !d.Differs && serves || running
	case toProbe:
		return !d.Differs && running
	default:
		return running
	}
}

// hasProcess reports whether a local server runs or is about to, so that another copy could
// fight it over a lock or a port.
func hasProcess(s messages.Status) bool {
	return s.Transport == string(config.Stdio) && (isUp(s) || s.State == messages.Connecting || s.State == messages.Backoff)
}

func isUp(s messages.Status) bool { return s.State == messages.Ready || s.State == messages.Draining }

// isChanging reports whether a status will soon give way to one that says more.
func isChanging(s messages.Status, now time.Time) bool {
	const soon = 5 * time.Second
	return s.State == messages.Connecting || s.Suspect || s.Replacing != "" && !runsOldEntry(s) || s.State == messages.Backoff && s.RetryAt.Sub(now) < soon
}

func runsOldEntry(s messages.Status) bool { return strings.HasPrefix(s.Replacing, advice.OldEntryKept) }

// speaksFor returns the one of a server and its instances that says most to a caller in dir:
// its project's instance, one that is up, one that is on its way, or else one that is parked.
func speaksFor(all []messages.Status, share config.Share, dir string) messages.Status {
	for _, wanted := range []func(messages.Status) bool{
		func(s messages.Status) bool { return isInstanceOf(s, dir) && s.State != messages.Idle },
		isUp,
		hasProcess,
		func(s messages.Status) bool { return isParkedFor(s, share, dir) },
	} {
		if i := slices.IndexFunc(all, wanted); i >= 0 {
			return all[i]
		}
	}
	return all[0]
}

// isParkedFor is false of a project's server that has failed only in other directories.
func isParkedFor(s messages.Status, share config.Share, dir string) bool {
	return s.State == messages.Parked && (share != config.ShareProject || isInstanceOf(s, dir))
}

func isInstanceOf(s messages.Status, dir string) bool {
	project, ok := strings.CutPrefix(s.Instance, "project ")
	return ok && project == dir
}
