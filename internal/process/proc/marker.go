package proc

import (
	"crypto/rand"
	"slices"
	"strings"
)

// markerStem begins the name of every marker variable. The rest of the name is
// the marker's prefix, so a supervisor that runs under another adds its variable
// to the outer one's instead of replacing it, and both can find the process.
const markerStem = "HERMES_MCP_SPAWN_"

// NewMarkerPrefix returns a random prefix for the markers of one supervisor. A
// spawn's marker is the prefix, a dot and a serial number.
func NewMarkerPrefix() string { return rand.Text() }

// markerEntry returns the environment entry that carries a marker.
func markerEntry(marker string) string {
	prefix, serial, _ := strings.Cut(marker, ".")
	return markerStem + prefix + "=" + serial
}

// withMarkers returns env with the markers that own, our environment, carries,
// and with marker unless it is empty.
func withMarkers(env, own []string, marker string) []string {
	env = slices.Clone(env)
	for _, entry := range own {
		if strings.HasPrefix(entry, markerStem) {
			env = append(env, entry)
		}
	}
	if marker != "" {
		env = append(env, markerEntry(marker))
	}
	return env
}
