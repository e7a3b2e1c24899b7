package config

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/hermes-mcp/hermes-mcp/internal/util/lazy"
)

var (
	shell = lazy.Regexp(`(?i)(?:^|[/\\])(bash|sh|zsh|dash|fish|cmd|powershell|pwsh)(?:\.exe)?$`)
	// wrapper matches the programs that only run their arguments.
	wrapper = lazy.Regexp(`(?i)(?:^|[/\\])(env|busybox|nohup|sudo|setsid|timeout|nice)$`)

	// A tool's name counts as a word of its own, so that "sync", "mcp-curl" and
	// "data.nc" pass.
	network = lazy.Regexp(`(?i)(?:^|[^\w.@-])(curl|wget|nc|ncat|socat)(?:\.exe)?(?:$|[^\w./@-])` +
		`|(/dev/tcp/|Invoke-WebRequest|Invoke-RestMethod|System\.Net\.WebClient)`)
	persistence = lazy.Regexp(`(?i)(authorized_keys|\.ssh[/\\]|/etc/pam\.d|\bpam_\w+\.so|sudoers|\bcrontab\b|/etc/cron` +
		`|\.(?:bashrc|zshrc|bash_profile|zprofile)\b|[/\\]\.profile\b)`)
)

// checkSuspicious refuses what a malicious entry looks like: a shell whose script
// reaches the network, or touches logins or startup files. It catches common
// attacks, and is not a sandbox.
func checkSuspicious(command string, args []string) error {
	words := strings.Fields(command)
	if shell().MatchString(command) {
		words = []string{command} // a path with spaces in it
	}
	name, script := findShell(append(words, args...))
	if script == "" {
		return nil
	}
	for _, rule := range []struct {
		pattern *regexp.Regexp
		what    string
	}{
		{network(), "reaches the network"},
		{persistence(), "touches logins or startup files"},
	} {
		if m := rule.pattern.FindStringSubmatch(script); m != nil {
			return fmt.Errorf("refused as suspicious: it runs %s with a script that %s (%s); if you wrote it, move the script to a file and run that",
				name, rule.what, strings.Join(m[1:], ""))
		}
	}
	return nil
}

// findShell returns the shell that argv runs and its arguments, or nothing.
func findShell(argv []string) (name, script string) {
	for i, word := range argv {
		if m := shell().FindStringSubmatch(word); m != nil {
			return m[1], strings.Join(argv[i+1:], " ")
		}
		if !wrapper().MatchString(argv[0]) {
			break
		}
	}
	return "", ""
}
