package config

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/hermes-mcp/hermes-mcp/internal/configfile/document"
	"github.com/hermes-mcp/hermes-mcp/internal/util/hostpattern"
)

const sandboxKey = "sandbox"

// A Sandbox confines a stdio server. Even the zero value does: the server can then read
// the system and its own program, write a private home, and reach no network.
type Sandbox struct {
	// Read and Write are further files and directories. A relative one starts at the server's Dir.
	Read, Write []string
	// Hosts are those that the server may reach: names, *.name, * or IP addresses, each with an optional port.
	Hosts []string
	// AnyNetwork leaves the network open, in place of Hosts.
	AnyNetwork bool
}

func (b *Sandbox) clone() *Sandbox {
	if b == nil {
		return nil
	}
	return &Sandbox{slices.Clone(b.Read), slices.Clone(b.Write), slices.Clone(b.Hosts), b.AnyNetwork}
}

// paths returns the lists of paths by key. b may be nil.
func (b *Sandbox) paths() map[string][]string {
	if b == nil {
		return nil
	}
	return map[string][]string{"sandbox.read": b.Read, "sandbox.write": b.Write}
}

// confine returns the entry's sandbox, which any of its keys turns on.
func (e *entry) confine() *Sandbox {
	if e.Sandbox == nil {
		e.Sandbox = &Sandbox{}
	}
	return e.Sandbox
}

func (e *entry) readSandbox(v value) error {
	word, err := v.word()
	switch on, ok := parseBool(word); {
	case err != nil && v.Kind != document.Null:
		return err
	case !ok:
		return errors.New("it must be true, false, or a map with read, write and network")
	case on:
		e.confine()
	default:
		e.Sandbox = nil
	}
	return nil
}

func (e *entry) readSandboxNetwork(v value) (err error) {
	b := e.confine()
	b.Hosts, b.AnyNetwork = nil, false
	if v.Kind == document.Scalar {
		word, _ := v.word() // Reading it as a list gives the same error.
		if on, ok := parseBool(word); ok {
			b.AnyNetwork = on
			return nil
		}
	}
	b.Hosts, err = v.list()
	return err
}

func (s *Server) validateSandbox() error {
	if s.Sandbox == nil {
		return nil
	}
	if s.URL != "" {
		return errors.New("sandbox cannot go with a url: it confines a command on this machine")
	}
	if slices.ContainsFunc(slices.Concat(s.Sandbox.Read, s.Sandbox.Write), func(path string) bool { return strings.TrimSpace(path) == "" || hasNUL(path) }) {
		return errors.New("sandbox.read and sandbox.write cannot hold an empty path or a NUL character")
	}
	for i, host := range s.Sandbox.Hosts {
		if _, err := hostpattern.Parse(host); err != nil {
			return fmt.Errorf("sandbox.network: item %d: %w", i+1, err)
		}
	}
	return nil
}
