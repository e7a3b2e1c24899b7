package proc

import (
	"fmt"
	"unsafe"

	"golang.org/x/sys/windows"
)

// measure counts the working sets of each leader and of the descendants whose parents still run.
func measure(leaders map[int]bool) (map[int]int64, error) {
	children, err := childrenByParent()
	if err != nil {
		return nil, fmt.Errorf("listing processes: %w", err)
	}
	query := windows.NewLazySystemDLL("kernel32.dll").NewProc("K32GetProcessMemoryInfo")
	sizes := map[int]int64{}
	var add func(leader int, pid uint32, notBefore int64)
	add = func(leader int, pid uint32, notBefore int64) {
		handle, err := windows.OpenProcess(windows.PROCESS_QUERY_LIMITED_INFORMATION, false, pid)
		if err != nil {
			return
		}
		defer windows.CloseHandle(handle) //nolint:errcheck // the handle is valid
		var created, unused windows.Filetime
		// A process that is older than its parent is the child of an earlier owner of that ID.
		if windows.GetProcessTimes(handle, &created, &unused, &unused, &unused) != nil || created.Nanoseconds() < notBefore {
			return
		}
		var counters struct { // PROCESS_MEMORY_COUNTERS
			_, _          uint32
			_, workingSet uintptr
			_             [6]uintptr
		}
		if ok, _, _ := query.Call(uintptr(handle), uintptr(unsafe.Pointer(&counters)), unsafe.Sizeof(counters)); ok != 0 {
			sizes[leader] += int64(counters.workingSet)
		}
		own := children[pid]
		delete(children, pid)
		for _, child := range own {
			add(leader, child, created.Nanoseconds())
		}
	}
	for leader := range leaders {
		add(leader, uint32(leader), 0)
	}
	return sizes, nil
}

func childrenByParent() (map[uint32][]uint32, error) {
	snapshot, err := windows.CreateToolhelp32Snapshot(windows.TH32CS_SNAPPROCESS, 0)
	if err != nil {
		return nil, err
	}
	defer windows.CloseHandle(snapshot) //nolint:errcheck // the handle is valid
	children := map[uint32][]uint32{}
	entry := windows.ProcessEntry32{Size: uint32(unsafe.Sizeof(windows.ProcessEntry32{}))}
	for err := windows.Process32First(snapshot, &entry); err == nil; err = windows.Process32Next(snapshot, &entry) {
		children[entry.ParentProcessID] = append(children[entry.ParentProcessID], entry.ProcessID)
	}
	return children, nil
}

func (p *process) resident() (int64, error) {
	sizes, err := measure(map[int]bool{p.pid: true})
	return sizes[p.pid], err
}
