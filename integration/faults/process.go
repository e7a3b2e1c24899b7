package faults

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
)

// These look like flags so that a test binary without Main refuses them and does not run its tests.
const (
	serverFlag = "--faults-server"
	lingerFlag = "--faults-linger"
)

// A Command says how to start a server on stdio.
type Command struct {
	Path string
	Args []string // without the program's name
	// Env is worth adding to the child's environment, though it runs without. It spares a
	// binary built with -race its pause at exit, and tells one built with -cover where to write.
	Env map[string]string
}

// Command returns the command that runs the script in a new copy of this program,
// which must call [Main]. The script travels in the arguments.
func (s Script) Command() (Command, error) {
	if _, err := s.resolve(); err != nil {
		return Command{}, err
	}
	if err := s.plan().validateProcess(); err != nil {
		return Command{}, err
	}
	self, err := os.Executable()
	if err != nil {
		return Command{}, err
	}
	if s.Ledger != "" {
		if s.Ledger, err = filepath.Abs(s.Ledger); err != nil {
			return Command{}, err
		}
	}
	// Base64 survives shells and the interpolation of config files. It is split because
	// Linux limits the length of one argument.
	c := Command{Path: self, Args: []string{serverFlag}, Env: map[string]string{"GORACE": "atexit_sleep_ms=0"}}
	for rest := base64.RawURLEncoding.EncodeToString([]byte(encode(s))); rest != ""; {
		n := min(len(rest), 64<<10)
		c.Args, rest = append(c.Args, rest[:n]), rest[n:]
	}
	if dir := os.Getenv("GOCOVERDIR"); dir != "" {
		c.Env["GOCOVERDIR"] = dir
	}
	return c, nil
}

// Main runs the server and exits, if this process was started by a [Command] or as a
// [Grandchild]. Otherwise it returns at once. Call it first in main or TestMain.
//
// A process that is frozen, wedged or ignoring EOF, and a grandchild, exit after five minutes.
func Main() {
	if len(os.Args) < 2 {
		return
	}
	switch os.Args[1] {
	case serverFlag:
		if err := runProcess(os.Args[2:]); err != nil {
			fmt.Fprintln(os.Stderr, "faults:", err)
			os.Exit(2)
		}
	case lingerFlag:
		linger()
	default:
		return
	}
	os.Exit(0)
}

func runProcess(args []string) error {
	var encoded []byte
	for _, arg := range args {
		part, err := base64.RawURLEncoding.DecodeString(arg)
		if err != nil {
			return fmt.Errorf("reading the script: %w", err)
		}
		encoded = append(encoded, part...)
	}
	var s Script
	if err := json.Unmarshal(encoded, &s); err != nil {
		return fmt.Errorf("reading the script: %w", err)
	}
	script, err := s.resolve()
	if err != nil {
		return err
	}
	in, err := newInjector(s.plan(), false)
	if err != nil {
		return err
	}
	inc := in.newIncarnation(context.Background())
	inc.environment = environment{process: true, stderr: os.Stderr, halt: os.Exit}
	serveLines(script, inc, os.Stdin, os.Stdout)
	return nil
}
