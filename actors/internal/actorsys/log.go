package actorsys

import (
	"strings"

	"github.com/rs/zerolog"
)

// maxLoggedProfiles bounds the length of a line about a server that many share.
const maxLoggedProfiles = 8

// LogFor returns the logger of what concerns one profile's use of a server.
func (s *System) LogFor(profile, server string) zerolog.Logger {
	return s.Log.With().Str("server", server).Str("profile", profile).Logger()
}

// SharedLog returns the logger of a server, which names the profiles that use it at the time.
func (s *System) SharedLog(profiles func() []string, server string) zerolog.Logger {
	return s.Log.With().Str("server", server).Logger().Hook(zerolog.HookFunc(func(line *zerolog.Event, _ zerolog.Level, _ string) {
		all := profiles()
		names := strings.Join(all[:min(len(all), maxLoggedProfiles)], ",")
		if len(all) > maxLoggedProfiles {
			names += ",…"
		}
		line.Str("profile", names)
	}))
}
