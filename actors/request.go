package actors

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/internal/catalog"
	"github.com/hermes-mcp/hermes-mcp/internal/catalog/utility"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/failure"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/lifecycle"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/placement"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/questions"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/jsonrpc"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/revision"
	"github.com/hermes-mcp/hermes-mcp/messages"
	"github.com/hermes-mcp/hermes-mcp/transports"
)

// Call calls a tool by its name in [View.Tools]. args is a JSON object, or empty.
// progress, if given, runs on the calling goroutine.
//
// A tool that runs and fails gives a result with IsError set. Any error is a
// [*messages.Error], which says whether the call may have had an effect.
func (v *View) Call(ctx context.Context, name string, args json.RawMessage, progress ...func(messages.Progress)) (messages.Result, error) {
	req := messages.Request{Name: name, Arguments: args}
	if len(progress) > 0 {
		req.Caller.Progress = func(p messages.Progress) {
			for _, f := range progress {
				if f != nil {
					f(p)
				}
			}
		}
	}
	return v.Do(ctx, req)
}

// Do carries out any request, as [View.Call] does a tool call. It waits for a
// server that is starting or restarting, and wakes one that is idle. The
// request's bytes are not used after it returns.
func (v *View) Do(ctx context.Context, req messages.Request) (messages.Result, error) {
	if req.Method == "" {
		req.Method = messages.CallTool
	}
	if err := checkShape(&req); err != nil {
		return messages.Result{}, err
	}
	// An approval holds for one definition, also when the request is routed again.
	var approved json.RawMessage
	course := course{began: time.Now()}
	if v.tree.opts.Cluster != nil {
		course.began = course.began.Add(-placement.Waited(ctx))
	}
	result, err := v.route(ctx, &req, &course.began, func(r route) (messages.Result, error) {
		if err := checkJSON(&req, r.row.server); err != nil {
			return messages.Result{}, err
		}
		if r.target.Utility != catalog.NotUtility {
			return v.callUtility(ctx, r, &req)
		}
		if tool := r.target.Tool; tool != nil && r.row.server.Untrusted && !tool.ReadOnly && !bytes.Equal(tool.Raw, approved) {
			asked := time.Now()
			if err := v.approve(ctx, tool, &req); err != nil {
				return messages.Result{}, err
			}
			approved, course.began = tool.Raw, course.began.Add(time.Since(asked)) // A person's time does not count.
		}
		if !r.row.away {
			if result, err := v.converse(ctx, r, &req, &course); !errors.Is(err, errNotOwner) {
				return result, err
			}
		}
		return v.forward(ctx, r, &req, course.began)
	})
	return result, course.qualify(err)
}

// converse sends a request, and sends it again with the answers for as long as
// the server comes back for input. Each round has its own timeout.
func (v *View) converse(ctx context.Context, r route, req *messages.Request, course *course) (messages.Result, error) {
	for round := 0; ; round++ {
		c, err := v.newCall(ctx, r, req, course.began)
		if err != nil {
			return messages.Result{}, err
		}
		result, err := c.run()
		if err != nil || !result.InputRequired {
			return result, err
		}
		inputs := jsonrpc.Get(result.Raw, "inputRequests")
		if req.Caller.TakesInputRequired && !c.ownsRoots(inputs) {
			return c.handOver(result, inputs)
		}
		if limit := c.entry.Policy.MaxInputRounds; round >= limit {
			return messages.Result{}, unfinished(c.to.name, messages.BadReply, fmt.Sprintf("it asked for input more than max_input_rounds (%d) times", max(limit, 0)))
		}
		answers, err := c.gather(inputs)
		if err != nil {
			return messages.Result{}, err
		}
		course.began, course.acted = time.Now(), course.acted || !c.harmless
		if req.Extra == nil {
			req.Extra = []byte("{}")
		}
		req.Extra = jsonrpc.Set(req.Extra, "inputResponses", answers)
		req.Extra = jsonrpc.Set(req.Extra, "requestState", jsonrpc.Get(result.Raw, "requestState"))
	}
}

// newCall returns the call that takes a request along its route.
func (v *View) newCall(ctx context.Context, r route, req *messages.Request, began time.Time) (*call, error) {
	entry := r.row.server
	if ctx.Err() != nil {
		return nil, failure.Cancelled(ctx, entry.Name, true)
	}
	h, err := v.tree.instanceFor(ctx, r.page.profile, r.row.entry, &req.Caller)
	if err != nil {
		return nil, err
	}
	if lifecycle.Slots(entry) == 1 && holds(ctx, h) {
		return nil, wouldDeadlock(entry.Name)
	}
	c := &call{
		ctx: ctx, began: began, to: h, profile: v.profile, entry: entry, caller: req.Caller,
		work: lifecycle.Read, harmless: lifecycle.Harmless(entry, r.target.Tool),
		request: transports.Request{Method: req.Method, Name: req.Name, Arguments: req.Arguments, Meta: req.Meta, Extra: req.Extra},
	}
	if req.Caller.Log != nil {
		c.request.LogLevel = req.Caller.LogLevel
	}
	listing := r.row.offer.listing
	if len(req.Caller.Capabilities) > 0 && revision.IsModern(listing.Revision) {
		c.request.Capabilities = capabilitiesFor(entry, req.Caller.Capabilities)
	}
	if prompt := r.target.Prompt; prompt != nil {
		c.request.Name = prompt.Original
	}
	if tool := r.target.Tool; tool != nil {
		c.request.Name, c.request.InputSchema = tool.Original, tool.InputSchema
		c.work = lifecycle.ToolCall
		if entry.Untrusted {
			c.vetted, c.vettedIn = tool, listing
		}
	}
	return c, nil
}

// capabilitiesFor returns what a server that takes them with each request is told
// of a caller's capabilities.
func capabilitiesFor(entry *config.Server, caller json.RawMessage) json.RawMessage {
	capabilities := questions.Narrow(entry, caller)
	if len(entry.Roots) > 0 {
		return jsonrpc.Set(capabilities, "roots", []byte("{}"))
	}
	return capabilities
}

// callUtility runs one of the tools that stand for a server's resources and prompts.
func (v *View) callUtility(ctx context.Context, r route, req *messages.Request) (messages.Result, error) {
	u, server := r.target.Utility, r.row.server.Name
	if u == catalog.ListResources || u == catalog.ListPrompts {
		return messages.Result{Server: server, Raw: utility.List(u, r.row.offer.listing)}, nil
	}
	inner, err := utility.Request(u, req.Arguments)
	if err != nil {
		return messages.Result{}, invalidRequest(server, err.Error())
	}
	inner.Server, inner.Caller = server, req.Caller
	inner.Caller.TakesInputRequired = false
	result, err := v.Do(ctx, inner)
	if err != nil {
		return result, err
	}
	return messages.Result{Server: server, Raw: utility.Result(u, result.Raw, under(v.tree.stateDir(r.page.config), "cache", "media"))}, nil
}

func checkShape(req *messages.Request) error {
	switch req.Method {
	case messages.CallTool, messages.GetPrompt:
	case messages.ReadResource, messages.Complete:
		if req.Server == "" {
			return invalidRequest("", fmt.Sprintf("%s needs the name of a server", req.Method))
		}
	default:
		return invalidRequest(req.Server, fmt.Sprintf("%q is not a method that can be relayed", req.Method))
	}
	return nil
}

// checkJSON makes sure that nothing but valid objects, within the entry's limits,
// is spliced into a message.
func checkJSON(req *messages.Request, entry *config.Server) error {
	size := len(req.Name)
	// The names stand apart: in one table with the pointers, they would take the
	// request to the heap when an error quotes one.
	names := [...]string{"arguments", "_meta", "extra parameters", "capabilities"}
	for i, part := range [...]*json.RawMessage{&req.Arguments, &req.Meta, &req.Extra, &req.Caller.Capabilities} {
		if len(*part) == 0 || jsonrpc.IsNull(*part) {
			*part = nil
			continue
		}
		if size += len(*part); size > entry.Policy.MaxMessageBytes {
			return invalidRequest(entry.Name, fmt.Sprintf("the request is larger than max_message_bytes (%d)", entry.Policy.MaxMessageBytes))
		}
		if err := jsonrpc.Validate(*part, entry.Policy.MaxDepth); err != nil {
			return invalidRequest(entry.Name, fmt.Sprintf("the %s: %v", names[i], err))
		}
		if !jsonrpc.IsObject(*part) {
			return invalidRequest(entry.Name, fmt.Sprintf("the %s must be a JSON object", names[i]))
		}
	}
	return nil
}
