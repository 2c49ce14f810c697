package pci_test

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/ebroker-project/ebroker/internal/node/pci"
	"github.com/ebroker-project/ebroker/internal/node/pci/pcitest"
)

func scan(t *testing.T, sysfs string) (all pci.Functions, warnings []string) {
	t.Helper()
	all, err := pci.Scan(sysfs, func(err error) { warnings = append(warnings, err.Error()) })
	if err != nil {
		t.Fatal(err)
	}
	return all, warnings
}

func expectGPUs(t *testing.T, sysfs, want string, wantWarnings ...string) {
	t.Helper()
	all, warnings := scan(t, sysfs)
	got := []string{}
	for _, gpu := range all.GPUs() {
		got = append(got, gpu.Address+"<"+gpu.Parent)
	}
	if diff := cmp.Diff(strings.Fields(want), got); diff != "" {
		t.Errorf("GPUs (-want +got):\n%s", diff)
	}
	if len(warnings) != len(wantWarnings) {
		t.Fatalf("the warnings are %q, want %q", warnings, wantWarnings)
	}
	for i, part := range wantWarnings {
		if !strings.Contains(warnings[i], part) {
			t.Errorf("warning %q lacks %q", warnings[i], part)
		}
	}
}

func must(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

func TestEveryLayout(t *testing.T) {
	for _, l := range layouts {
		t.Run(l.name, func(t *testing.T) {
			sysfs := pcitest.Sysfs(t, l.text)
			expectGPUs(t, sysfs, l.gpus)
			must(t, os.RemoveAll(filepath.Join(sysfs, "bus")))
			expectGPUs(t, sysfs, l.gpus)
		})
	}
}

func TestALinkBetweenFunctionsIsNoChild(t *testing.T) {
	sysfs := pcitest.Sysfs(t, withAudio)
	port := filepath.Join(sysfs, "devices/pci0000:60/0000:60:03.1")
	must(t,
		os.Symlink("../0000:61:00.1", port+"/0000:61:00.0/consumer:pci:0000:61:00.1"),
		os.Symlink("../0000:61:00.0", port+"/0000:61:00.1/supplier:pci:0000:61:00.0"),
		os.RemoveAll(filepath.Join(sysfs, "bus")))
	expectGPUs(t, sysfs, "0000:61:00.0<0000:60:03.1")
}

func TestABadEntryIsSkippedWithAWarning(t *testing.T) {
	const second = "0000:00:1e.0<pci0000:00"
	write := func(file, text string) func(string) error {
		return func(dir string) error { return os.WriteFile(filepath.Join(dir, file), []byte(text), 0o644) }
	}
	remove := func(file string) func(string) error {
		return func(dir string) error { return os.RemoveAll(filepath.Join(dir, file)) }
	}
	for name, c := range map[string]struct {
		damage   func(dir string) error
		gpus     string
		warnings []string
	}{
		"gone":           {remove(""), second, []string{"skipping PCI device 0000:00:1d.0"}},
		"no vendor":      {remove("vendor"), second, []string{"vendor: no such file"}},
		"empty class":    {write("class", ""), second, []string{`class holds ""`}},
		"huge vendor":    {write("vendor", "0x110de"), second, []string{`vendor holds "0x110de"`}},
		"bad NUMA node":  {write("numa_node", "x"), "0000:00:1d.0<pci0000:00 " + second, []string{"NUMA node of PCI device 0000:00:1d.0"}},
		"no NUMA at all": {remove("numa_node"), "0000:00:1d.0<pci0000:00 " + second, nil},
	} {
		t.Run(name, func(t *testing.T) {
			sysfs := pcitest.Sysfs(t, "00:1d.0 0302 10de:1eb8\n00:1e.0 0302 10de:1eb8")
			must(t, c.damage(filepath.Join(sysfs, "devices/pci0000:00/0000:00:1d.0")))
			expectGPUs(t, sysfs, c.gpus, c.warnings...)
		})
	}
}

func TestTheTreeShowsTheWayToEachGPU(t *testing.T) {
	all, _ := scan(t, pcitest.Sysfs(t, twoK80s+"80:03.0 0200 8086:1521 1"))
	want := `pci0000:00
└─ 0000:00:03.0  0604  8086:2f08
   └─ 0000:04:00.0  0604  10b5:8747
      ├─ 0000:05:08.0  0604  10b5:8747
      │  └─ 0000:06:00.0  0302  10de:102d  GPU 0, NUMA node 0
      └─ 0000:05:10.0  0604  10b5:8747
         └─ 0000:07:00.0  0302  10de:102d  GPU 1, NUMA node 0
pci0000:80
└─ 0000:80:02.0  0604  8086:2f04
   └─ 0000:82:00.0  0604  10b5:8747
      ├─ 0000:83:08.0  0604  10b5:8747
      │  └─ 0000:84:00.0  0302  10de:102d  GPU 2, NUMA node 1
      └─ 0000:83:10.0  0604  10b5:8747
         └─ 0000:85:00.0  0302  10de:102d  GPU 3, NUMA node 1
`
	if diff := cmp.Diff(want, all.Tree(all.GPUs())); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}
