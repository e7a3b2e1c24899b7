package daemon

import (
	"syscall"
	"unsafe"

	"golang.org/x/sys/windows"
)

// detached gives a child a hidden console of its own, and takes it out of the
// editor's job object if that allows it.
func detached() *syscall.SysProcAttr {
	flags := uint32(windows.CREATE_NO_WINDOW | windows.CREATE_NEW_PROCESS_GROUP)
	if ownJob().askToLeave() {
		flags |= windows.CREATE_BREAKAWAY_FROM_JOB
	}
	return &syscall.SysProcAttr{CreationFlags: flags}
}

// ownJob returns the limits of the innermost job that this process is in.
func ownJob() jobLimits {
	var job windows.JOBOBJECT_EXTENDED_LIMIT_INFORMATION
	err := windows.QueryInformationJobObject(0, windows.JobObjectExtendedLimitInformation,
		uintptr(unsafe.Pointer(&job)), uint32(unsafe.Sizeof(job)), nil)
	if err != nil {
		return 0
	}
	return jobLimits(job.BasicLimitInformation.LimitFlags)
}

// withholdDescriptors has nothing to do: a child gets only the handles that it is given.
func withholdDescriptors() {}
