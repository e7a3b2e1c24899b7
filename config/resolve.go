package config

import (
	"cmp"
	"errors"
	"maps"
	"slices"
)

// Resolve returns a deep copy of s that is ready to run: its defaults are filled
// in, Err says what is wrong with it, and Secrets holds every credential found in
// its fields. A disabled server is not checked. Resolving twice changes nothing.
func (c *Config) Resolve(s Server) Server {
	s = s.clone()
	s.fillDefaults(c.Policy)
	if s.Err == nil && !s.Disabled {
		s.Err = s.validate()
	}
	s.Secrets = s.allSecrets()
	return s
}

// WithDefaults returns a deep copy of c with its defaults filled in and every
// server resolved. A server whose name an earlier one has is given an Err.
func (c *Config) WithDefaults() *Config {
	out := *c
	out.Profile = cmp.Or(c.Profile, DefaultProfile)
	out.Files = slices.Clone(c.Files)
	out.Warnings = slices.Clone(c.Warnings)
	out.Policy = c.Policy.or(defaultPolicy())
	out.Discovery.fillDefaults()
	out.Gateway.fillDefaults()
	out.Gateway.Tokens = slices.Clone(c.Gateway.Tokens)

	out.Servers = slices.Clone(c.Servers)
	taken := make(map[string]bool, len(c.Servers))
	for i, s := range c.Servers {
		s = c.Resolve(s)
		if taken[s.Name] && s.Err == nil {
			s.Err = errors.New("an earlier server has the same name")
		}
		taken[s.Name] = true
		out.Servers[i] = s
	}
	return &out
}

func (s Server) clone() Server {
	for _, list := range []*[]string{
		&s.Tools.Include, &s.Tools.Exclude, &s.Roots, &s.Sampling.AllowedModels, &s.Args, &s.PassEnv, &s.Secrets,
	} {
		*list = slices.Clone(*list)
	}
	s.Env = maps.Clone(s.Env)
	s.Headers = maps.Clone(s.Headers)
	if s.OAuth != nil {
		s.OAuth = new(*s.OAuth)
	}
	return s
}
