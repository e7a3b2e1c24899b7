package config

import (
	"cmp"
	"errors"
	"maps"
	"runtime"
	"slices"
	"strings"
)

// Resolve returns a deep copy of s that is ready to run: its defaults are filled
// in, Err says what is wrong with it, and Secrets holds every credential found in
// its fields. It reads the entry's ${file:} and env_file. A disabled server is not
// checked. Resolving twice changes nothing.
func (c *Config) Resolve(s Server) Server {
	s = s.clone().withDefaults(c.Policy)
	s.inheritSecretCommands(c.SecretCommands)
	s.finish()
	if s.Kind() == Stdio && len(c.Environment) > 0 {
		for name, text := range c.Environment {
			s.setEnvDefault(name, text)
		}
		s.Secrets = s.allSecrets()
	}
	return s
}

// finish reads the files that the entry names, and checks it.
func (s *Server) finish() {
	if s.Err == nil && !s.Disabled {
		s.Err = cmp.Or(s.readFiles(), s.readEnvFile())
	}
	s.check()
}

// check sets Err and Secrets. An entry with an unread ${file:} is validated later.
func (s *Server) check() {
	if s.Err == nil && !s.Disabled && len(s.unreadFiles()) == 0 {
		s.Err = s.validate()
	}
	s.Secrets = s.allSecrets()
}

// setEnvDefault sets a variable unless the entry has it, and reports whether it did.
func (s *Server) setEnvDefault(name, text string) bool {
	for own := range s.Env {
		if own == name || runtime.GOOS == "windows" && strings.EqualFold(own, name) {
			return false
		}
	}
	if s.Env == nil {
		s.Env = map[string]string{}
	}
	s.Env[name] = text
	return true
}

// WithDefaults returns a deep copy of c with its defaults filled in and every
// server resolved. A server whose name an earlier one has is given an Err, and so is
// one whose DependsOn names no server or leads back to itself.
func (c *Config) WithDefaults() *Config {
	out := *c
	out.Profile = cmp.Or(c.Profile, DefaultProfile)
	out.Files = slices.Clone(c.Files)
	out.Warnings = slices.Clone(c.Warnings)
	out.SecretCommands = cloneCommands(c.SecretCommands)
	out.Environment = maps.Clone(c.Environment)
	fillDefaults(settingKeys(&out, &out.Policy))
	out.Gateway.Tokens = slices.Clone(c.Gateway.Tokens)

	out.Servers = slices.Clone(c.Servers)
	taken := make(map[string]bool, len(c.Servers))
	for i, s := range c.Servers {
		s.forgetDependencyError()
		s = c.Resolve(s)
		if taken[s.Name] && s.Err == nil {
			s.Err = errors.New("an earlier server has the same name")
		}
		taken[s.Name] = true
		out.Servers[i] = s
	}
	checkDependencies(out.Servers)
	return &out
}

func (s Server) clone() Server {
	for _, list := range []*[]string{
		&s.Tools.Include, &s.Tools.Exclude, &s.Roots, &s.Sampling.AllowedModels, &s.Args, &s.PassEnv, &s.Secrets,
		&s.Projects, &s.Labels, &s.DependsOn, &s.fromEnvFile,
	} {
		*list = slices.Clone(*list)
	}
	s.Env = maps.Clone(s.Env)
	s.Headers = maps.Clone(s.Headers)
	s.templates = maps.Clone(s.templates)
	s.files = maps.Clone(s.files)
	s.Sandbox = s.Sandbox.clone()
	s.SecretCommands = cloneCommands(s.SecretCommands)
	if s.OAuth != nil {
		s.OAuth = new(*s.OAuth)
	}
	return s
}

func cloneCommands(commands map[string][]string) map[string][]string {
	out := maps.Clone(commands)
	for name, words := range out {
		out[name] = slices.Clone(words)
	}
	return out
}
