package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/internal/configfile/document"
	"github.com/hermes-mcp/hermes-mcp/internal/configfile/editors"
	"github.com/hermes-mcp/hermes-mcp/internal/util/installed"
)

type addFlags struct {
	editFlags
	name, url, command string
	cwd                string
	args, env, headers []string
	settings           []string
	auth, transport    choice
	connectTimeout     duration
	noProbe, force     bool
	keyring            bool
}

func (f *addFlags) register(cmd *cobra.Command) {
	f.editFlags.register(cmd, "ask nothing, and offer every tool")
	f.auth.allowed, f.transport.allowed = []string{"oauth", "header"}, []string{"http", "sse", "stdio"}
	flags := cmd.Flags()
	flags.StringVar(&f.url, "url", "", "the `address` of a remote server")
	flags.StringVar(&f.command, "command", "", "the `program` of a local server")
	flags.StringArrayVar(&f.args, "args", nil, "its `arguments`: all the rest of the line")
	flags.StringVar(&f.cwd, "cwd", "", "start it in this `directory`, and not in the gateway's empty one")
	flags.StringArrayVarP(&f.env, "env", "e", nil, "give it each `NAME=value` that follows, or pass on NAME")
	flags.StringArrayVarP(&f.headers, "header", "H", nil, "send this `'Name: value'`; repeatable")
	flags.Var(&f.auth, "auth", "log in with `oauth`, or with header send a bearer token that is read from stdin")
	flags.Var(&f.transport, "transport", "reach the URL by `http` (which falls back) or by sse")
	flags.Var(&f.connectTimeout, "connect-timeout", "the most `time` for starting and connecting")
	flags.StringArrayVar(&f.settings, "set", nil, "set a `KEY=VALUE` of its entry, such as sandbox=true; repeatable")
	flags.BoolVar(&f.keyring, "keyring", false, "keep its secrets in the system's keychain, and not in .env")
	flags.BoolVar(&f.noProbe, "no-probe", false, "save it without connecting first")
	flags.BoolVar(&f.force, "force", false, "replace an entry of the same name")
}

// parse reads the command line itself, since --args takes words that look like flags.
func (f *addFlags) parse(cmd *cobra.Command, line []string) error {
	var marker string
	var tail []string
	if i := slices.IndexFunc(line, func(word string) bool { return word == "--" || word == "--args" }); i >= 0 {
		line, marker, tail = line[:i], line[i], line[i+1:]
	}
	flags := cmd.Flags()
	flags.AddFlagSet(cmd.InheritedFlags())
	if err := flags.Parse(line); err != nil {
		return err
	}
	words := flags.Args()
	if len(words) == 0 {
		return errors.New("missing NAME")
	}
	f.name = words[0]
	for i, word := range words[1:] {
		switch name, _, isPair := strings.Cut(word, "="); {
		case isPair && f.env != nil && !strings.Contains(name, "://"):
			f.env = append(f.env, word)
		case strings.Contains(word, "://") && f.url == "":
			f.url = word
		default:
			// The word is not quoted, since it may be a secret that has lost its flag.
			return fmt.Errorf("argument %d is unexpected; a command goes after --", i+2)
		}
	}
	switch {
	case marker == "--" && f.command == "" && len(tail) > 0:
		f.command, tail = tail[0], tail[1:]
	case marker == "--args" && len(tail) > 0 && tail[0] == "--":
		tail = tail[1:]
	}
	f.args = append(f.args, tail...)

	switch remote := f.url != ""; {
	case remote == (f.command != ""):
		return errors.New("give either --url, or a command with --command or after --")
	case remote && (f.env != nil || f.args != nil || f.transport.value == "stdio"):
		return errors.New("--env, --args and --transport stdio go with a command, not with a URL")
	case remote && f.cwd != "":
		return errors.New("--cwd goes with a command, not with a URL")
	case !remote && (f.headers != nil || f.auth.value != "" || f.transport.value != "" && f.transport.value != "stdio"):
		return errors.New("--header, --auth and --transport go with a URL, not with a command")
	}
	return nil
}

// entry returns what the flags describe.
func (f *addFlags) entry() (*document.Node, error) {
	entry := new(document.Node)
	set := func(text string, path ...string) { entry = entry.With(document.Text(text), path...) }
	switch {
	case f.url != "":
		set(f.url, "url")
	case filepath.Base(f.command) == f.command:
		set(f.command, "command")
	default:
		set(absoluteIfFile(f.command), "command")
	}
	if len(f.args) > 0 {
		entry = entry.With(document.Texts(f.args...).MapText(func(_ []string, arg string) string { return absoluteIfFile(arg) }), "args")
	}
	if f.cwd != "" {
		dir, err := filepath.Abs(f.cwd)
		if err != nil {
			return nil, fmt.Errorf("--cwd: %w", err)
		}
		set(editors.Escape(dir), "cwd")
	}
	var passed []string
	for _, word := range f.env {
		switch name, value, given, err := parseEnv(word); {
		case err != nil:
			return nil, err
		case given:
			set(value, "env", name)
		default:
			passed = append(passed, name)
			entry = entry.With(document.Texts(passed...), "pass_env")
		}
	}
	for _, word := range f.headers {
		name, value, err := parseHeader(word)
		if err != nil {
			return nil, err
		}
		set(value, "headers", name)
	}
	if f.transport.value == "sse" {
		set("sse", "transport")
	}
	if f.auth.value == "oauth" {
		set("oauth", "auth")
	}
	if f.connectTimeout > 0 {
		entry = entry.With(document.Bare(strconv.FormatFloat(time.Duration(f.connectTimeout).Seconds(), 'f', -1, 64)), "connect_timeout")
	}
	if err := new(config.Server).Set(f.settings...); err != nil {
		return nil, fmt.Errorf("--set: %w", err)
	}
	return editors.WithSettings(entry, f.settings), nil
}

// absoluteIfFile makes the path of a file in this directory absolute, so that the server
// starts from any other. Only a word with a dot or a slash is taken for a path.
func absoluteIfFile(word string) string {
	if info, err := os.Stat(word); err == nil && info.Mode().IsRegular() && strings.ContainsAny(word, `./\`) {
		if path, err := filepath.Abs(word); err == nil {
			return editors.Escape(installed.BeyondShell(path))
		}
	}
	return word
}
