package launcher

import (
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/hermes-mcp/hermes-mcp/internal/process/proc"
	"github.com/hermes-mcp/hermes-mcp/internal/util/lazy"
)

// cmdWord matches a word of cmd.exe's, or an operator between two commands.
var cmdWord = lazy.Regexp(`(?:"[^"]*"?|[^\s"&|()])+|[&|()]+`)

// unwrap returns the commands that cmd runs, which is itself unless it is "cmd /c",
// as editors on Windows need for npx.
func unwrap(cmd proc.Command) []proc.Command {
	at := slices.IndexFunc(cmd.Args, func(arg string) bool { return inWordList(strings.ToLower(arg), "/c /k") })
	if program(cmd.Path) != "cmd" || at < 0 {
		return []proc.Command{cmd}
	}
	words := cmd.Args[at+1:]
	if len(words) == 1 {
		line := words[0]
		if len(line) > 1 && line[0] == '"' && line[len(line)-1] == '"' {
			line = line[1 : len(line)-1] // as cmd.exe does
		}
		words = cmdWord().FindAllString(line, -1)
		for i, word := range words {
			words[i] = strings.ReplaceAll(word, `"`, "")
		}
	}
	var inner []proc.Command
	startsCommand := true
	for _, word := range words {
		switch {
		case word != "" && strings.Trim(word, "&|()") == "":
			startsCommand = true
		case !startsCommand:
			last := &inner[len(inner)-1]
			last.Args = append(last.Args, word)
		case !strings.EqualFold(word, "call"):
			inner, startsCommand = append(inner, proc.Command{Path: locate(word, cmd), Env: cmd.Env, Dir: cmd.Dir}), false
		}
	}
	return inner
}

// locate returns the path of a program in cmd's PATH, or else name.
func locate(name string, cmd proc.Command) string {
	for _, dir := range filepath.SplitList(cmd.Getenv("PATH")) {
		if path, ok := executable(filepath.Join(dir, name)); ok && filepath.IsAbs(path) {
			return path
		}
	}
	return name
}

// withoutCmd returns the one command that cmd runs, if it can be run without cmd.exe.
func withoutCmd(cmd proc.Command) proc.Command {
	// Under WSL, what cmd.exe starts is Windows's and not ours.
	foreign := runtime.GOOS != "windows" && filepath.Ext(cmd.Path) != ""
	if inner := unwrap(cmd); len(inner) == 1 && !foreign && !strings.ContainsAny(strings.Join(cmd.Args, ""), `%!^&|<>()"`) {
		return inner[0]
	}
	return cmd
}
