package actors

import (
	"testing"

	"github.com/hermes-mcp/hermes-mcp/config"
)

// A digest is the key of lists that users have on disk. These are the first release's.
func TestDigestsAreThoseOfTheRelease(t *testing.T) {
	t.Setenv("REGION", "north")
	cfg := (&config.Config{Profile: "work", Home: "/home/ada/.hermes", Servers: []config.Server{
		{Name: "files", Command: "npx", Args: []string{"-y", "files"}, Dir: "/srv", Env: map[string]string{"A": "1"}, PassEnv: []string{"REGION"}, Roots: []string{"/srv"}},
		{Name: "hosted", URL: "https://example.com/mcp", Headers: map[string]string{"X-Team": "a"}},
		{Name: "login", URL: "https://example.com/mcp", OAuth: &config.OAuth{ClientID: "id"}},
	}}).WithDefaults()
	for i, want := range []struct{ library, gateway string }{
		{"965325959933dc3c2324ffa109711afd", "cafccaa7f30a2cdc743686887a1db68e"},
		{"846c25a5669a484fabc4fbf847b6907e", "39bdc50fdc003deb370ee01bb293b2ce"},
		{"4d5b80665882e01ed39e389b9e3f3064", "c2af4c98e451b720c1b900639a2aaa16"},
	} {
		entry := &cfg.Servers[i]
		library, gateway := new(tree).digest(cfg, entry), (&tree{opts: Options{Gateway: true}}).digest(cfg, entry)
		if library != want.library || gateway != want.gateway {
			t.Errorf("%s has the digests %s and %s, want %v. Does a new field lack omitzero?", entry.Name, library, gateway, want)
		}
	}
}
