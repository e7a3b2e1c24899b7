package launcher

import (
	"maps"
	"strings"
	"testing"

	"github.com/hermes-mcp/hermes-mcp/internal/process/proc"
)

var commandLines = map[string]string{
	"npx -y @scope/server /tmp":                       "npm @scope/server",
	"/usr/bin/npx --yes @scope/server@1.2.3":          "npm @scope/server@1.2.3",
	`C:\node\NPX.CMD server@v1.2.3-rc.1+build`:        "npm server@1.2.3-rc.1",
	"npx server@latest":                               "npm server",
	"npx server@^1.2.3":                               "npm server",
	"npx server@1":                                    "npm server",
	"npx server -p 8080":                              "npm server",
	"npx --registry http://localhost -y server":       "npm server",
	"npx --loglevel=warn --prefer-offline server":     "npm server",
	"npx --new-switch -q server":                      "npm server",
	"npx --no-audit server":                           "npm server",
	"npx -yq server":                                  "npm server",
	"npx -p one@1.0.0 --package=two program":          "npm one@1.0.0 two",
	"npx -p ./local -p two -c program":                "npm two",
	"npx -y -- server":                                "npm server",
	"npx alias@npm:@scope/real@2.0.0":                 "npm @scope/real@2.0.0",
	"npx ./local":                                     "",
	"npx owner/repository":                            "",
	"npx github:owner/repository":                     "",
	"npx server@https://user:key@localhost/a":         "",
	"npx server.tgz":                                  "",
	"npx -p":                                          "",
	"npx":                                             "",
	"uvx server --from other":                         "PyPI server",
	"uvx --python 3.12 My_Server.py3@1.0":             "PyPI my-server-py3==1.0",
	"uvx -qp 3.12 -n server@latest":                   "PyPI server",
	"uvx -p3.12 --isolated server[a,b]==1.0.post1":    "PyPI server==1.0.post1",
	"uvx --from package>=1,<2 program":                "PyPI package",
	"uvx --from=package==1.* program":                 "PyPI package",
	"uvx -w one[a,b],two==2,<3 --with three server":   "PyPI server one two==2 three",
	"uvx --with one python@3.12 -m one":               "PyPI one",
	"uvx --from git+https://localhost/a program":      "",
	"uvx --from a@https://localhost/a.zip program":    "",
	"uvx --from . program":                            "",
	"uv --directory /tmp tool run -q server":          "PyPI server",
	"uv run server":                                   "",
	"pipx run server":                                 "PyPI server",
	"pipx.exe -q run --python 3.12 -e server==2":      "PyPI server==2",
	"pipx run --pip-args --pre --spec a==1 program":   "PyPI a==1",
	"pipx run script.py":                              "",
	"pipx list":                                       "",
	"cmd /c npx -y server@1.0.0":                      "npm server@1.0.0",
	`C:\Windows\CMD.EXE /d /s /C call uvx.exe server`: "PyPI server",
	"cmd /c set A=1 && npx one | npx two":             "npm one two",
	"cmd /c node server":                              "",
	"cmd /c":                                          "",
	"node server":                                     "",
}

func parseLine(line string) (Package, bool) {
	words := strings.Split(line, " ")
	return Parse(proc.Command{Path: words[0], Args: words[1:]})
}

func TestParse(t *testing.T) {
	for line, want := range commandLines {
		got := ""
		if p, ok := parseLine(line); ok {
			got = string(p.Ecosystem) + " " + p.String()
			for _, other := range p.With {
				got += " " + other.String()
			}
		}
		if got != want {
			t.Errorf("%s: got %q, want %q", line, got, want)
		}
	}
}

func TestParseALineForCmd(t *testing.T) {
	for _, line := range []string{`npx -y server`, `"npx -y server"`, `cd "a & b"&&"C:\Program Files\npx.cmd" -y "server" x`} {
		if p, _ := Parse(proc.Command{Path: "cmd", Args: []string{"/c", line}}); p.Name != "server" || p.With != nil {
			t.Errorf("%s: got %+v", line, p)
		}
	}
}

// What is parsed goes to an outside service, so it must never be a URL or a path.
func FuzzParse(f *testing.F) {
	for line := range commandLines {
		f.Add(line)
	}
	f.Fuzz(func(t *testing.T, line string) {
		p, ok := parseLine(line)
		if ok && (p.Name == "" || p.Name[0] == '.' || strings.ContainsAny(p.String(), ": \n\\")) {
			t.Errorf("got %q", p)
		}
	})
}

const sampleNPMRC = "; comment=1\r\nregistry = \"http://a/#b\"\r\n@s:registry=http://${HOST}/ # note\nflag\n[section]\ncache=no"

func TestParseNPMRC(t *testing.T) {
	got := parseNPMRC(sampleNPMRC, strings.ToLower)
	if want := (map[string]string{"registry": "http://a/#b", "@s:registry": "http://host/"}); !maps.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func FuzzParseNPMRC(f *testing.F) {
	f.Add(sampleNPMRC)
	f.Fuzz(func(t *testing.T, text string) {
		for key, value := range parseNPMRC(text, strings.ToLower) {
			if strings.Contains(key+value, "\n") {
				t.Errorf("%q = %q spans lines", key, value)
			}
		}
	})
}
