package setup

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/internal/testenv/platform"
)

// do carries out a job, and returns each entry's outcome.
func do(t *testing.T, job Job) string {
	t.Helper()
	if job.Program == "" {
		job.Program = program(t)
	}
	plans, err := job.Plan()
	must(t, err)
	must(t, job.Apply(t.Context(), plans))
	var outcomes []string
	for _, p := range plans {
		if p.Error != "" {
			t.Fatal(p.Error)
		}
		for _, s := range p.Steps {
			outcomes = append(outcomes, strings.TrimSpace(fmt.Sprint(s.Name, " ", s.Outcome, " ", s.Note)))
		}
	}
	return strings.Join(outcomes, ", ")
}

// program makes a file that stands for the program, and returns its path.
func program(t *testing.T) string {
	path := filepath.Join(userHome(), "bin", ProgramName)
	write(t, path, "")
	return filepath.ToSlash(path)
}

// In these files @ stands for the program's path, and RUN for the words after it.
func styles() []struct{ path, before, after string } {
	return []struct{ path, before, after string }{
		{
			".claude.json",
			`{"n": 1.10, "projects": {"/p": {"mcpServers": {"s": {"command": "x", "env": {"A": "${A:-b}"}}}}}}`,
			`{"n": 1.10, "projects": {"/p": {"mcpServers": {"s": {"command": "@", "env": {"A": "${A:-b}"}, "args": [RUN, "x"]}}}}}`,
		},
		{
			"AppData/Local/Packages/Claude_pzs8/LocalCache/Roaming/Claude/claude_desktop_config.json",
			`{"mcpServers": {"s": {"command": "cmd", "args": ["/c", "npx", "C:\\x"]}}}`,
			`{"mcpServers": {"s": {"command": "@", "args": [RUN, "cmd", "/c", "npx", "C:\\x"]}}}`,
		},
		{
			".cursor/mcp.json",
			`{"mcpServers": {"s": {"command": "npx -y 'a b'"}}}`,
			`{"mcpServers": {"s": {"command": "@", "args": [RUN, "npx", "-y", "a b"]}}}`,
		},
		{
			".config/Code/User/mcp.json",
			"{\"servers\": {\"s\": {\n  \"command\": \"${userHome}/my dir/x\", // c\n  \"args\": [],\n}}}",
			"{\"servers\": {\"s\": {\n  \"command\": \"@\", // c\n  \"args\": [RUN, \"${userHome}/my dir/x\"],\n}}}",
		},
		{
			".codex/config.toml",
			"[mcp_servers.s]\ncommand = 'C:\\x' # c\n\n[mcp_servers.s.env]\nA = '1'\n",
			"[mcp_servers.s]\ncommand = '@' # c\nargs = [RUN, \"C:\\\\x\"]\n\n[mcp_servers.s.env]\nA = '1'\n",
		},
		{
			".gemini/settings.json",
			`{"mcpServers": {"s": {"command": "$HOME/x", "args": ["--", 1], "trust": true}}}`,
			`{"mcpServers": {"s": {"command": "@", "args": [RUN, "$HOME/x", "--", 1], "trust": true}}}`,
		},
		{
			".config/zed/settings.json",
			`{"context_servers": {"s": {"command": {"path": "x", "args": ["y"]}}}}`,
			`{"context_servers": {"s": {"command": {"path": "@", "args": [RUN, "x", "y"]}}}}`,
		},
		{
			".config/opencode/opencode.jsonc",
			`{"mcp": {"s": {"type": "local", "command": ["x", "{env:A}"], "enabled": false}}}`,
			`{"mcp": {"s": {"type": "local", "command": ["@", RUN, "x", "{env:A}"], "enabled": false}}}`,
		},
		{
			".config/goose/config.yaml",
			"extensions:\n  s:\n    cmd: x\n    args:\n    - y # c\n    type: stdio\n",
			"extensions:\n  s:\n    cmd: @\n    args:\n    - \"run\"\n    - \"--name\"\n    - \"s\"\n    - \"--\"\n    - \"x\"\n    - y # c\n    type: stdio\n",
		},
		{
			".continue/config.yaml",
			"mcpServers:\n  - command: x\n    name: s\n# c\n",
			"mcpServers:\n  - command: @\n    name: s\n    args: [RUN, \"x\"]\n# c\n",
		},
		{".hermes/config.yaml", "mcp_servers: {s: {command: x, timeout: 5}}", `mcp_servers: {s: {command: @, timeout: 5, args: [RUN, "x"]}}`},
		{".copilot/mcp-config.json", `{"mcpServers": {"s": {"command": "x", "tools": ["*"]}}}`, `{"mcpServers": {"s": {"command": "@", "tools": ["*"], "args": [RUN, "x"]}}}`},
		{".config/amp/settings.json", `{"amp.mcpServers": {"s": {"command": "x"}}}`, `{"amp.mcpServers": {"s": {"command": "@", "args": [RUN, "x"]}}}`},
		{".config/crush/crush.json", `{"mcp": {"s": {"command": "x"}}}`, `{"mcp": {"s": {"command": "@", "args": [RUN, "x"]}}}`},
		{".kiro/settings/mcp.json", `{"powers": {"mcpServers": {"s": {"command": "x"}}}}`, `{"powers": {"mcpServers": {"s": {"command": "@", "args": [RUN, "x"]}}}}`},
	}
}

func TestSetupChangesOnlyTheCommand(t *testing.T) {
	platform.Unix(t, "a drive's colon needs quotes in YAML")
	onWindows := func(text string) string { return "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n") }
	for _, tc := range styles() {
		for saving, saved := range map[string]func(string) string{"plain": same, "windows": onWindows} {
			t.Run(tc.path+"/"+saving, func(t *testing.T) {
				path := filepath.Join(machine(t, map[string]string{tc.path: saved(tc.before)}), tc.path)
				want := saved(strings.NewReplacer("@", program(t), "RUN", `"run", "--name", "s", "--"`).Replace(tc.after))
				step := func(job Job, outcome, content string) {
					t.Helper()
					if got := do(t, job); got != outcome || read(t, path) != content {
						t.Fatalf("got %q and\n%s\nwant %q and\n%s", got, read(t, path), outcome, content)
					}
				}
				servers := func() []config.Server {
					cfg, err := config.Load(config.Files(path))
					must(t, err)
					return cfg.Servers
				}
				direct := servers()
				step(Job{}, "s wrapped", want)
				step(Job{}, "s unchanged", want)
				if seen := servers(); seen[0].Command != direct[0].Command || !slices.Equal(seen[0].Args, direct[0].Args) {
					t.Errorf("it is now read as %+v, and was %+v", seen[0], direct[0])
				}
				step(Job{Undo: true}, "s unwrapped", saved(tc.before))
				step(Job{Undo: true}, "", saved(tc.before))

				// After an edit the backup is of no use, and the entry's text is taken back.
				step(Job{}, "s wrapped", want)
				write(t, path, want+saved("\n\n")[len(saved("")):])
				step(Job{Undo: true}, "s unwrapped", saved(tc.before+"\n\n"))
			})
		}
	}
}

func TestSetupLeavesAlone(t *testing.T) {
	for _, tc := range []struct{ path, entry, other, content, note string }{
		{path: ".cursor/mcp.json", entry: `{"url": "https://h", "command": "x"}`, note: "remote"},
		{path: ".cursor/mcp.json", entry: `null`, note: "no command"},
		{path: ".cursor/mcp.json", entry: `{"command": "x", "args": "a b"}`, note: "not a list"},
		{path: ".cursor/mcp.json", entry: `{"command": "cd a && x"}`, note: "for a shell"},
		{path: ".cursor/mcp.json", entry: `{"command": "A=1 x"}`, note: "for a shell"},
		{path: ".cursor/mcp.json", entry: `{"command": "%APPDATA%\\x"}`, note: "a variable"},
		{path: ".cursor/mcp.json", entry: `{"command": "hermes-mcp", "args": ["connect", "s"]}`, note: "already"},
		{path: ".cursor/mcp.json", entry: `{"command": "C:\\a b\\hermes-mcp.exe", "args": ["-v", "serve"]}`, note: "already"},
		{path: ".cursor/mcp.json", entry: `{"command": "sh", "args": ["-c", "exec hermes-mcp run -- x"]}`, note: "already"},
		{path: ".cursor/mcp.json", entry: `{"command": "cmd", "args": ["/c", "hermes-mcp", "run", "--", "x"]}`, note: "unchanged"},
		{path: ".cursor/mcp.json", entry: `{"command": "x", "sandboxEnabled": true}`, note: "sandbox"},
		{path: ".cursor/mcp.json", entry: `{"command": "x", "environment_id": "far"}`, note: "another machine"},
		{path: "app/.cursor/mcp.json", entry: `{"command": "x", "env": {"PATH": "/only"}}`, note: "its own PATH"},
		{".claude.json", `{"command": "x"}`, ".claude/settings.json", `{"allowedMcpServers": [{"serverCommand": ["x"]}]}`, "allowedMcpServers"},
		{".claude.json", `{"command": "x"}`, ".claude/settings.json", `{"deniedMcpServers": [{"serverCommand": ["x"]}]}`, "deniedMcpServers"},
	} {
		before := `{"mcpServers": {"s": ` + tc.entry + `}}`
		home := machine(t, map[string]string{tc.path: before, cmp.Or(tc.other, "unused"): tc.content})
		if got := do(t, Job{Project: true}); !strings.Contains(got, tc.note) || read(t, home, tc.path) != before {
			t.Errorf("%s: got %q and %s", tc.entry, got, read(t, home, tc.path))
		}
	}
}

func TestSetupChangesTheFlagsOfARun(t *testing.T) {
	const before = `{"mcpServers": {"mine": {"command": "hermes-mcp", "args": ["run", "-v", "--set=timeout=1", "--", "x"]}, "s": {"command": "y"}}}`
	path := filepath.Join(machine(t, map[string]string{".cursor/mcp.json": before}), ".cursor", "mcp.json")
	old := filepath.Join(t.TempDir(), ProgramName)
	for _, edit := range []string{"", " "} {
		do(t, Job{Program: old})
		do(t, Job{Lazy: config.Yes, Settings: []string{"timeout=2", "replicas=2"}})
		got := read(t, path)
		if !strings.Contains(got, `"hermes-mcp", "args": ["run", "--lazy", "--set", "timeout=2", "--set", "replicas=2", "-v", "--", "x"]`) ||
			!strings.Contains(got, `"`+program(t)+`", "args": ["run", "--name", "s", "--lazy", "--set"`) {
			t.Errorf("got %s", got)
		}
		if got := do(t, Job{}); got != "mine unchanged, s unchanged" {
			t.Errorf("with no flags: %s", got)
		}
		write(t, path, got+edit)
		if got := do(t, Job{Undo: true}); got != "mine updated, s unwrapped" || read(t, path) != before+edit {
			t.Errorf("undo gave %s and %s", got, read(t, path))
		}
	}
}

func TestUndoFindsEntriesThatMoved(t *testing.T) {
	const mine = `"mine": {"command": "hermes-mcp", "args": ["run", "--name", "a", "--", "x"]}`
	home := machine(t, map[string]string{".claude.json": `{"mcpServers": {"a": {"command": "x"}, "b": {"command": "y"}, "gone": {"command": "z"}}}`})
	do(t, Job{})
	run := func(name, rest string) string {
		return `{"command": "` + program(t) + `", "args": ["run", "--name", "` + name + `", "--", ` + rest + `]}`
	}
	write(t, filepath.Join(home, ".claude.json"), `{"projects": {"/p": {"mcpServers": {"renamed": `+run("a", `"x", "--new"`)+`}}}}`)
	write(t, filepath.Join(home, ".cursor", "mcp.json"), `{"mcpServers": {"b": `+run("b", `"y"`)+`, `+mine+`}}`)
	if got := do(t, Job{Undo: true}); !strings.HasPrefix(got, "renamed unwrapped, b unwrapped, mine skipped") {
		t.Errorf("got %s", got)
	}
	if got := read(t, home, ".claude.json") + read(t, home, ".cursor", "mcp.json"); got !=
		`{"projects": {"/p": {"mcpServers": {"renamed": {"command": "x", "args": ["--new"]}}}}}{"mcpServers": {"b": {"command": "y"}, `+mine+`}}` {
		t.Errorf("got %s", got)
	}
	if got := do(t, Job{Undo: true, Servers: []string{"mine"}}); got != "mine unwrapped" {
		t.Errorf("by name: %s", got)
	}
}

func TestUndoOfPartsAndWithoutItsFiles(t *testing.T) {
	const before = "base: &base\n  command: x\nmcp_servers:\n  a:\n    <<: *base\n  b: {command: z, args: [w]}\n"
	for _, lost := range []string{"", "backups", "setup.json"} {
		home := machine(t, map[string]string{".hermes/config.yaml": before})
		do(t, Job{})
		if lost != "" {
			must(t, os.RemoveAll(filepath.Join(home, ".hermes", stateDir, lost)))
		}
		got := do(t, Job{Undo: true, Servers: []string{"b"}}) + ", " + do(t, Job{Undo: true})
		text := read(t, home, ".hermes", "config.yaml")
		if got != "b unwrapped, a unwrapped" || strings.Contains(text, "run") || !strings.HasSuffix(text, "  b: {command: z, args: [w]}\n") {
			t.Errorf("without %q: got %s and\n%s", lost, got, text)
		}
	}
}

func TestUndoOfOneServerSparesAnotherThatWasSetUpAgain(t *testing.T) {
	machine(t, map[string]string{".cursor/mcp.json": `{"mcpServers": {"a": {"command": "x"}, "b": {"command": "y"}}}`})
	do(t, Job{})
	do(t, Job{Undo: true, Servers: []string{"b"}})
	do(t, Job{})
	do(t, Job{Undo: true, Servers: []string{"a"}})
	if got := do(t, Job{}); got != "a wrapped, b unchanged" {
		t.Errorf("got %s", got)
	}
}

func TestAnEditorMaySaveWhileWeAsk(t *testing.T) {
	const before = `{"numStartups": 1, "mcpServers": {"s": {"command": "x"}}}`
	for edit, written := range map[[2]string]bool{{"1", "2"}: true, {`"x"`, `"y"`}: false} {
		path := filepath.Join(machine(t, map[string]string{".claude.json": before}), ".claude.json")
		job := Job{Program: program(t)}
		plans, err := job.Plan()
		must(t, err)
		write(t, path, strings.Replace(before, edit[0], edit[1], 1))
		must(t, job.Apply(t.Context(), plans))
		got := read(t, path)
		if p := plans[0]; p.Written != written || (p.Error == "") != written || !strings.Contains(got, edit[1]) || strings.Contains(got, `"run"`) != written {
			t.Errorf("after %q: %+v and %s", edit, p, got)
		}
	}
}

func TestSetupAndApplyUndoInEitherOrder(t *testing.T) {
	const before = `{"mcpServers": {"s": {"command": "x", "args": ["y"]}}}`
	home := machine(t, map[string]string{".cursor/mcp.json": before})
	do(t, Job{Lazy: config.Yes, Settings: []string{"breaker.threshold=5"}})
	importAll(t, true)
	if own := read(t, home, ".hermes", "mcp.toml"); !strings.Contains(own, "command = \"x\"\nargs = [\"y\"]\nlazy = true\nbreaker = { threshold = ") {
		t.Errorf("imported %s", own)
	}
	do(t, Job{Undo: true})
	_, err := Undo(t.Context(), "", false)
	must(t, err)
	if do(t, Job{Undo: true}); read(t, home, ".cursor", "mcp.json") != before {
		t.Errorf("got %s", read(t, home, ".cursor", "mcp.json"))
	}
}
