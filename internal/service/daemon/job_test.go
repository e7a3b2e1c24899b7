package daemon

import "testing"

func TestJobs(t *testing.T) {
	for name, tc := range map[string]struct {
		limits    jobLimits
		ask, ends bool
	}{
		"no job":                    {0, false, false},
		"Codex and the Python SDK":  {jobKillOnClose, false, true},
		"one that may be left":      {jobKillOnClose | jobBreakawayOK, true, true},
		"one that keeps no child":   {jobKillOnClose | jobBreakawayOK | jobSilentBreakawayOK, false, true},
		"one that only sets limits": {0x0100, false, false},
	} {
		if ask, ends := tc.limits.askToLeave(), tc.limits.endsWithOwner(); ask != tc.ask || ends != tc.ends {
			t.Errorf("%s: asks to leave: %v, ends with its owner: %v", name, ask, ends)
		}
	}
}
