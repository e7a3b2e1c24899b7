package serve

import (
	"os"

	"github.com/hermes-mcp/hermes-mcp/internal/cli/exit"
)

// CheckCallLog finds out, before any server starts, whether the call log can be written.
func CheckCallLog(path string, onStdio bool) error {
	if info, err := os.Stat(path); err == nil {
		if stdout, err := os.Stdout.Stat(); err == nil && onStdio && os.SameFile(info, stdout) {
			return exit.Usagef("--call-log cannot be stdout, which carries the protocol")
		}
		if info.Mode()&os.ModeNamedPipe != 0 {
			return nil // Opening it would wait for a reader.
		}
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return exit.Usagef("--call-log: %w", err)
	}
	return file.Close()
}
