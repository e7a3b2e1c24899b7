package transports

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"runtime/debug"
	"sync"
	"time"

	sdkrpc "github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/hermes-mcp/hermes-mcp/internal/wire/jsonrpc"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/revision"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

const (
	clientName = "hermes-mcp"
	modulePath = "github.com/hermes-mcp/hermes-mcp"
)

// clientVersion is the version of this module in the running program.
var clientVersion = sync.OnceValue(func() string {
	if build, ok := debug.ReadBuildInfo(); ok {
		for _, module := range append(build.Deps, &build.Main) {
			if module.Path == modulePath && module.Version != "" {
				return module.Version
			}
		}
	}
	return "(devel)"
})

// handshake returns c connected, or else closes it.
func (c *Conn) handshake(ctx context.Context) (*Conn, error) {
	began := time.Now()
	err := c.openSession(ctx)
	if err == nil {
		c.listenForChanges(ctx, time.Since(began))
		c.mu.Lock()
		if err = c.Err(); err == nil {
			c.phase = connected
		}
		c.mu.Unlock()
	}
	if err != nil {
		_ = c.Close() // err says more
		return nil, err
	}
	return c, nil
}

func (c *Conn) openSession(ctx context.Context) error {
	version := revision.LatestLegacy
	if c.modern {
		version = revision.Latest
	}
	client := mcp.NewClient(&mcp.Implementation{Name: clientName, Version: clientVersion()}, &mcp.ClientOptions{
		Capabilities:   &mcp.ClientCapabilities{},
		MultiRoundTrip: &mcp.MultiRoundTripOptions{Disabled: true},
	})
	b := &bridge{conn: c, replies: make(chan sdkrpc.Message), closed: make(chan struct{})}
	session, err := client.Connect(ctx, b, &mcp.ClientSessionOptions{ProtocolVersion: version})
	if err != nil && b.failed != nil {
		return b.failed
	}
	c.session = session
	return err
}

// offersLatest reports whether err refuses our revision and yet lists it as
// supported, as a fleet may in the middle of an upgrade.
func offersLatest(err error) bool {
	rpc, _ := errors.AsType[*messages.RPCError](err)
	if status, ok := errors.AsType[*statusError](err); ok {
		rpc = status.rpc // one without our id
	}
	if rpc != nil && rpc.Code == jsonrpc.CodeUnsupportedVersion {
		for raw := range jsonrpc.Elements(jsonrpc.Get(rpc.Data, "supported")) {
			if rev, _ := jsonrpc.String(raw); rev == revision.Latest {
				return true
			}
		}
	}
	return false
}

// learn takes the Info from the result of a handshake.
func (c *Conn) learn(result json.RawMessage) (err error) {
	info := c.Info()
	serverInfo := jsonrpc.Get(jsonrpc.Get(result, "_meta"), revision.MetaServerInfo)
	if !c.modern || serverInfo == nil {
		serverInfo = jsonrpc.Get(result, "serverInfo")
	}
	if c.modern {
		info.Revision, err = c.discoveredRevision(result)
	} else {
		info.Revision, err = c.agreedRevision(jsonrpc.Get(result, "protocolVersion"))
	}
	if err != nil {
		return err
	}
	info.ServerInfo = objectOrEmpty(serverInfo)
	info.Instructions = jsonrpc.GetString(result, "instructions")
	if info.Capabilities = jsonrpc.Get(result, "capabilities"); isEmpty(info.Capabilities) {
		c.warn(faultHandshake, "the server names no capabilities, and is taken to have tools", nil)
		info.Capabilities = json.RawMessage(`{"tools":{}}`)
	}
	c.info.Store(&info)
	return nil
}

// isEmpty reports whether a value is anything but an object with members.
func isEmpty(raw json.RawMessage) bool {
	for range jsonrpc.Members(raw) {
		return false
	}
	return true
}

func (c *Conn) discoveredRevision(result json.RawMessage) (string, error) {
	versions := jsonrpc.Get(result, "supportedVersions")
	for raw := range jsonrpc.Elements(versions) {
		// A server that lists only later ones has still just answered ours.
		if rev, _ := jsonrpc.String(raw); revision.IsModern(rev) {
			return revision.Latest, nil
		}
	}
	return "", dialectError{fmt.Errorf("the server offers no stateless revision: %s", c.quote(result))}
}

func (c *Conn) agreedRevision(raw json.RawMessage) (string, error) {
	rev, _ := jsonrpc.String(raw)
	switch {
	case rev == "":
		c.warn(faultRevision, "the server names no protocol revision, and is taken to speak "+revision.V20250326, nil)
		return revision.V20250326, nil
	case !revision.IsDate(rev):
		return "", permanent("Update the server, or hermes-mcp.", fmt.Errorf("unsupported protocol version %s", c.quote(raw)))
	case revision.IsModern(rev):
		c.warn(faultRevision, "the server answers initialize with a stateless revision, and is taken to speak "+revision.LatestLegacy, raw)
		return revision.LatestLegacy, nil
	case !revision.IsSupported(rev):
		c.warn(faultRevision, "the server speaks an unknown protocol revision", raw)
	}
	return rev, nil
}
