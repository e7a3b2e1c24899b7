package daemon

// jobLimits are the limit flags of a Windows job object. They are zero outside a job, and on other systems.
type jobLimits uint32

// The flags, as Windows numbers them.
const (
	jobBreakawayOK       jobLimits = 0x0800
	jobSilentBreakawayOK jobLimits = 0x1000
	jobKillOnClose       jobLimits = 0x2000
)

// askToLeave reports whether a child should ask to leave the job. Where that is not allowed,
// asking fails its start; and with silent breakaway it leaves unasked.
func (l jobLimits) askToLeave() bool { return l&jobBreakawayOK != 0 && l&jobSilentBreakawayOK == 0 }

// endsWithOwner reports whether the job's processes are killed when the program that made it exits.
func (l jobLimits) endsWithOwner() bool { return l&jobKillOnClose != 0 }

// EndsWithParent reports whether this process dies with a program that it was started under. The
// gateway asks this of itself, since jobs nest, and it may have left one and not the next.
func EndsWithParent() bool { return ownJob().endsWithOwner() }

// What to tell a person of a gateway for which [EndsWithParent] holds.
const (
	EndsWithParentCause = "it ends with the program that started it, whose job object lets no process leave. Other editors then lose their calls in flight, and the servers their state"
	EndsWithParentMend  = "Run `hermes-mcp stop`, and then `hermes-mcp connect <NUL` in cmd.exe to start it apart from any editor."
)
