// Package control is the private local socket of a running gateway: where it
// lies, what is said on it, and both of its ends.
//
// The gateway speaks first, with its [Info] as a line of JSON. The client sends one
// [Request] and gets one [Reply], a line each. After [Attach] the connection carries
// MCP, and after [Backend] the requests of package remote.
//
// The greeting and [Stop] are the same in every version of the protocol, so any
// binary can name any gateway and end it.
package control

import (
	"fmt"
	"slices"
	"time"

	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/internal/monitor/page"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

// Protocol is raised by any change that an older peer would misread.
const Protocol = 1

// StoppedNotification is the last line of an attached stream whose gateway stops on purpose.
const StoppedNotification = `{"jsonrpc":"2.0","method":"notifications/hermes-mcp/stopped"}` + "\n"

// A Kind says how a gateway was started.
type Kind string

// The kinds of gateway.
const (
	Background Kind = "background"
	Stdio      Kind = "stdio"
	HTTP       Kind = "http"
	// Run supervises one server for one client, and has no config.
	Run Kind = "run"
)

// Info is what a gateway says of itself.
type Info struct {
	Protocol int       `json:"protocol"`
	Version  string    `json:"version"`
	PID      int       `json:"pid"`
	Kind     Kind      `json:"kind"`
	Started  time.Time `json:"started"`
	URL      string    `json:"url,omitempty"`
	// Profiles are those that it serves, and Files the configs that it was given.
	Profiles []string `json:"profiles"`
	Files    []string `json:"files,omitempty"`
	// Demo says that it serves the sample servers in place of a config.
	Demo bool `json:"demo,omitempty"`
	// EndsWithParent says that a background gateway could not leave the job of the program that started it.
	EndsWithParent bool `json:"endsWithParent,omitempty"`
	// Server is the one server of a Run, and Dir where it works.
	Server string `json:"server,omitempty"`
	Dir    string `json:"dir,omitempty"`
}

// Serves reports whether the gateway was started for the config at a location.
func (i Info) Serves(at config.Location) bool {
	return slices.Contains(i.Profiles, at.Profile) && slices.Equal(resolved(i.Files), resolved(at.Named))
}

// A VersionError reports a gateway that speaks another version of the protocol.
type VersionError struct{ Info Info }

func (e *VersionError) Error() string {
	age := "an older"
	if e.Info.Protocol > Protocol {
		age = "a newer"
	}
	return fmt.Sprintf("the running gateway (pid %d) is %s hermes-mcp, %s, whose control protocol is %d and not %d. "+
		"Run `hermes-mcp stop`, and restart the editors that use the other version",
		e.Info.PID, age, e.Info.Version, e.Info.Protocol, Protocol)
}

// An Op is what a client asks for.
type Op string

// The operations.
const (
	Attach  Op = "attach"  // serve Server, or all, to an MCP client that works in Dir
	Backend Op = "backend" // serve a command that runs once
	Status  Op = "status"
	Page    Op = "page"    // answer a Query of the status page
	Restart Op = "restart" // Server
	Repin   Op = "repin"   // read the approvals of Server again
	Reload  Op = "reload"
	Stop    Op = "stop" // the connection then stays open until the gateway has stopped
)

// A Request is an operation with its arguments.
type Request struct {
	Op      Op     `json:"op"`
	Profile string `json:"profile,omitempty"`
	Server  string `json:"server,omitempty"`
	Dir     string `json:"dir,omitempty"`
	// Search attaches the client to the tools that search for the others.
	Search bool       `json:"search,omitempty"`
	Query  page.Query `json:"query,omitzero"`
}

// A Reply has an Error, or else the field of its operation, if there is one.
type Reply struct {
	Error    *messages.Error `json:"error,omitempty"`
	Limits   Limits          `json:"limits,omitzero"`
	Report   Report          `json:"report,omitzero"`
	Reloaded Reloaded        `json:"reloaded,omitzero"`
	Answer   page.Answer     `json:"answer,omitzero"`
}

// Limits are what the gateway holds an attached client to, and itself.
type Limits struct {
	MaxMessageBytes int           `json:"maxMessageBytes"`
	DrainTimeout    time.Duration `json:"drainTimeoutNs"`
	// StopTimeout, in the reply to [Stop], is how long stopping can take unless it hangs.
	StopTimeout time.Duration `json:"stopTimeoutNs,omitempty"`
}

// A Report is the state of a gateway.
type Report struct {
	// Clients counts those on this socket.
	Clients int    `json:"clients"`
	Log     string `json:"log,omitempty"`
	// ConfigError is why the files are not what is running.
	ConfigError string         `json:"configError,omitempty"`
	Servers     []ServerStatus `json:"servers"`
	// Nodes are those of the gateway's cluster, if it is in one.
	Nodes []messages.Node `json:"nodes,omitempty"`
}

// A ServerStatus is the status of one server of one profile.
type ServerStatus struct {
	Profile string `json:"profile"`
	messages.Status
	// Memory is the resident bytes of its process and the descendants of that.
	Memory int64 `json:"memoryBytes,omitempty"`
}

// Reloaded says what a reload did. Servers of other profiles than the first are
// named PROFILE/SERVER.
type Reloaded struct {
	Added    []string `json:"added,omitempty"`
	Changed  []string `json:"changed,omitempty"`
	Removed  []string `json:"removed,omitempty"`
	Warnings []string `json:"warnings,omitempty"`
	// Error is why a config was left as it was.
	Error string `json:"error,omitempty"`
}
