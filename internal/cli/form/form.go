// Package form has a person fill in a server's elicitation form, or a checklist, on a terminal.
package form

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"slices"
	"strings"
	"sync"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/hermes-mcp/hermes-mcp/internal/cli/params"
	"github.com/hermes-mcp/hermes-mcp/internal/cli/terminal"
	"github.com/hermes-mcp/hermes-mcp/internal/util/printable"
)

// A Filler puts forms to a person, one at a time.
type Filler struct {
	Out      *terminal.Output
	Prompter *terminal.Prompter

	mu sync.Mutex
}

// Elicit asks for each field, the required ones first. The end of input cancels.
func (f *Filler) Elicit(ctx context.Context, server string, ask *mcp.ElicitParams) (*mcp.ElicitResult, error) {
	schema, err := json.Marshal(ask.RequestedSchema)
	if err != nil {
		return nil, err
	}
	fields := params.Of(schema)
	rank := map[bool]int{true: 0, false: 1}
	slices.SortStableFunc(fields, func(a, b params.Param) int { return rank[a.Required] - rank[b.Required] })

	f.mu.Lock()
	defer f.mu.Unlock()
	f.Out.Printf("%s asks: %s\n", f.Out.Paint(terminal.Bold, printable.Line(server)), printable.Text(ask.Message))
	result, err := f.fill(ctx, fields)
	if errors.Is(err, io.EOF) {
		return &mcp.ElicitResult{Action: "cancel"}, nil
	}
	return result, err
}

func (f *Filler) fill(ctx context.Context, fields []params.Param) (*mcp.ElicitResult, error) {
	// A form with no fields asks for consent, which Enter alone must not give.
	prompt, fallback := "Answer? [Y/n] ", "y"
	if len(fields) == 0 {
		prompt, fallback = "Accept? [y/N] ", "n"
	}
	line, err := f.Prompter.Ask(ctx, prompt)
	if err != nil {
		return nil, err
	}
	if answer := cmp.Or(strings.ToLower(strings.TrimSpace(line)), fallback); answer != "y" && answer != "yes" {
		return &mcp.ElicitResult{Action: "decline"}, nil
	}
	content := map[string]any{}
	for _, p := range fields {
		value, err := f.ask(ctx, field{p})
		if err != nil {
			return nil, err
		}
		if value != nil {
			content[p.Name] = value
		}
	}
	return &mcp.ElicitResult{Action: "accept", Content: content}, nil
}

// ask repeats a question until its answer will do. Nil leaves the field out.
func (f *Filler) ask(ctx context.Context, field field) (json.RawMessage, error) {
	f.Out.Printf("%s", f.Out.Paint(terminal.Bold, printable.Line(cmp.Or(field.Title, field.Name))))
	if field.Description != "" {
		f.Out.Printf(": %s", printable.Line(field.Description))
	}
	f.Out.Printf("\n")
	for i, choice := range field.choices() {
		f.Out.Printf("  %d) %s\n", i+1, printable.Line(cmp.Or(choice.Title, plain(choice.Value))))
	}
	for {
		line, err := f.Prompter.Ask(ctx, "  "+f.Out.Paint(terminal.Faint, printable.Line(field.hint()))+" > ")
		if err != nil {
			return nil, err
		}
		value, err := field.read(line)
		if err == nil {
			return value, nil
		}
		f.Out.Printf("  %s\n", f.Out.Paint(terminal.Red, printable.Line(err.Error())))
	}
}
