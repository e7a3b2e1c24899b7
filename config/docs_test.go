package config

import (
	"cmp"
	"fmt"
	"os"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/hermes-mcp/hermes-mcp/internal/testenv"
)

func TestGeneratedReference(t *testing.T) {
	source, err := os.ReadFile("keys.go")
	if err != nil {
		t.Fatal(err)
	}
	var page strings.Builder
	// The policy's keys come first in the other two tables, and are written once.
	policy := policyKeys(&Policy{})
	writeTable(t, &page, string(source), "entryKeys", entryKeys(&entry{})[len(policy):])
	writeTable(t, &page, string(source), "policyKeys", policy)
	writeTable(t, &page, string(source), "settingKeys", settingKeys(&Config{}, &Policy{})[len(policy):])
	testenv.Generated(t, "../docs/reference/config.md", page.String()+"\n")
}

// writeTable pairs the keys that a function returns with the comments in its source.
func writeTable(t *testing.T, page *strings.Builder, source, function string, keys []key) {
	_, body, _ := strings.Cut(strings.ReplaceAll(source, "\r\n", "\n"), "\nfunc "+function)
	body, _, _ = strings.Cut(body, "\n}\n")
	rows := regexp.MustCompile(`(?m)^(?:\t\t// # (.*)\n((?:\t\t//.*\n)*)\n)?((?:\t\t//.*\n)*)\t\t\{`).FindAllStringSubmatch(body, -1)
	if len(rows) != len(keys) {
		t.Fatalf("%s has %d keys, but %d lines that start a row", function, len(keys), len(rows))
	}
	prose := func(comment string) string {
		return strings.Join(strings.Fields(strings.ReplaceAll(comment, "\t//", "")), " ")
	}
	for i, k := range keys {
		heading, intro, comment := rows[i][1], prose(rows[i][2]), prose(rows[i][3])
		if heading != "" {
			fmt.Fprintf(page, "\n%s\n\n| Key | Default | Meaning |\n|---|---|---|\n", strings.TrimSpace("## "+heading+"\n\n"+intro))
		}
		if comment == "" {
			if !slices.ContainsFunc(keys, func(other key) bool { return inGroup(other.name, k.name) }) {
				t.Errorf("%s has no comment that says what it means", k.name)
			}
			continue
		}
		meaning, stated, _ := strings.Cut(comment, " Default: ")
		name, standard := "`"+k.name+"`", cmp.Or(strings.TrimSuffix(stated, "."), defaultText(t, k))
		if takesOff(t, k) {
			name += " †"
		}
		// A default of one word, written in a file, must change nothing.
		if word := strings.Trim(standard, "`"); regexp.MustCompile(`^[\w.-]+$`).MatchString(word) {
			equal(t, k.name+": "+word, loadRow(t, k.name, word).WithDefaults(), loadRow(t, k.name, "null").WithDefaults())
		}
		fmt.Fprintf(page, "| %s | %s | %s |\n", name, standard, meaning)
	}
}

func (s setting[T]) anyDefault() any { return s.defaultValue }

func defaultOf(k key) any {
	if s, ok := k.field.(interface{ anyDefault() any }); ok {
		return s.anyDefault()
	}
	return nil
}

// defaultText gives a key's default as a file would, or nothing if its row has none.
func defaultText(t *testing.T, k key) string {
	value := defaultOf(k)
	if _, ok := value.(bool); ok { // The field may hold the key's opposite.
		return fmt.Sprint(reflect.DeepEqual(loadRow(t, k.name, "true"), loadRow(t, k.name, "null")))
	}
	switch n, _ := value.(int); {
	case value == nil || reflect.ValueOf(value).IsZero():
		return ""
	case n == Off, value == time.Duration(Off):
		return "off"
	case n > 0 && n%(1<<20) == 0:
		return fmt.Sprintf("%dMiB", n>>20)
	}
	switch value := value.(type) {
	case Switch:
		return fmt.Sprint(value == Yes)
	case time.Duration:
		return strings.NewReplacer("h0m0s", "h", "m0s", "m").Replace(value.String())
	case int, float64:
		return fmt.Sprint(value)
	default:
		return fmt.Sprintf("`%s`", value)
	}
}

func takesOff(t *testing.T, k key) bool {
	switch defaultOf(k).(type) {
	case int, float64, time.Duration:
		off := loadRow(t, k.name, "off")
		if off.Warnings == nil && off.Servers[0].Err == nil {
			equal(t, k.name+": 0", loadRow(t, k.name, "0"), off)
			return true
		}
	}
	return false
}

// loadRow loads a config that gives one key a value.
func loadRow(t *testing.T, key, value string) *Config {
	t.Helper()
	content := fmt.Sprintf("mcp_servers: {s: {url: 'https://h', auth: oauth, %s: %s}}", key, value)
	if setting, ok := strings.CutPrefix(key, "mcp."); ok {
		content = fmt.Sprintf("mcp: {%s: %s}\nmcp_servers: {s: {url: 'https://h', auth: oauth}}", setting, value)
	}
	c := files{"config.yaml": content}.load(t)
	c.Home, c.Files, c.Servers[0].Source = "", nil, ""
	return c
}

func TestEveryPolicyFieldHasAKeyForOneServerAndForAll(t *testing.T) {
	var all Policy
	for _, k := range policyKeys(&Policy{}) {
		value := cmp.Or(map[string]string{"breaker.scope": "server", "restart": "transient"}[k.name], "1")
		own := loadRow(t, k.name, value).Servers[0].Policy
		equal(t, k.name, loadRow(t, "mcp."+k.name, value).Policy, own)
		all = all.or(own)
	}
	for field, v := range reflect.ValueOf(all).Fields() {
		if v.IsZero() {
			t.Errorf("no key sets %s", field.Name)
		}
	}
}
