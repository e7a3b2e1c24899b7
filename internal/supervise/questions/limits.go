package questions

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/jsonrpc"
)

// A request is a sampling request that is within its limits.
type request struct {
	params json.RawMessage
	model  string // empty when the choice is the answerer's
	tokens int
}

// limit applies the limits that depend on the request alone.
func limit(c *config.Sampling, params json.RawMessage) (request, error) {
	if err := unambiguous(params, "maxTokens", "modelPreferences", "messages", "tools"); err != nil {
		return request{}, err
	}
	if err := checkTools(c.MaxToolRounds, params); err != nil {
		return request{}, err
	}
	params, model, err := chooseModel(c, params)
	if err != nil {
		return request{}, err
	}
	params, tokens := capTokens(c.MaxTokens, params)
	return request{params: params, model: model, tokens: tokens}, nil
}

// unambiguous refuses a key that is repeated or in another case, since the
// answerer's parser might read a value other than the one that we checked.
func unambiguous(object json.RawMessage, keys ...string) error {
	seen := make([]bool, len(keys))
	for key := range jsonrpc.Members(object) {
		for i, want := range keys {
			if !strings.EqualFold(key, want) {
				continue
			}
			if seen[i] || key != want {
				return invalid("%q must be spelt so, and given at most once", want)
			}
			seen[i] = true
		}
	}
	return nil
}

// checkTools counts the rounds in the conversation itself, which is all that there
// is to go by when the replies do not pass through us.
func checkTools(most int, params json.RawMessage) error {
	if most <= 0 {
		for range jsonrpc.Elements(jsonrpc.Get(params, "tools")) {
			return tooManyRounds(most)
		}
		return nil
	}
	rounds := 0
	for message := range jsonrpc.Elements(jsonrpc.Get(params, "messages")) {
		if usesTools(message) {
			rounds++
		} else if jsonrpc.GetString(message, "role") == "assistant" {
			rounds = 0
		}
	}
	if rounds > most {
		return tooManyRounds(most)
	}
	return nil
}

func tooManyRounds(most int) error {
	if most <= 0 {
		return errors.New("tools in sampling are turned off for this server (sampling.max_tool_rounds)")
	}
	return fmt.Errorf("over the limit of %d tool rounds in a row (sampling.max_tool_rounds)", most)
}

// capTokens lowers maxTokens to most, which also replaces an unusable value.
func capTokens(most int, params json.RawMessage) (json.RawMessage, int) {
	asked, err := strconv.ParseFloat(string(jsonrpc.Get(params, "maxTokens")), 64)
	if err == nil && 1 <= asked && asked <= float64(most) {
		return params, int(asked)
	}
	return jsonrpc.Set(params, "maxTokens", json.RawMessage(strconv.Itoa(most))), most
}

// chooseModel takes the entry's model, or else the first hint, and leaves no hint
// that would lead the answerer to a model that is not allowed.
func chooseModel(c *config.Sampling, params json.RawMessage) (_ json.RawMessage, model string, _ error) {
	prefs := jsonrpc.Get(params, "modelPreferences")
	if err := unambiguous(prefs, "hints"); err != nil {
		return nil, "", err
	}
	hints, rewrite := jsonrpc.Get(prefs, "hints"), c.Model != ""
	if rewrite {
		hints = fmt.Appendf(nil, `[{"name":%s}]`, jsonrpc.Quote(c.Model))
	}
	var kept [][]byte
	for hint := range jsonrpc.Elements(hints) {
		if err := unambiguous(hint, "name"); err != nil {
			return nil, "", err
		}
		name := jsonrpc.GetString(hint, "name")
		switch allowed := name == "" || len(c.AllowedModels) == 0 || slices.Contains(c.AllowedModels, name); {
		case allowed:
			kept = append(kept, hint)
			model = cmp.Or(model, name)
		case model == "":
			return nil, "", fmt.Errorf("model %q is not allowed; sampling.allowed_models has %s", name, strings.Join(c.AllowedModels, ", "))
		default:
			rewrite = true
		}
	}
	if !rewrite {
		return params, model, nil
	}
	prefs = jsonrpc.Set(prefs, "hints", jsonrpc.Array(kept...))
	return jsonrpc.Set(params, "modelPreferences", prefs), model, nil
}
