package params_test

import (
	"testing"

	"github.com/hermes-mcp/hermes-mcp/internal/cli/params"
)

// PowerShell's > writes UTF-16.
func TestAnObjectInUTF16(t *testing.T) {
	args, err := params.ParseArguments([]byte("\xff\xfe{\x00\"\x00\xe9\x00\"\x00:\x001\x00}\x00\r\x00\n\x00"), nil)
	if err != nil {
		t.Fatal(err)
	}
	if got, err := args.Object(nil); err != nil || string(got) != `{"é":1}` {
		t.Errorf("got %s, %v", got, err)
	}
}
