package main

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/integration/chaos"
	"github.com/hermes-mcp/hermes-mcp/internal/configfile/document"
	"github.com/hermes-mcp/hermes-mcp/internal/configfile/dotenv"
)

const repository = "../.."

// A docPage is a Markdown file of the manual.
type docPage struct {
	name   string // from the repository's root
	prose  string // all but the blocks
	blocks []docBlock
}

type docBlock struct{ language, text string }

func submatches(pattern, text string) (found []string) {
	for _, m := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
		found = append(found, m[1])
	}
	return found
}

func repositoryFile(t *testing.T, name string) string {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(repository, name))
	if err != nil {
		t.Fatal(err)
	}
	return strings.ReplaceAll(string(data), "\r\n", "\n")
}

func readPage(t *testing.T, name string) docPage {
	t.Helper()
	fenced, text := regexp.MustCompile("(?ms)^ *```(\\w*)\n(.*?)^ *```$"), repositoryFile(t, name)
	p := docPage{name: name, prose: fenced.ReplaceAllString(text, "")}
	for _, m := range fenced.FindAllStringSubmatch(text, -1) {
		p.blocks = append(p.blocks, docBlock{m[1], m[2]})
	}
	return p
}

func manual(t *testing.T) (pages []docPage) {
	t.Helper()
	pages = []docPage{readPage(t, "README.md"), readPage(t, "CONTRIBUTING.md")}
	err := fs.WalkDir(os.DirFS(repository), "docs", func(name string, _ fs.DirEntry, err error) error {
		if strings.HasSuffix(name, ".md") {
			pages = append(pages, readPage(t, name))
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return pages
}

func eachPage(t *testing.T, test func(*testing.T, docPage)) {
	for _, p := range manual(t) {
		t.Run(strings.ReplaceAll(p.name, "/", "_"), func(t *testing.T) { test(t, p) })
	}
}

// spans returns the page's inline code.
func (p docPage) spans() []string { return submatches("`([^`\n]+)`", p.prose) }

// anchors returns those that GitHub gives to the page's headings.
func (p docPage) anchors() (anchors []string) {
	for _, heading := range submatches(`(?m)^#+ (.*)`, p.prose) {
		heading = regexp.MustCompile(`[^\pL\d_ -]`).ReplaceAllString(strings.ToLower(heading), "")
		anchors = append(anchors, strings.ReplaceAll(heading, " ", "-"))
	}
	return anchors
}

func TestDocsLinksResolve(t *testing.T) {
	index := repositoryFile(t, "docs/README.md")
	eachPage(t, func(t *testing.T, p docPage) {
		name, inDocs := strings.CutPrefix(p.name, "docs/")
		if inDocs && strings.Contains(name, "/") && !strings.Contains(index, "]("+name+")") {
			t.Error("docs/README.md does not link to this page")
		}
		for _, link := range submatches(`\]\(([^):]+)\)`, p.prose) {
			file, anchor, _ := strings.Cut(link, "#")
			target := p.name
			if file != "" {
				target = filepath.Join(filepath.Dir(p.name), file)
			}
			if _, err := os.Stat(filepath.Join(repository, target)); err != nil {
				t.Errorf("%s leads to no file", link)
			} else if anchor != "" && !slices.Contains(readPage(t, target).anchors(), anchor) {
				t.Errorf("%s leads to no heading", link)
			}
		}
	})
}

func TestDocsGoSnippetsAreFromExamples(t *testing.T) {
	squeeze := func(code string) string { return strings.Join(strings.Fields(code), " ") }
	var examples strings.Builder
	for _, pattern := range []string{"examples/*/*.go", "examples/services/*/*.go", "*/example*_test.go", "integration/*/example*_test.go"} {
		names, _ := fs.Glob(os.DirFS(repository), pattern)
		for _, name := range names {
			examples.WriteString(squeeze(repositoryFile(t, name)))
		}
	}
	eachPage(t, func(t *testing.T, p docPage) {
		for _, b := range p.blocks {
			if b.language == "go" && !strings.Contains(examples.String(), squeeze(b.text)) {
				t.Errorf("no example has:\n%s", b.text)
			}
		}
	})
}

func TestDocsConfigsLoad(t *testing.T) {
	eachPage(t, func(t *testing.T, p docPage) {
		for _, b := range p.blocks {
			if !slices.Contains([]string{"yaml", "toml", "json", "jsonc", "dotenv"}, b.language) {
				continue
			}
			home := t.TempDir()
			file := filepath.Join(home, "example."+b.language)
			if err := os.WriteFile(file, []byte(b.text), 0o600); err != nil {
				t.Fatal(err)
			}
			var err error
			switch {
			case b.language == "dotenv":
				if _, skipped := dotenv.Parse(b.text); len(skipped) > 0 {
					err = &skipped[0]
				}
			case strings.Contains(b.text, "[[call]]"):
				_, err = chaos.Load(file)
			case regexp.MustCompile(`(?m)mcp_servers|mcpServers|^\[?mcp\b`).MatchString(b.text):
				checkConfig(t, home, file, b.text)
			default: // another program's config, or our output
				_, err = document.Parse(file, b.text)
			}
			if err != nil {
				t.Errorf("%v in:\n%s", err, b.text)
			}
		}
	})
}

func checkConfig(t *testing.T, home, file, text string) {
	t.Helper()
	for _, name := range submatches(`\$\{(\w+)\}`, text) {
		t.Setenv(name, "value-of-"+name)
	}
	cfg, err := config.Load(config.Home(home), config.Files(file))
	if err != nil {
		t.Fatalf("%v in:\n%s", err, text)
	}
	for _, w := range cfg.Warnings {
		t.Errorf("%s in:\n%s", w, text)
	}
	for _, s := range cfg.WithDefaults().Servers {
		if s.Err == nil && filepath.Base(s.Command) == "hermes-mcp" {
			s.Err = parseCommand(s.Args, true)
		}
		if s.Err != nil {
			t.Errorf("%s: %v", s.Name, s.Err)
		}
	}
}
