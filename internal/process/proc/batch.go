package proc

import (
	"fmt"
	"path/filepath"
	"strings"
	"syscall"
)

// isBatch reports whether Windows runs path through cmd.exe, as it does npx.cmd.
func isBatch(path string) bool {
	ext := strings.ToLower(filepath.Ext(path))
	return ext == ".cmd" || ext == ".bat"
}

// batchCommandLine returns the cmd.exe command line that runs a batch file. The
// usual quoting will not do, since cmd.exe would act on an & or a % in an argument.
func batchCommandLine(path string, args []string) (string, error) {
	words := []string{quoteForBatch(path)}
	for i, arg := range args {
		if strings.ContainsAny(arg, "\r\n\x00") {
			return "", fmt.Errorf("a batch file cannot take the line break in argument %d: %w", i+1, syscall.EINVAL)
		}
		words = append(words, quoteForBatch(arg))
	}
	return `cmd.exe /e:ON /v:OFF /d /s /c "` + strings.Join(words, " ") + `"`, nil
}

func quoteForBatch(arg string) string {
	var b strings.Builder
	b.WriteByte('"')
	backslashes := 0
	for _, c := range []byte(arg) {
		switch c {
		case '"':
			b.WriteString(strings.Repeat(`\`, backslashes) + `""`)
		case '%':
			// An empty slice of %cd% after the sign keeps it from opening a variable.
			b.WriteString(`%%cd:~,%`)
		default:
			b.WriteByte(c)
		}
		backslashes++
		if c != '\\' {
			backslashes = 0
		}
	}
	return b.String() + strings.Repeat(`\`, backslashes) + `"`
}
