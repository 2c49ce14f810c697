// Package pci reads a host's PCI functions from sysfs, and finds the NVIDIA
// GPUs among them. It needs no driver.
package pci

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// ID is a vendor, a device, or a class with its subclass.
type ID uint16

func (id ID) String() string { return fmt.Sprintf("%04x", uint16(id)) }

// MarshalText writes an ID as lspci does.
func (id ID) MarshalText() ([]byte, error) { return []byte(id.String()), nil }

const (
	nvidia ID = 0x10de

	classVGA ID = 0x0300
	class3D  ID = 0x0302
)

// NoNode is the NUMA node of a function for which the firmware names none.
const NoNode = -1

// Function is one PCI function.
type Function struct {
	// Address has the domain, in which alone Azure's GPUs differ.
	Address  string `json:"address"`
	Class    ID     `json:"-"`
	Vendor   ID     `json:"vendor"`
	Device   ID     `json:"device"`
	NUMANode int    `json:"numaNode"`
	// Parent is a bridge's address, or a root bus such as "pci0000:00".
	Parent string `json:"parent"`
	// above is the way down to the function, from its root bus to Parent.
	above []string
}

// IsGPU needs both vendor and class: NVIDIA also makes switches and audio
// functions, and every cloud emulates a VGA adapter.
func (f Function) IsGPU() bool {
	return f.Vendor == nvidia && (f.Class == classVGA || f.Class == class3D)
}

// Functions are in the order of their addresses.
type Functions []Function

// GPUs is never nil.
func (all Functions) GPUs() Functions {
	gpus := Functions{}
	for _, f := range all {
		if f.IsGPU() {
			gpus = append(gpus, f)
		}
	}
	return gpus
}

// A domain has more than four digits behind Intel's VMD.
var (
	functionName = regexp.MustCompile(`^[0-9a-f]{4,8}:[0-9a-f]{2}:[0-9a-f]{2}\.[0-7]$`)
	rootBusName  = regexp.MustCompile(`^pci[0-9a-f]{4,8}:[0-9a-f]{2}$`)
)

// Scan reads every function under sysfs, which stands for /sys. One that is
// unreadable or has gone is handed to warn, and left out.
func Scan(sysfs string, warn func(error)) (Functions, error) {
	dirs, err := list(sysfs, warn)
	if err != nil {
		return nil, fmt.Errorf("cannot list the PCI devices: %w", err)
	}
	var all Functions
	for _, dir := range dirs {
		f, err := read(dir, warn)
		if err != nil {
			warn(fmt.Errorf("skipping PCI device %s: %w", filepath.Base(dir), err))
			continue
		}
		all = append(all, f)
	}
	slices.SortFunc(all, func(a, b Function) int {
		return cmp.Or(cmp.Compare(len(a.Address), len(b.Address)), strings.Compare(a.Address, b.Address))
	})
	return all, nil
}

// list prefers the kernel's index of functions. A copy of sysfs may lack it, and
// is searched.
func list(sysfs string, warn func(error)) (dirs []string, err error) {
	if _, err := os.ReadDir(sysfs); err != nil {
		return nil, err
	}
	index := filepath.Join(sysfs, "bus", "pci", "devices")
	entries, err := os.ReadDir(index)
	if !errors.Is(err, fs.ErrNotExist) {
		for _, entry := range entries {
			if functionName.MatchString(entry.Name()) {
				dirs = append(dirs, filepath.Join(index, entry.Name()))
			}
		}
		return dirs, err
	}
	err = filepath.WalkDir(filepath.Join(sysfs, "devices"), func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			warn(fmt.Errorf("skipping a folder: %w", err))
		} else if entry.IsDir() && functionName.MatchString(entry.Name()) {
			dirs = append(dirs, path)
		}
		return nil
	})
	return dirs, err
}

func read(dir string, warn func(error)) (Function, error) {
	f := Function{Address: filepath.Base(dir), NUMANode: NoNode}
	dir, err := filepath.EvalSymlinks(dir)
	if err != nil {
		return f, err
	}
	class, classErr := number(dir, "class", 0, 1<<24-1)
	vendor, vendorErr := number(dir, "vendor", 0, 1<<16-1)
	device, deviceErr := number(dir, "device", 0, 1<<16-1)
	if err := cmp.Or(classErr, vendorErr, deviceErr); err != nil {
		return f, err
	}
	f.Class, f.Vendor, f.Device = ID(class>>8), ID(vendor), ID(device)

	// A kernel built without NUMA has no such file.
	if node, err := number(dir, "numa_node", NoNode, 1<<16); err == nil {
		f.NUMANode = node
	} else if !errors.Is(err, fs.ErrNotExist) {
		warn(fmt.Errorf("the NUMA node of PCI device %s is unknown: %w", f.Address, err))
	}

	f.Parent = "pci" + f.Address[:strings.LastIndexByte(f.Address, ':')]
	for name := range strings.SplitSeq(filepath.Dir(dir), string(filepath.Separator)) {
		if functionName.MatchString(name) || rootBusName.MatchString(name) {
			f.above, f.Parent = append(f.above, name), name
		}
	}
	if f.above == nil {
		f.above = []string{f.Parent}
	}
	return f, nil
}

func number(dir, name string, least, most int64) (int, error) {
	file := filepath.Join(dir, name)
	data, err := os.ReadFile(file)
	if err != nil {
		return 0, err
	}
	text := strings.TrimSpace(string(data))
	n, err := strconv.ParseInt(text, 0, 32)
	if err != nil || n < least || n > most {
		return 0, fmt.Errorf("%s holds %.20q, which is not a number from %d to %#x", file, text, least, most)
	}
	return int(n), nil
}
