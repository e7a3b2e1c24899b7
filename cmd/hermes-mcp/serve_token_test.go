package main

import (
	"os"
	"path/filepath"
	"testing"
)

// Clients hold the token, so no release may replace it.
func TestASavedTokenIsKept(t *testing.T) {
	const saved = "7KQ2M4XHZC5TNVB3WJ6RDYFA2LPE4GUS7IO3MZXK5CQHTW6NBVJR"
	path := filepath.Join(t.TempDir(), "token")
	if err := os.WriteFile(path, []byte(saved+"\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	got, err := keptSecret(path)
	if after, _ := os.ReadFile(path); err != nil || got != saved || string(after) != saved+"\n" {
		t.Errorf("got %q (%v), and the file has %q", got, err, after)
	}
}
