//go:build unix

package main

import (
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/hermes-mcp/hermes-mcp/internal/testenv"
)

func TestSecretScripts(t *testing.T) {
	params := scripts(t, "secrets", testenv.Keychain(t))
	setup := params.Setup
	params.Setup = func(e *testscript.Env) error {
		e.Defer(func() { stopGateways(e.WorkDir) })
		return setup(e)
	}
	testscript.Run(t, params)
}
