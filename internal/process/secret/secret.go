// Package secret fetches the secrets that an entry names, from the system's keychain or
// from the user's own commands.
package secret

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/internal/process/proc"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/advice"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/failure"
	"github.com/hermes-mcp/hermes-mcp/internal/util/redact"
)

// A Source is where the entries of one profile get their secrets.
type Source struct {
	Profile string
	// Environment is laid over our own for a command.
	Environment map[string]string
	// Watch, unless it is nil, is told of a command's process group. It returns what to call when that is gone.
	Watch func(pid int) (gone func())
}

// Fill returns a resolved entry with its secrets fetched, or the same one if it has none.
// The entry's Fetched learns the values.
func (s Source) Fill(ctx context.Context, entry *config.Server) (*config.Server, error) {
	refs := entry.SecretRefs()
	if len(refs) == 0 {
		return entry, nil
	}
	// One at a time, so that a person unlocks a store once.
	values := make(map[config.SecretRef]string, len(refs))
	for _, ref := range refs {
		value, err := s.fetch(ctx, entry, ref)
		if err != nil {
			return nil, err
		}
		values[ref] = value
		if entry.Fetched != nil {
			entry.Fetched.Add(value)
		}
	}
	filled := entry.WithSecrets(values)
	if filled.Err != nil {
		return nil, &failure.Error{Class: failure.Permanent, Err: fmt.Errorf("with its secrets filled in, %w", filled.Err), Next: "Check what is stored for them."}
	}
	return &filled, nil
}

func (s Source) fetch(ctx context.Context, entry *config.Server, ref config.SecretRef) (value string, err error) {
	limited, cancel := context.WithTimeout(ctx, entry.Policy.SecretTimeout)
	defer cancel()
	from, f := "its command", &failure.Error{Unsent: true, Next: "Check that its command in secret_commands works with no terminal."}
	if ref.Keyring {
		from, f.Next = "the keychain", "Unlock the keychain, or use secret_commands where there is none."
		value, err = Keychain{s.Profile}.Get(limited, ref.Name)
	} else {
		value, err = s.ask(limited, entry.SecretCommands[ref.Name])
	}
	value = strings.TrimSpace(value)
	switch {
	case err == nil && value != "":
		return value, nil
	case err == nil:
		f.Class, err = failure.Permanent, errors.New("it is empty")
	case ctx.Err() != nil:
		return "", ctx.Err()
	case limited.Err() != nil:
		f.Next = "Unlock it, or raise secret_timeout."
		err = fmt.Errorf("there was no answer within %v", entry.Policy.SecretTimeout)
	case errors.Is(err, ErrNotFound):
		f.Class, f.Next = failure.Permanent, "Run "+advice.Command("secret set", s.Profile, ref.Name)+"."
	default:
		f.Class = failure.Of(err).Class
	}
	// Not wrapped, since its own advice would be about a server's command.
	f.Err = fmt.Errorf("fetching %q from %s: %s", ref.Name, from, err.Error())
	return "", f
}

// ask runs a command as the user would. Nothing of the server's entry reaches it, since a
// project's env_file or directory could then choose what runs.
func (s Source) ask(ctx context.Context, words []string) (string, error) {
	userHome, _ := os.UserHomeDir()
	if _, err := os.Stat(userHome); err != nil {
		userHome = string(os.PathSeparator) // A service may have none.
	}
	cmd, err := proc.Resolve(&config.Server{Command: words[0], Args: words[1:], Env: s.Environment, Dir: userHome, Inherit: true}, os.Environ(), "")
	if err != nil {
		return "", err
	}
	// It has no marker, which spares the agent that gpg or op starts to remember an unlock. Its
	// stderr is only quoted in an error.
	child, err := proc.Start(cmd, proc.Options{Sweeper: new(proc.Sweeper), Stderr: proc.NewLog("", 0, redact.New(nil).String), StdinGrace: config.Off})
	if err != nil {
		return "", err
	}
	if s.Watch != nil {
		defer s.Watch(child.PID())()
	}
	defer child.Close()
	out, err := child.Output(ctx)
	return string(out), err
}
