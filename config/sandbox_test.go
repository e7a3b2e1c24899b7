package config

import (
	"os"
	"testing"
)

func TestSandboxKeys(t *testing.T) {
	home, _ := os.UserHomeDir()
	for keys, want := range map[string]*Sandbox{
		"sandbox: false":                  nil,
		"sandbox: true":                   {},
		"sandbox: {}":                     {},
		"sandbox.network: false":          {},
		"sandbox: {network: yes}":         {AnyNetwork: true},
		"sandbox: {network: a.test}":      {Hosts: []string{"a.test"}},
		"sandbox: {read: '${DATA}'}":      {Read: []string{"/srv/my data"}},
		"sandbox: {write: [~/notes, /b]}": {Write: []string{home + "/notes", "/b"}},
	} {
		s, c := loadEntry(t, "command: x, "+keys)
		equal(t, keys, s.Err, nil)
		equal(t, keys, s.Sandbox, want)
		wantWarnings(t, c)
	}
}

func TestAMistakeInASandboxFailsTheServer(t *testing.T) {
	for keys, want := range map[string]string{
		"sandbx: true":                         `too like "sandbox"`,
		"Sandbox: {write: /a}":                 `too like "sandbox"`,
		"sandboxed: true":                      `too like "sandbox"`,
		"sandbox_network: false":               `too like "sandbox"`,
		"sandbox: {wirte: /a}":                 `did you mean "write"?`,
		"sandbox: {deny: /a}":                  "a sandbox has read, write and network",
		"sandbox: ture":                        "it must be true, false, or a map",
		"sandbox: null":                        "it must be true, false, or a map",
		"sandbox: [a]":                         "sandbox",
		"sandbox: '${NOT_SET}'":                "NOT_SET",
		"sandbox: {read: {a: b}}":              "sandbox.read",
		"sandbox: {write: ['']}":               "empty path",
		"sandbox: {network: 'https://a.test'}": "not a URL",
		"sandbox: true, url: 'https://a.test'": "cannot go with a url",
	} {
		s, _ := loadEntry(t, "command: x, "+keys)
		t.Run(keys, func(t *testing.T) { wantError(t, s.Err, want) })
	}
}

func TestARelativeSandboxPathBelongsToAProject(t *testing.T) {
	s, _ := loadEntry(t, "command: x, sandbox: {write: ['${workspaceFolder}/out'], read: .}")
	equal(t, "share", s.Share, ShareProject)
	dir := t.TempDir()
	equal(t, "there", s.In(dir).Sandbox, &Sandbox{Write: []string{dir + "/out"}, Read: []string{"."}})
}

func TestSetAddsToASandbox(t *testing.T) {
	s := Server{Command: "x"}
	equal(t, "error", s.Set("sandbox.write=/a", "sandbox=true", "sandbox={network = ['a.test']}"), nil)
	equal(t, "sandbox", s.Sandbox, &Sandbox{Write: []string{"/a"}, Hosts: []string{"a.test"}})
	wantError(t, s.Set("sandbox.netwrok=true"), `did you mean "network"?`)
}
