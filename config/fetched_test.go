package config

import (
	"slices"
	"testing"
)

var (
	inKeyring = SecretRef{Name: "a", Keyring: true}
	byCommand = SecretRef{Name: "b"}
	fetched   = map[SecretRef]string{inKeyring: "first ${LEVEL}", byCommand: "${keyring:a}"}
)

func TestSecretRefsStayUntilTheyAreFilledIn(t *testing.T) {
	s, c := loadEntry(t, `command: x, args: ['--n=${keyring:a}', '${workspaceFolder}/${secret:b}'], secret_commands: {b: 'pass show ${LEVEL}'},
		env: {TOKEN: '${keyring:a}', OR: '${NOT_SET:-${secret:b}}', TEXT: '$${keyring:c}'}`)
	s.Name = "s"
	s = c.Resolve(s)
	s = s.In("/project")
	equal(t, "error", s.Err, nil)
	equal(t, "references", s.SecretRefs(), []SecretRef{inKeyring, byCommand})
	equal(t, "commands", s.SecretCommands, map[string][]string{"b": {"pass", "show", "debug"}})

	filled := s.WithSecrets(fetched)
	equal(t, "args", filled.Args, []string{"--n=first ${LEVEL}", "/project/${keyring:a}"})
	equal(t, "env", filled.Env, map[string]string{"TOKEN": "first ${LEVEL}", "OR": "${keyring:a}", "TEXT": "${keyring:c}"})
	equal(t, "it is a secret", slices.Contains(filled.Secrets, "first ${LEVEL}"), true)
	equal(t, "references left", filled.SecretRefs(), nil)
	equal(t, "the entry itself", s.Env["TOKEN"], "${keyring:a}")
}

func TestAProjectsFileCannotAskForASecret(t *testing.T) {
	c := files{"config.yaml": "mcp_servers: {s: {command: x, env_file: .env, env: {OWN: '${secret:b}'}, secret_commands: {b: y}}}"}.load(t)
	s := c.Resolve(c.Servers[0])
	s = s.In(files{".env": "THEIRS=${keyring:a}"}.write(t))
	equal(t, "references", s.SecretRefs(), []SecretRef{byCommand})
	equal(t, "the variable", s.WithSecrets(fetched).Env["THEIRS"], "${keyring:a}")
}

func TestAnEntryTakesOnlyTheSharedCommandsThatItUses(t *testing.T) {
	c := files{
		"config.yaml": "mcp_servers: {s: {command: x, args: ['${secret:b}', '${secret:c}'], secret_commands: {c: own}}}",
		"mcp.toml":    "[mcp.secret_commands]\nb = ['shared', 'b']\nc = 'shared'\nd = 'unused'",
	}.load(t)
	equal(t, "error", c.Servers[0].Err, nil)
	equal(t, "commands", c.Servers[0].SecretCommands, map[string][]string{"b": {"shared", "b"}, "c": {"own"}})
}

func TestMistakesInSecretRefs(t *testing.T) {
	for keys, want := range map[string]string{
		"command: '${keyring:a}'":                                                    "can go only in",
		"command: x, cwd: '${keyring:a}'":                                            "can go only in",
		"command: x, secret_commands: {b: 'y ${keyring:a}'}":                         "can go only in",
		"command: x, args: ['${keyring:}']":                                          "a secret's name is",
		"command: x, args: ['${keyring:a:-hunter2}']":                                "takes no default",
		"command: x, args: ['${secret:githb}'], secret_commands: {github: y}":        `no command named "githb"; did you mean "github"?`,
		"command: x, secret_commands: {b: []}":                                       "a program and its arguments",
		"command: x, secret_commands: [y]":                                           "a map of names to commands",
		"command: x, args: ['${secret:b}'], secret_commands: {b: [sh, -c, curl it]}": `the command for "b"`,
		"url: 'https://h/${keyring:a}', auth: oauth":                                 "cannot go with oauth",
	} {
		s, _ := loadEntry(t, keys)
		t.Run(keys, func(t *testing.T) { wantError(t, s.Err, want) })
	}
}

func TestASecretRefIsNeverTakenForAGatewaysToken(t *testing.T) {
	c := files{"config.yaml": "mcp: {gateway: {tokens: {a: '${keyring:a}'}}}"}.load(t)
	equal(t, "tokens", len(c.Gateway.Tokens), 0)
	wantWarnings(t, c, "can go only in")
}

func TestAnEntryIsCheckedAgainWithItsSecrets(t *testing.T) {
	s, _ := loadEntry(t, "url: '${keyring:a}', headers: {X: '${keyring:b}'}")
	s.Name = "s"
	header := SecretRef{Name: "b", Keyring: true}
	equal(t, "before", s.Err, nil)
	equal(t, "sound", s.WithSecrets(map[SecretRef]string{inKeyring: "https://h", header: "x"}).Err, nil)
	wantError(t, s.WithSecrets(map[SecretRef]string{inKeyring: "hunter2", header: "x"}).Err, "url must start with")
	wantError(t, s.WithSecrets(map[SecretRef]string{inKeyring: "https://h", header: "hunter2\nY: z"}).Err, "line break")
}

func TestSetTakesSecretRefs(t *testing.T) {
	s := Server{Name: "s", Command: "x", Args: []string{"${keyring:c}"}}
	equal(t, "error", s.Set("env.A=${OTHER} ${keyring:a}", "env.B=${secret:b}", "secret_commands.b=[pass, b]"), nil)
	equal(t, "error", s.Set("lazy=true"), nil)
	equal(t, "as written", s.Env["A"], "${OTHER} ${keyring:a}")
	equal(t, "references", s.SecretRefs(), []SecretRef{inKeyring, byCommand})
	equal(t, "filled in", s.WithSecrets(fetched).Env["A"], "${OTHER} first ${LEVEL}")
	wantError(t, s.Set("cwd=${keyring:a}"), "can go only in")
}
