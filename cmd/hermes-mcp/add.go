package main

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/hermes-mcp/hermes-mcp/internal/cli/exit"
	"github.com/hermes-mcp/hermes-mcp/internal/configfile/document"
	"github.com/hermes-mcp/hermes-mcp/internal/configfile/setup"
	"github.com/hermes-mcp/hermes-mcp/internal/process/secret"
	"github.com/hermes-mcp/hermes-mcp/internal/service/oneshot"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/advice"
	"github.com/hermes-mcp/hermes-mcp/internal/util/printable"
	"github.com/hermes-mcp/hermes-mcp/internal/util/redact"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

// An addition is one run of `add`, and what its --json prints.
type addition struct {
	Name        string   `json:"name"`
	Config      string   `json:"config"`
	DryRun      bool     `json:"dryRun"`
	Enabled     bool     `json:"enabled"`
	NeedsLogin  bool     `json:"needsLogin"`
	Tools       []string `json:"tools,omitzero"`
	Variables   []string `json:"variables,omitempty"`
	Keyring     []string `json:"keyring,omitempty"`
	Environment []string `json:"environment,omitempty"`

	flags          *addFlags
	entry, written *document.Node
	token          string
}

func (a *app) addCommand() *cobra.Command {
	var f addFlags
	cmd := &cobra.Command{
		Use:   "add NAME (--url URL | -- COMMAND [ARG...])",
		Short: "Check a server and add it to mcp.toml",
		Long: `Check a server and add it to mcp.toml.

Secrets in its arguments, variables, headers and URL go to .env, or with --keyring
to the system's keychain. A server that does not answer is not added, unless you
give --no-probe.`,
		Example: `  hermes-mcp add memory -- npx -y @modelcontextprotocol/server-memory
  hermes-mcp add memory --set sandbox=true -- npx -y @modelcontextprotocol/server-memory
  hermes-mcp add wiki --url https://wiki.example/mcp --auth oauth
  hermes-mcp add notes --command notes-mcp --env LOG=1 MODE=ro --args --dir ~/notes`,
		DisableFlagParsing: true,
		RunE: func(cmd *cobra.Command, line []string) error {
			err := f.parse(cmd, line)
			if help, _ := cmd.Flags().GetBool("help"); help {
				return cmd.Help()
			}
			add := &addition{Name: f.name, DryRun: f.dryRun, Enabled: true, flags: &f}
			if err == nil {
				add.entry, err = f.entry()
			}
			if err != nil {
				return usageError(cmd, err)
			}
			return a.add(cmd.Context(), add)
		},
	}
	f.register(cmd)
	return cmd
}

func (a *app) add(ctx context.Context, add *addition) error {
	f := add.flags
	draft, err := a.openHome()
	if err != nil {
		return err
	}
	if f.auth.value == "header" {
		line, err := a.prompter.Secret(ctx, "Bearer token: ")
		if err != nil {
			return err
		}
		add.token = strings.TrimPrefix(strings.TrimSpace(line), "Bearer ")
	}
	// The probe runs on a draft, so that other edits need not wait for it. Its secrets are in
	// the draft of .env, so that a server that fails leaves none in the keychain.
	if err := add.put(draft); err != nil {
		return exit.AsUsage(err)
	}
	status, err := a.probeDraft(ctx, draft, add)
	if err != nil {
		return err
	}
	put := add.put
	if f.keyring {
		put = func(h *setup.Home) error { return add.putWithKeychain(ctx, h, a.keychain()) }
	}
	if err := a.edit(ctx, &f.editFlags, put, nil); err != nil {
		return err
	}
	if f.json {
		return a.stdout.JSON(add)
	}
	if f.dryRun {
		a.stdout.Printf("%s\n", printable.Text(setup.Table(add.Name, add.written)))
	}
	detail := ""
	if !add.Enabled {
		detail = ", turned off"
	} else if add.Tools != nil {
		detail = ", with " + count(len(add.Tools), "tool")
	}
	a.stdout.Printf("%s %s to %s%s.\n", f.did("Added", "add"), printable.Line(add.Name), printable.Line(add.Config), detail)
	a.printSideEffects(&f.editFlags, "the keychain", add.Keyring, nil)
	a.printSideEffects(&f.editFlags, draft.EnvPath(), add.Variables, add.Environment)
	if add.NeedsLogin {
		a.stdout.Printf("It needs a login. Run %s.\n", advice.Command("login", a.profile, add.Name))
	}
	return exit.With(status)
}

// put makes the addition in a profile's files.
func (add *addition) put(h *setup.Home) (err error) {
	if !add.flags.force && (h.Has(add.Name) || h.HermesHas(add.Name)) {
		return exit.Usagef("server %q exists already; --force replaces it", add.Name)
	}
	entry := add.entry
	var stashed []string
	if add.flags.auth.value == "header" {
		name := setup.TokenVariable(add.Name)
		if add.token != "" {
			name = h.StashToken(add.Name, add.token)
			stashed = []string{name}
		} else if !h.Defines(name) && os.Getenv(name) == "" {
			return exit.Usagef("--auth header needs a token: give it on stdin, or set %s in %s", name, h.EnvPath())
		}
		entry = entry.With(document.Text("Bearer ${"+name+"}"), "headers", "Authorization")
	}
	if add.Environment, err = h.RecordEnvironment(os.Environ()); err != nil {
		return err
	}
	add.written, add.Variables, err = h.Put(add.Name, entry)
	add.Config, add.Variables = h.Path(), slices.Concat(stashed, add.Variables)
	return err
}

// putWithKeychain stores the secrets first, so that no reader meets an entry without them.
func (add *addition) putWithKeychain(ctx context.Context, h *setup.Home, keychain secret.Keychain) error {
	var unreadable error
	h.Keychain = &setup.Keychain{Added: map[string]string{}, Stored: func(name string) string {
		value, err := keychain.Get(ctx, name)
		if !errors.Is(err, secret.ErrNotFound) {
			unreadable = cmp.Or(unreadable, err)
		}
		return value
	}}
	if err := cmp.Or(add.put(h), keychainFailed(unreadable)); err != nil {
		return err
	}
	add.Keyring, add.Variables = slices.Sorted(maps.Keys(h.Keychain.Added)), nil
	if add.DryRun {
		return nil
	}
	for _, name := range add.Keyring {
		if err := keychain.Set(ctx, name, h.Keychain.Added[name]); err != nil {
			return keychainFailed(err)
		}
	}
	return nil
}

// probeDraft checks and probes the drafted server, and lets a person choose its tools. The
// status is nonzero if the probe failed and they chose to save the server anyway.
func (a *app) probeDraft(ctx context.Context, draft *setup.Home, add *addition) (status int, err error) {
	f := add.flags
	cfg, err := draft.Load()
	if err != nil {
		return 0, exit.AsUsage(err)
	}
	server, err := oneshot.Find(cfg, add.Name)
	if err != nil {
		return 0, err
	}
	if server.Err != nil {
		return 0, exit.Usagef("server %q is not added: %s", add.Name, redact.New(server.Secrets).String(server.Err.Error()))
	}
	if f.noProbe || f.dryRun {
		return exit.OK, nil
	}
	tools, err := oneshot.AllTools(ctx, cfg, server, a.sessionOptions())
	failed, isFailure := errors.AsType[*messages.Error](err)
	switch {
	case err == nil:
		add.Tools = toolNames(tools)
		if len(tools) > 1 && a.mayPrompt(&f.editFlags) && a.prompter.Confirm(ctx, "It has "+count(len(tools), "tool")+". Choose among them?") {
			add.Tools, err = a.checklist(ctx, tools, add.Tools)
			if err == nil && len(add.Tools) < len(tools) {
				add.entry = add.entry.With(document.Texts(add.Tools...), "tools", "include")
			}
		}
		return exit.OK, errors.Join(err, ctx.Err())
	case !isFailure:
		return 0, err
	case failed.Kind == messages.NeedsLogin && !add.written.Has("headers"):
		add.NeedsLogin = true
		return exit.OK, nil
	}
	status = a.report(failed)
	if !a.mayPrompt(&f.editFlags) || !a.prompter.Confirm(ctx, "Save it anyway, turned off?") {
		a.notef("Nothing was added. --no-probe adds it unchecked.")
		return 0, exit.With(status)
	}
	add.entry, add.Enabled = add.entry.With(document.Bare("false"), "enabled"), false
	return status, nil
}

func toolNames(tools []messages.Tool) []string {
	names := make([]string, len(tools))
	for i, tool := range tools {
		names[i] = tool.Original
	}
	return names
}
