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
)

func reference(t *testing.T) string {
	t.Helper()
	page, err := os.ReadFile("../docs/config.md")
	if err != nil {
		t.Fatal(err)
	}
	return strings.ReplaceAll(string(page), "\r\n", "\n")
}

type row struct {
	key, standard string
	takesOff      bool
}

func rows(t *testing.T) []row {
	t.Helper()
	var found []row
	for _, m := range regexp.MustCompile("(?m)^\\| `([a-z_.]+)`( †)? \\|([^|]*)\\|").FindAllStringSubmatch(reference(t), -1) {
		found = append(found, row{key: m[1], standard: strings.Trim(m[3], " `"), takesOff: m[2] != ""})
	}
	return found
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

func TestTheReferenceHasARowForEachKey(t *testing.T) {
	var documented, known []string
	for _, r := range rows(t) {
		documented = append(documented, r.key)
	}
	// The policy's keys come first among the settings, and have one row for both places.
	keys := append(entryKeys(&entry{}), settingKeys(&Config{}, &Policy{})[len(policyKeys(&Policy{})):]...)
	for _, k := range keys {
		if !slices.ContainsFunc(keys, func(other key) bool { return inGroup(other.name, k.name) }) {
			known = append(known, k.name)
		}
	}
	slices.Sort(documented)
	slices.Sort(known)
	equal(t, "keys", documented, known)
}

func TestTheReferenceGivesTheRealDefaults(t *testing.T) {
	literal := regexp.MustCompile(`^(\d[\w.]*|true|false|off)$`)
	want := loadRow(t, "lazy", "null").WithDefaults()
	for _, r := range rows(t) {
		if !literal.MatchString(r.standard) {
			continue
		}
		equal(t, r.key, loadRow(t, r.key, r.standard).WithDefaults(), want)
		if numeric := r.standard[0] <= '9'; numeric {
			equal(t, r.key+" takes 0", loadRow(t, r.key, "0").Warnings == nil, r.takesOff)
		}
	}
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

func TestTheExamplesInTheReferenceLoad(t *testing.T) {
	examples := regexp.MustCompile("(?s)```(\\w+)\n(.*?)```").FindAllStringSubmatch(reference(t), -1)
	if len(examples) == 0 {
		t.Fatal("found no examples")
	}
	for _, m := range examples {
		name := "example." + m[1]
		f := files{name: m[2], ".env": "WIKI_TOKEN=one\nLAPTOP_TOKEN=two"}
		if m[1] == "dotenv" {
			f = files{name: "mcp_servers:", ".env": m[2]}
		}
		c := f.load(t, Files(name))
		wantWarnings(t, c)
		for _, s := range c.Servers {
			equal(t, s.Name, s.Err, nil)
		}
	}
}
