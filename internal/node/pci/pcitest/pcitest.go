// Package pcitest builds sysfs trees for tests.
package pcitest

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// Sysfs returns a new folder that stands for /sys. Each line of layout is a
// function, "ADDRESS CLASS VENDOR:DEVICE [NUMA-NODE]", or a folder under
// /sys/devices. Two more spaces before a line make it the child of one above.
func Sysfs(t testing.TB, layout string) string {
	t.Helper()
	sysfs := t.TempDir()
	index := filepath.Join(sysfs, "bus/pci/devices")
	err := os.MkdirAll(index, 0o755)
	var path []string
	for line := range strings.Lines(layout) {
		line = strings.TrimLeft(line, "\t")
		fields := append(strings.Fields(line), "-1")
		if len(fields) == 1 {
			continue
		}
		name, depth := fields[0], (len(line)-len(strings.TrimLeft(line, " ")))/2
		if len(fields) == 2 {
			path = append(path[:depth], name)
			continue
		}
		if strings.Count(name, ":") == 1 {
			name = "0000:" + name
		}
		path = append(path[:depth], name)
		if depth == 0 {
			path[0] = "pci" + name[:strings.LastIndexByte(name, ':')] + "/" + name
		}
		dir := filepath.Join("devices", filepath.Join(path...))
		err = errors.Join(err, os.MkdirAll(filepath.Join(sysfs, dir), 0o755), os.Symlink("../../../"+dir, filepath.Join(index, name)))
		vendor, device, _ := strings.Cut(fields[2], ":")
		for file, text := range map[string]string{"class": "0x" + fields[1] + "00", "vendor": "0x" + vendor, "device": "0x" + device, "numa_node": fields[3]} {
			err = errors.Join(err, os.WriteFile(filepath.Join(sysfs, dir, file), []byte(text+"\n"), 0o644))
		}
	}
	if err != nil {
		t.Fatal(err)
	}
	return sysfs
}
