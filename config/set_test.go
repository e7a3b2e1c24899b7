package config_test

import (
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/hermes-mcp/hermes-mcp/config"
)

func TestSet(t *testing.T) {
	home := t.TempDir()
	t.Setenv("HOME", home)
	t.Setenv("USERPROFILE", home)
	got := config.Server{Name: "a", Command: "~/server", Args: []string{"~"}, Env: map[string]string{"KEPT": "~"}}
	err := got.Set("timeout=1s", "timeout=30s", "breaker.threshold=5", "breaker={cooldown = 2}", "lazy=yes",
		`roots=["~"]`, "tools.include=[a, b]", "tools.exclude=c", "env.A=${B} #: =", "env={C: 007}", "env.D='[x'", "env.E=")
	if err != nil {
		t.Fatal(err)
	}
	want := config.Server{
		Name: "a", Command: "~/server", Args: []string{"~"}, Lazy: true, Roots: []string{filepath.Clean(home)},
		Env:    map[string]string{"KEPT": "~", "A": "${B} #: =", "C": "007", "D": "[x", "E": ""},
		Tools:  config.Tools{Include: []string{"a", "b"}, Exclude: []string{"c"}},
		Policy: config.Policy{Timeout: 30 * time.Second, BreakerThreshold: 5, BreakerCooldown: 2 * time.Second},
	}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got  %+v\nwant %+v", got, want)
	}
}

func TestSetRefuses(t *testing.T) {
	for setting, want := range map[string]string{
		"timeout":            `"timeout" is not of the form KEY=VALUE`,
		"=hunter2":           "is not of the form KEY=VALUE",
		"timout=3":           `unknown key "timout"; did you mean "timeout"?`,
		"breaker.treshold=3": `did you mean "breaker.threshold"?`,
		"trsut=full":         `"trust"`,
		"timeout=hunter2":    "timeout: it must be a time above 0",
		"timeout=":           "timeout: it must be a time above 0",
		"breaker=hunter2":    "breaker: it must be a map of keys",
		"share=hunter2":      "share: it must be all, profile, project or client",
		"trust=hunter2":      "trust is neither full nor untrusted",
		`roots=["hunter2`:    "roots: a value that starts with a bracket",
		"roots=[a]\nlazy: 1": "roots: a value that starts with a bracket",
	} {
		s := config.Server{Name: "a", Command: "server"}
		err := s.Set("lazy=true", setting)
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: got %v, want %s", setting, err, want)
		}
		if s.Lazy {
			t.Errorf("%s: the server was changed", setting)
		}
	}
}
