package editors

import (
	"errors"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hermes-mcp/hermes-mcp/internal/configfile/document"
	"github.com/hermes-mcp/hermes-mcp/internal/util/lazy"
)

// ErrRemote reports an entry that has a URL.
var ErrRemote = errors.New("it is remote")

// A Launch is the command of an entry as its editor has it, with no variable filled in.
type Launch struct {
	// Words are the program and its arguments.
	Words []string
	// ProgramKey and ListKey are paths in the file. The program has a key of its own, or
	// else is the first item of the list. The list need not exist.
	ProgramKey, ListKey []string
	// Listed counts the last words, which are the list's. If that leaves several, the
	// program's key holds a command line.
	Listed int
}

// Launch returns the command of a local entry, or why it cannot be told.
func (f *File) Launch(e Entry) (Launch, error) {
	raw := f.root.At(e.Path...)
	if anyHas([]*document.Node{raw, raw.At("transport")}, "url", "uri", "httpUrl", "serverUrl") {
		return Launch{}, ErrRemote
	}
	// Each pair is the keys of the program and of the list.
	for _, keys := range [][2][]string{
		{{"command"}, {"args"}}, {{"cmd"}, {"args"}}, {{"command", "path"}, {"command", "args"}},
		{{"transport", "command"}, {"transport", "args"}}, {nil, {"command"}},
	} {
		l, list := Launch{ListKey: slices.Concat(e.Path, keys[1])}, raw.At(keys[1]...)
		switch program := raw.At(keys[0]...); {
		case keys[0] == nil && len(list.Items) > 0:
		case program.Kind != document.Scalar || strings.TrimSpace(program.Text) == "":
			continue
		case list.Kind != document.List && list.Kind != document.Null:
			return Launch{}, errors.New("its args are not a list")
		default:
			var err error
			l.ProgramKey = slices.Concat(e.Path, keys[0])
			l.Words, err = splitCommand(program.Text, raw.At("cwd").Text, e.Project, f.Project)
			if err != nil {
				return Launch{}, err
			}
		}
		for _, item := range list.Items {
			l.Words, l.Listed = append(l.Words, item.Text), l.Listed+1
		}
		return l, nil
	}
	return Launch{}, errors.New("it has no command")
}

var (
	shellSyntax = lazy.Regexp("[|&;<>`*]|\\$[^{]|\\\\ |^\\w+=")
	flagInLine  = lazy.Regexp(`\s--?\w`)
)

// splitCommand tells a command line, which several editors take, from a path that has
// spaces. A relative path may start in any of dirs.
func splitCommand(command string, dirs ...string) ([]string, error) {
	exists := func(path string) bool {
		return isFile(path) || slices.ContainsFunc(dirs, func(dir string) bool { return isFile(filepath.Join(dir, path)) })
	}
	first, rest, _ := strings.Cut(strings.TrimSpace(command), " ")
	quoted, isPath := strings.IndexAny(first, `"'`) == 0, strings.ContainsAny(first, `/\${`)
	if exists(command) || !quoted && (rest == "" || isPath && !exists(first) && !flagInLine().MatchString(command)) {
		return []string{command}, nil
	}
	words, err := document.SplitWords(command)
	if err != nil || len(words) == 0 || shellSyntax().MatchString(command) {
		return nil, errors.New("its command is a line for a shell; put the program in command, and the rest in args")
	}
	return words, nil
}
