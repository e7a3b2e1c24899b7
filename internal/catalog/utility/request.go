// Package utility carries out the four tools that let a model list and read a
// server's resources and prompts. It builds their requests and their results; the
// caller does the sending.
package utility

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/hermes-mcp/hermes-mcp/internal/catalog"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/jsonrpc"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

// Request returns the request that a call of ReadResource or GetPrompt stands for,
// without its Server. An error says what is wrong with the arguments.
func Request(u catalog.Utility, args json.RawMessage) (messages.Request, error) {
	args = bytes.TrimSpace(args)
	if !jsonrpc.IsNull(args) && jsonrpc.ValidObject(args) == nil {
		return messages.Request{}, fmt.Errorf("the arguments of %s are not a JSON object", u)
	}
	switch u {
	case catalog.ReadResource:
		uri := jsonrpc.GetString(args, "uri")
		if uri == "" {
			return messages.Request{}, errors.New(`read_resource needs "uri", a string; list_resources shows what there is`)
		}
		return messages.Request{Method: messages.ReadResource, Name: uri}, nil
	case catalog.GetPrompt:
		name := jsonrpc.GetString(args, "name")
		if name == "" {
			return messages.Request{}, errors.New(`get_prompt needs "name", a string; list_prompts shows what there is`)
		}
		arguments, err := promptArguments(jsonrpc.Get(args, "arguments"))
		if err != nil {
			return messages.Request{}, err
		}
		return messages.Request{Method: messages.GetPrompt, Name: name, Arguments: arguments}, nil
	default:
		return messages.Request{}, fmt.Errorf("%q needs no request", u)
	}
}

// promptArguments makes each value a string, as the protocol demands and models
// forget. A null counts as absent.
func promptArguments(arguments json.RawMessage) (json.RawMessage, error) {
	if jsonrpc.IsNull(arguments) {
		return nil, nil
	}
	if !jsonrpc.IsObject(arguments) {
		return nil, errors.New(`the "arguments" of get_prompt must be an object`)
	}
	var members jsonrpc.Object
	for key, value := range jsonrpc.Members(arguments) {
		if jsonrpc.IsNull(value) {
			continue
		}
		if value[0] != '"' {
			value = jsonrpc.Quote(string(value))
		}
		members = append(members, jsonrpc.Member{Key: key, Value: value})
	}
	return members.Encode(), nil
}
