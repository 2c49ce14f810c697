package plugin

import (
	"fmt"
	"os"
	"strings"
	"syscall"
)

// unmapProgram gives up the pages of the program's file that have been read so
// far. Any that is needed again comes back from the page cache.
func unmapProgram() {
	maps, _ := os.ReadFile("/proc/self/smaps") // without it, nothing is given up
	program, _ := os.Executable()
	var from, to uintptr
	for line := range strings.Lines(string(maps)) {
		fields := strings.Fields(line)
		switch {
		case len(fields) < 3:
		case !strings.HasSuffix(fields[0], ":"):
			from, to = 0, 0
			if fields[1][1] != 'w' && strings.HasSuffix(line, " "+program+"\n") {
				_, _ = fmt.Sscanf(fields[0], "%x-%x", &from, &to) // the kernel's format
			}
		// A page that has been written, as by a relocation, could not come back.
		case fields[0] == "Anonymous:" && fields[1] != "0":
			from, to = 0, 0
		case fields[0] == "Swap:" && fields[1] == "0" && from < to:
			_, _, _ = syscall.Syscall(syscall.SYS_MADVISE, from, to-from, syscall.MADV_DONTNEED) // it is only advice
		}
	}
}
