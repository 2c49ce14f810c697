package admin

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"
)

// Translate gives ebadmin's arguments for a command line that may have come
// through a link named badmin or bhosts. It reports false for a use that
// belongs to LSF's program of that name.
func Translate(argv []string) (args []string, ours bool) {
	args = argv[1:]
	switch filepath.Base(argv[0]) {
	case "badmin":
		return args, len(args) > 0 && args[0] == "rc"
	case "bhosts":
		return append([]string{"hosts"}, args...), slices.Contains(args, "-rc") || slices.Contains(args, "-rconly")
	}
	return args, true
}

// HandOver replaces this process with the next program of its name on PATH. It
// returns only if it cannot.
func HandOver(argv []string) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	name := filepath.Base(argv[0])
	next, found := findNext(name, filepath.SplitList(os.Getenv("PATH")), self)
	if !found {
		return fmt.Errorf("this %s is a link to ebadmin, which answers only `badmin rc`, `bhosts -rc` and `bhosts -rconly`; "+
			"for any other use, put the folder of LSF's %[1]s after the link's on PATH", name)
	}
	return fmt.Errorf("cannot run %s: %w", next, syscall.Exec(next, append([]string{next}, argv[1:]...), os.Environ()))
}

// findNext searches only the folders after our own link's, since an earlier one may
// hold a wrapper that called us. It skips every ebadmin, or two of them would call
// each other for ever.
func findNext(name string, folders []string, self string) (next string, found bool) {
	var programs []string
	for _, folder := range folders {
		if program, err := exec.LookPath(filepath.Join(folder, name)); err == nil && filepath.IsAbs(folder) {
			programs = append(programs, program)
		}
	}
	own := slices.IndexFunc(programs, func(program string) bool { return sameFile(program, self) })
	for _, program := range programs[own+1:] {
		if target, _ := filepath.EvalSymlinks(program); filepath.Base(target) != "ebadmin" && !sameFile(program, self) {
			return program, true
		}
	}
	return "", false
}

func sameFile(a, b string) bool {
	infoA, errA := os.Stat(a)
	infoB, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(infoA, infoB)
}
