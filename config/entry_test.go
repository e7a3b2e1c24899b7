package config

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

const testEnv = `
API_KEY=hunter2-key
OPAQUE=a1b2c3d4e5f6a7b8c9d0e1f2
LEVEL=debug
DATA=/srv/my data
EMPTY=
SECONDS=90
FETCH=curl
AGAIN='${LEVEL}'
DSN=host/${API_KEY}/${LEVEL}/${NOT_SET}/$${LEVEL}
`

// loadEntry loads the keys of one entry, beside a sound one that must not suffer.
func loadEntry(t *testing.T, keys string) (Server, *Config) {
	t.Helper()
	c := files{".env": testEnv, "config.yaml": "mcp_servers:\n  s: {" + keys + "}\n  sound: {command: x}"}.load(t)
	if err := c.Servers[1].Err; err != nil {
		t.Errorf("the other server failed: %v", err)
	}
	s := c.Servers[0]
	s.Name, s.Source = "", ""
	return s, c
}

func TestEntries(t *testing.T) {
	type strs = []string
	type pairs = map[string]string
	const u = "https://h/mcp"
	for _, tc := range []struct {
		keys     string
		want     Server
		warnings strs
	}{
		{"disabled: true, enabled: true", Server{Disabled: true}, nil},
		{"enabled: 'No', disabled: false", Server{Disabled: true}, nil},
		{"env: {A: '${NOT_SET}'}, args: {}, enabled: 0", Server{Disabled: true, Env: pairs{}}, nil},
		{"command: x, lazy: ON, required: 2, supports_parallel_tool_calls: 'yes', keep_detached: 1, malware_check: off, enabled: hunter2",
			Server{Command: "x", Lazy: true, Required: true, Parallel: true, KeepDetached: true, SkipMalwareCheck: true},
			strs{`config.yaml:2: server "s": enabled is ignored: it must be true or false`}},
		{"command: x, trust: Full, share: client, protocol: 2026-07-28, type: local, cwd: null",
			Server{Command: "x", Share: ShareClient, Protocol: Stateless, Transport: Stdio}, nil},
		{"command: x, protocol: 2024-11-05", Server{Command: "x", Protocol: "2024-11-05"}, nil},
		{"command: x, trust: ful, protocol: new", Server{Command: "x", Untrusted: true}, strs{"untrusted", "protocol is ignored"}},
		{"command: x, trust: [full]", Server{Command: "x", Untrusted: true}, strs{"untrusted"}},
		{"command: x, tools: {include: [], exclude: 'a*', resources: no, promts: no}",
			Server{Command: "x", Tools: Tools{Include: strs{}, Exclude: strs{"a*"}, NoResources: true}},
			strs{`unknown key "tools.promts" is ignored; did you mean "prompts"?`}},
		{"command: a, command: x, token:hunter2", Server{Command: "x"}, strs{"command is ignored here", `unknown key "token..."`}},

		{`command: x, args: "-y 'a b' \"\" C:\\d ${DATA} --n=${NOT_SET:-it's {one}}"`,
			Server{Command: "x", Args: strs{"-y", "a b", "", `C:\d`, "/srv/my data", "--n=it's {one}"}}, nil},
		{`command: x, args: '["a b", "${LEVEL}"]'`, Server{Command: "x", Args: strs{"a b", "debug"}}, nil},
		{"command: ~/x, cwd: '~', args: [~, ~/a, ~b, a~], env: {P: ~/p, N: 007, E: , S: ' s'}, roots: ~/r",
			Server{
				Command: testUserHome + "/x", Dir: testUserHome, Args: strs{testUserHome, testUserHome + "/a", "~b", "a~"},
				Env: pairs{"P": testUserHome + "/p", "N": "007", "E": "", "S": " s"}, Roots: strs{testUserHome + "/r"},
			}, strs{"env.S starts or ends with white space"}},
		{"command: ssh, args: [host, ~/server]", Server{Command: "ssh", Args: strs{"host", "~/server"}}, nil},
		{"command: x, pass_env: [API_KEY, LEVEL, NOT_SET], env: {LEVEL: own}",
			Server{Command: "x", PassEnv: strs{"API_KEY", "LEVEL", "NOT_SET"}, Env: pairs{"API_KEY": "hunter2-key", "LEVEL": "own"}, Secrets: strs{"hunter2-key"}}, nil},

		{"command: x, timeout: '${SECONDS}', max_timeout: 1h 30m, connect_retries: 0, backoff_jitter: 0, max_tools: 1_000, max_pages: 010, " +
			"max_message_bytes: 1.5 MiB, max_log_bytes: 2kB, breaker: {threshold: off}, breaker.count_tool_errors: no",
			Server{Command: "x", Policy: Policy{
				Timeout: 90 * time.Second, MaxTimeout: 90 * time.Minute, ConnectRetries: Off, BackoffJitter: Off, MaxTools: 1000, MaxPages: 10,
				MaxMessageBytes: 3 << 19, MaxLogBytes: 2000, BreakerThreshold: Off, CountToolErrors: No,
			}}, nil},
		{"command: x, timeout: 0, connect_timeout: -5, probe_timeout: .nan, max_tools: 1.5, max_depth: 1e99, backoff_jitter: 2, max_log_bytes: 0, term_grace: [1]",
			Server{Command: "x"}, strs{"timeout is ignored: it must be a time above 0", "connect_timeout", "probe_timeout", "max_tools", "max_depth", "backoff_jitter", "max_log_bytes", "term_grace"}},
		{"command: x, timeout: 1e30, keepalive_interval: 1", Server{Command: "x", Policy: Policy{Timeout: maxDuration, KeepaliveInterval: 5 * time.Second}}, strs{"floor of 5s"}},
		{"command: x, idle_timeout_seconds: -1, lifecycle: {idle_timeout_seconds: 5, max_lifetime_seconds: 6}, keepalive_interval: 0",
			Server{Command: "x", Policy: Policy{IdleTimeout: Off, MaxLifetime: 6 * time.Second, KeepaliveInterval: Off}}, nil},
		{"command: x, elicitation: false, sampling: {enabled: no, max_tool_rounds: 0, allowed_models: m, log_level: WARN}",
			Server{Command: "x", Elicitation: Elicitation{Disabled: true}, Sampling: Sampling{Enabled: No, MaxToolRounds: Off, AllowedModels: strs{"m"}, LogLevel: "warning"}}, nil},

		{"url: ' " + u + "', command: x, type: streamableHttp", Server{URL: u, Command: "x", Transport: HTTP}, strs{"command is ignored"}},
		{"url: " + u + ", transport: SSE, type: http, ssl_verify: 'false', auth: none, oauth: {client_id: c}", Server{URL: u, Transport: SSE, TLS: TLS{Insecure: true}}, nil},
		{"url: " + u + ", ssl_verify: ~/CA.pem, client_cert: c, client_key: k", Server{URL: u, TLS: TLS{CAFile: testUserHome + "/CA.pem", CertFile: "c", KeyFile: "k"}}, nil},
		{"url: " + u + ", client_cert: [c, k, ~/hunter2]", Server{URL: u, TLS: TLS{CertFile: "c", KeyFile: "k", KeyPassword: "~/hunter2"}, Secrets: strs{"~/hunter2"}}, nil},
		{"url: " + u + ", auth: OAuth", Server{URL: u, OAuth: &OAuth{}}, nil},
		{"url: " + u + ", oauth: {flow: client-credentials, client_id: 007, scope: [a, b], cimd: false, redirect_port: 8080}",
			Server{URL: u, OAuth: &OAuth{Flow: ClientCredentialsFlow, ClientID: "007", Scope: "a b", NoMetadataDocument: true, RedirectPort: 8080}}, nil},
		{"url: " + u + ", oauth: {resource: false, assume_pkce: yes, trust_prm_resource: true, authorize_params: {prompt: a b, max_age: 0}}",
			Server{URL: u, OAuth: &OAuth{SendResource: No, AssumePKCE: Yes, TrustResourceMetadata: true, AuthorizeParams: "max_age=0&prompt=a+b"}}, nil},
		{"url: " + u + ", oauth: {resource: 'api://Notes', issuer: 'https://i/{tenantid}', metadata_url: 'https://i/m', authorization_url: 'https://i/a', token_url: 'https://i/t'}",
			Server{URL: u, OAuth: &OAuth{Resource: "api://Notes", Issuer: "https://i/{tenantid}", MetadataURL: "https://i/m", AuthorizationURL: "https://i/a", TokenURL: "https://i/t"}}, nil},
		{"url: " + u + ", identity_header: {name: X-Who, value_from: profile}", Server{URL: u, Headers: pairs{"X-Who": "default"}}, nil},
		{"url: " + u + ", identity_header: {name: X-Who, value: me}, headers: {x-who: \"you\\n\"}", Server{URL: u, Headers: pairs{"x-who": "you"}}, nil},
		{"url: " + u + ", identity_header: {name: X-Who}", Server{URL: u}, strs{"identity_header is ignored: it needs a value"}},
		{"url: " + u + ", identity_header: X-Who", Server{URL: u}, strs{"identity_header is ignored"}},
		{"command: x, identity_header: {name: X-Who, value: me}", Server{Command: "x"}, strs{"the server has no url"}},
	} {
		t.Run("", func(t *testing.T) {
			s, c := loadEntry(t, tc.keys)
			equal(t, tc.keys, s, tc.want)
			wantWarnings(t, c, tc.warnings...)
		})
	}
}

func TestAMisspeltRestrictionFailsItsServer(t *testing.T) {
	for keys, meant := range map[string]string{
		"Trust: untrusted":         "trust",
		"trsut: untrusted":         "trust",
		"trust:untrusted":          "trust",
		"trusted: false":           "trust",
		"untrusted: true":          "trust",
		"enable: false":            "enabled",
		"disable: true":            "disabled",
		"shared: client":           "share",
		"project: /work":           "projects",
		"tool: {include: [a]}":     "tools",
		"tools: {exlude: [a]}":     "tools.exclude",
		"tools_include: [a]":       "tools.include",
		"sampling: {enable: no}":   "sampling.enabled",
		"trust_env: false":         "",
		"toolsets: [a]":            "",
		"elicitation: {tools: no}": "",
	} {
		s, c := loadEntry(t, "command: x, "+keys)
		switch {
		case meant == "" && (s.Err != nil || len(c.Warnings) != 1):
			t.Errorf("%s: got %v and %v, want only a warning", keys, s.Err, c.Warnings)
		case meant != "" && (s.Err == nil || !strings.Contains(s.Err.Error(), `too like "`+meant+`"`)):
			t.Errorf("%s: got %v, want an error that names %s", keys, s.Err, meant)
		}
	}
}

func TestABadEntryFailsOnlyItself(t *testing.T) {
	for keys, want := range map[string]string{
		"":                                           "needs a command or a url",
		"command: [a, hunter2]":                      "config.yaml:2: command: it must be a single value, not a list",
		"command: x, args: [{a: hunter2}]":           "args: item 1 must be a single value",
		`command: x, args: "'hunter2"`:               "never closed",
		`command: x, args: "[hunter2"`:               "JSON list",
		"command: x, env: [A=hunter2]":               "env: it must be a map",
		"command: x, env: {A=hunter2}":               `starts with "A"`,
		"command: x, env: {A: [hunter2]}":            "env.A: it must be a single value",
		"command: x, tools: [a]":                     "tools: it must be a map",
		"command: x, tools: {include: {a: b}}":       "tools.include: it must be a list",
		"command: x, share: clients":                 "share: it must be all, profile, project or client",
		"command: x, env: {A: '${NOT_SET}'}":         "env.A: the variable NOT_SET is unset or empty; set it in ",
		"command: x, enabled: '${EMPTY}'":            "the variable EMPTY",
		"command: '${N1}', args: ['${N2}', '${N1}']": "config.yaml:2: the variables N1, N2 are",
		"command: '${hunter2 !}'":                    "write $${",
		"command: '" + strings.Repeat("${N:-", 20) + strings.Repeat("}", 20) + "'": "nested",
		"command: sh, args: [-c, '${FETCH} x']":                                    "suspicious",
		"url: 'http://h', headers: {Authorization:Bearer hunter2}":                 `starts with "Authorization"`,
		"url: 'http://h', client_cert: [c, k], client_key: k":                      "client_key must go",
		"url: 'http://h', client_cert: [a, b, c, hunter2]":                         "client_cert: it must be",
		"url: 'http://h', oauth: {flow: implicit}":                                 "oauth.flow: it must be",
	} {
		s, _ := loadEntry(t, keys)
		wantError(t, s.Err, want)
	}
	c := files{"config.yaml": "mcp_servers: {s: hunter2}"}.load(t)
	wantError(t, c.Servers[0].Err, "config.yaml:1: the entry must be a map")
}

func TestVariables(t *testing.T) {
	t.Setenv("LEVEL", "from the process")
	t.Setenv("ONLY_HERE", "process")
	for text, want := range map[string]string{
		"${LEVEL} ${env:LEVEL} ${ LEVEL }":      "debug debug debug",
		"${ONLY_HERE}":                          "process",
		"${EMPTY:-a}${NOT_SET:-}${LEVEL:-${N}}": "adebug",
		"${N:-${env:M:-${LEVEL}}}":              "debug",
		`${N:-{"a":1}}`:                         `{"a":1}`,
		"${AGAIN}":                              "${LEVEL}",
		"$${LEVEL} $LEVEL $$ ${open":            "${LEVEL} $LEVEL $$ ${open",
		"${DSN}":                                "host/hunter2-key/debug/${NOT_SET}/$debug",
		"${userHome}${/}${pathSeparator}":       testUserHome + strings.Repeat(string(filepath.Separator), 2),
	} {
		s, _ := loadEntry(t, "command: x, args: ['"+text+"']")
		equal(t, text, s.Args, []string{want})
	}

	s, c := loadEntry(t, "command: x, args: ['${workspaceFolder}', '${workspaceFolderBasename}'], env: {'${LEVEL}': v}")
	equal(t, "workspace", s.Args, []string{c.Home, filepath.Base(c.Home)})
	equal(t, "keys", s.Env, map[string]string{"${LEVEL}": "v"})
	equal(t, "our environment", os.Getenv("LEVEL")+os.Getenv("FETCH"), "from the process")

	s, _ = loadEntry(t, "command: x, args: ['${DSN}', '${OPAQUE}', '${LEVEL}', '${DATA}', '${SECONDS}']")
	equal(t, "secrets", s.Secrets, []string{"a1b2c3d4e5f6a7b8c9d0e1f2", "hunter2-key"})
}

func TestAnUnusableEntryKeepsItsKind(t *testing.T) {
	for keys, want := range map[string]Transport{
		`url: "${NOT_SET}"`:                 HTTP,
		`url: "${NOT_SET}", transport: sse`: SSE,
		`url: "${NOT_SET}", command: x`:     HTTP,
		`url: "${NOT_SET}", enabled: false`: HTTP,
		`url: ["https://h/mcp"]`:            HTTP,
		`type: http`:                        HTTP,
		`type: sse, url: ""`:                SSE,
		`url: "${NOT_SET:-}", command: x`:   Stdio,
		`type: http, command: x`:            Stdio,
		`command: "${NOT_SET}"`:             Stdio,
	} {
		s, _ := loadEntry(t, keys)
		equal(t, keys, s.Kind(), want)
	}
}
