package serve

import (
	"os"
	"path/filepath"
	"sync"
	"testing"
)

// Clients hold the token, so no release may replace it.
func TestASavedTokenIsKept(t *testing.T) {
	const saved = "7KQ2M4XHZC5TNVB3WJ6RDYFA2LPE4GUS7IO3MZXK5CQHTW6NBVJR"
	path := filepath.Join(t.TempDir(), "token")
	if err := os.WriteFile(path, []byte(saved+"\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	got, err := loadOrCreateSecret(path)
	if after, _ := os.ReadFile(path); err != nil || got != saved || string(after) != saved+"\n" {
		t.Errorf("got %q (%v), and the file has %q", got, err, after)
	}
}

func TestGatewaysThatStartAtOnceAgreeOnTheToken(t *testing.T) {
	path := filepath.Join(t.TempDir(), "state", "token")
	secrets := make([]string, 8)
	var starts sync.WaitGroup
	for i := range secrets {
		starts.Go(func() {
			var err error
			if secrets[i], err = loadOrCreateSecret(path); err != nil {
				t.Error(err)
			}
		})
	}
	starts.Wait()
	kept, err := os.ReadFile(path)
	for _, secret := range secrets {
		if err != nil || len(secret) < 32 || secret+"\n" != string(kept) {
			t.Errorf("got %q, but the file has %q (%v)", secret, kept, err)
		}
	}
}
