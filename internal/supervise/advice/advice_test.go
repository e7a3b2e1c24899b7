package advice

import "testing"

func TestCommand(t *testing.T) {
	for _, test := range []struct{ verb, profile, server, want string }{
		{"login", "", "docs", "hermes-mcp login docs"},
		{"login", "default", "docs", "hermes-mcp login docs"},
		{"approve", "work", "docs", "hermes-mcp approve --profile work docs"},
		{"test", "", "my $(date)", "hermes-mcp test 'my $(date)'"},
		{"test", "", "it's", `hermes-mcp test 'it'\''s'`},
		{"login", "", "-v", "hermes-mcp login -- -v"},
		{"test", "work", "-v", "hermes-mcp test --profile work"},
	} {
		if got := Command(test.verb, test.profile, test.server); got != "`"+test.want+"`" {
			t.Errorf("got %s, want `%s`", got, test.want)
		}
	}
}
