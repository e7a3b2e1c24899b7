package transports

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"runtime/debug"
	"sync"
	"time"

	"github.com/hermes-mcp/hermes-mcp/internal/util/task"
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

// connect returns c connected, or else closes it.
func (c *Conn) connect(ctx context.Context) (*Conn, error) {
	err := task.Try(func() error {
		if err := c.link.open(ctx); err != nil {
			return err
		}
		began := time.Now()
		if _, err := c.handshake(ctx, c.handshakeParams()); err != nil {
			return err
		}
		c.listenForChanges(ctx, time.Since(began))
		return c.markConnected()
	})
	if err == nil {
		return c, nil
	}
	// A panic is what made the handshake fail, or else matters more than what did.
	if closeErr := c.Close(); isPanic(closeErr) {
		return nil, closeErr
	}
	return nil, err
}

// handshakeParams returns the params of our own initialize. server/discover has none
// but the _meta of every modern request.
func (c *Conn) handshakeParams() json.RawMessage {
	if c.modern {
		return nil
	}
	b := appendClientInfo(appendKey([]byte("{"), "clientInfo"))
	b = appendMember(b, "protocolVersion", jsonrpc.Quote(revision.LatestLegacy))
	return closeObject(appendMember(b, "capabilities", c.capabilities))
}

// handshake sends initialize, or server/discover to a modern server, with params. It
// sets the Info from the result, and returns that as the server wrote it.
func (c *Conn) handshake(ctx context.Context, params json.RawMessage) (json.RawMessage, error) {
	method := methodInitialize
	if c.modern {
		method = methodDiscover
	}
	result, err := c.roundTrip(ctx, method, params)
	if c.modern && offersLatest(err) {
		result, err = c.roundTrip(ctx, method, params)
	}
	if err == nil {
		err = c.setInfo(result)
	}
	switch {
	case err != nil && ctx.Err() != nil:
		return nil, err // it names the method already
	case err != nil:
		return nil, fmt.Errorf("%s: %w", method, err)
	case c.modern:
		return result, nil
	default:
		return result, c.link.announce(ctx, c.notification(methodInitialized, nil))
	}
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

// setInfo takes the Info from the result of a handshake.
func (c *Conn) setInfo(result json.RawMessage) (err error) {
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
