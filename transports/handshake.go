package transports

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/internal/util/wait"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/jsonrpc"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/revision"
)

// handshake sends initialize, or server/discover to a modern server, with params. It
// sets the Info from the result, and returns that as the server wrote it.
func handshake(ctx context.Context, c *Conn, params json.RawMessage) (json.RawMessage, error) {
	began, method := time.Now(), methodInitialize
	if c.modern {
		method = methodDiscover
	}
	roundTrip := c.roundTrip
	if c.modern && c.Info().Transport == config.Stdio {
		roundTrip = c.roundTripUnlessIgnored
	}
	result, err := roundTrip(ctx, method, params)
	if c.modern && offersLatest(err) {
		result, err = c.roundTrip(ctx, method, params)
	}
	if err == nil {
		err = setInfo(c, result)
	}
	switch {
	case err != nil && ctx.Err() != nil:
		return nil, err // it names the method already
	case err != nil:
		return nil, fmt.Errorf("%s: %w", method, err)
	case c.modern:
		return result, nil
	default:
		return result, c.transport.sendInitialized(ctx, c.notification(methodInitialized, nil), time.Since(began))
	}
}

// roundTripUnlessIgnored gives up on a request once the server has answered a later one. Some
// legacy servers say nothing to a method that they lack, and a timeout would also end one that is slow to start.
func (c *Conn) roundTripUnlessIgnored(ctx context.Context, method string, params json.RawMessage) (json.RawMessage, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	ignored := wrongModeError{errors.New("the server ignores it")}
	c.tasks.Go(func() {
		if !wait.Sleep(ctx, 2*replyGrace) {
			return
		}
		if _, err := c.roundTrip(ctx, Tools.method(), nil); answered(err) && wait.Sleep(ctx, replyGrace) {
			cancel(ignored)
		}
	})
	result, err := c.roundTrip(ctx, method, params)
	if err != nil && errors.Is(context.Cause(ctx), ignored) {
		return nil, ignored
	}
	return result, err
}

// offersLatest reports whether err refuses our revision and yet lists it as
// supported, as a fleet may in the middle of an upgrade.
func offersLatest(err error) bool {
	if rpc := rpcOf(err); rpc != nil && rpc.Code == jsonrpc.CodeUnsupportedVersion {
		for raw := range jsonrpc.Elements(jsonrpc.Get(rpc.Data, "supported")) {
			if rev, _ := jsonrpc.String(raw); rev == revision.Latest {
				return true
			}
		}
	}
	return false
}

// setInfo takes the Info from the result of a handshake.
func setInfo(c *Conn, result json.RawMessage) (err error) {
	info := c.Info()
	serverInfo := jsonrpc.Get(jsonrpc.Get(result, "_meta"), revision.MetaServerInfo)
	if !c.modern || serverInfo == nil {
		serverInfo = jsonrpc.Get(result, "serverInfo")
	}
	if c.modern {
		info.Revision, err = discoveredRevision(c, result)
	} else {
		info.Revision, err = agreedRevision(c, jsonrpc.Get(result, "protocolVersion"))
	}
	if err != nil {
		return err
	}
	info.ServerInfo = objectOrEmpty(serverInfo)
	info.Instructions = jsonrpc.GetString(result, "instructions")
	info.Capabilities = jsonrpc.Get(result, "capabilities")
	if isEmpty(info.Capabilities) {
		c.warnings.report(faultHandshake, "the server names no capabilities, and is taken to have tools", nil)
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

func discoveredRevision(c *Conn, result json.RawMessage) (string, error) {
	versions := jsonrpc.Get(result, "supportedVersions")
	for raw := range jsonrpc.Elements(versions) {
		// A server that lists only later ones has still just answered ours.
		if rev, _ := jsonrpc.String(raw); revision.IsModern(rev) {
			return revision.Latest, nil
		}
	}
	return "", wrongModeError{fmt.Errorf("the server offers no stateless revision: %s", c.quote(result))}
}

func agreedRevision(c *Conn, raw json.RawMessage) (string, error) {
	rev, _ := jsonrpc.String(raw)
	switch {
	case rev == "":
		c.warnings.report(faultRevision, "the server names no protocol revision, and is taken to speak "+revision.V20250326, nil)
		return revision.V20250326, nil
	case !revision.IsDate(rev):
		return "", permanent("Update the server, or hermes-mcp.", fmt.Errorf("unsupported protocol version %s", c.quote(raw)))
	case revision.IsModern(rev):
		c.warnings.report(faultRevision, "the server answers initialize with a stateless revision, and is taken to speak "+revision.LatestLegacy, raw)
		return revision.LatestLegacy, nil
	case !revision.IsSupported(rev):
		c.warnings.report(faultRevision, "the server speaks an unknown protocol revision", raw)
	}
	return rev, nil
}

func objectOrEmpty(raw json.RawMessage) json.RawMessage {
	if jsonrpc.IsObject(raw) {
		return raw
	}
	return json.RawMessage("{}")
}
