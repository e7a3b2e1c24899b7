package proc

import (
	"unsafe"

	"golang.org/x/sys/windows"
)

// Memory returns the working set of each leader in bytes, without that of its
// descendants. One that has ended is left out.
func Memory(leaders []int) map[int]int64 {
	query := windows.NewLazySystemDLL("kernel32.dll").NewProc("K32GetProcessMemoryInfo")
	sizes := map[int]int64{}
	for pid := range setOf(leaders) {
		handle, err := windows.OpenProcess(windows.PROCESS_QUERY_LIMITED_INFORMATION, false, uint32(pid))
		if err != nil {
			continue
		}
		var counters struct { // PROCESS_MEMORY_COUNTERS
			_, _          uint32
			_, workingSet uintptr
			_             [6]uintptr
		}
		if ok, _, _ := query.Call(uintptr(handle), uintptr(unsafe.Pointer(&counters)), unsafe.Sizeof(counters)); ok != 0 {
			sizes[pid] = int64(counters.workingSet)
		}
		_ = windows.CloseHandle(handle)
	}
	return sizes
}
