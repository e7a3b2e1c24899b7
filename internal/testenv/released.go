package testenv

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// Released fails the test for each line of the files in dir that is not among
// features. Each file lists what one release added, so new features pass.
//
// With HERMES_MCP_RELEASE=NAME, it also adds the features that no file has to NAME.txt.
func Released(t testing.TB, dir string, features []string) {
	t.Helper()
	release := os.Getenv("HERMES_MCP_RELEASE")
	files, _ := filepath.Glob(filepath.Join(dir, "*.txt")) // The pattern is well formed.
	if len(files) == 0 && release == "" {
		t.Fatalf("%s lists no release", dir)
	}
	listed := map[string]bool{}
	for _, file := range files {
		data, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		for line := range strings.Lines(string(data)) {
			line = strings.TrimSpace(line)
			listed[line] = true
			if !slices.Contains(features, line) {
				t.Errorf("released in %s, and now changed or gone: %s", filepath.Base(file), line)
			}
		}
	}
	added := slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(features))), func(f string) bool { return listed[f] })
	if release == "" || len(added) == 0 || t.Failed() {
		return
	}
	path := filepath.Join(dir, release+".txt")
	before, _ := os.ReadFile(path) // It is there only if the release was recorded before.
	if err := os.WriteFile(path, append(before, strings.Join(added, "\n")+"\n"...), 0o666); err != nil {
		t.Fatal(err)
	}
}
