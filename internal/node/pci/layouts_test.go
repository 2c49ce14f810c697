package pci_test

import (
	"fmt"
	"strings"
)

// layout is a real host, in the form that pcitest.Sysfs reads.
type layout struct {
	name, text string
	// gpus are "ADDRESS<PARENT".
	gpus string
}

const xen = `
	00:00.0 0600 8086:1237
	00:01.0 0601 8086:7000
	00:01.1 0101 8086:7010
	00:01.3 0680 8086:7113
	00:02.0 0300 1013:00b8
	00:03.0 0200 1d0f:ec20
	00:1f.0 ff80 5853:0001
`

const desktop = `
	00:00.0 0600 8086:191f
	00:01.0 0604 8086:1901
	  01:00.0 0300 10de:2184
	  01:00.1 0403 10de:1aeb
	  01:00.2 0c03 10de:1aec
	  01:00.3 0c80 10de:1aed
	00:02.0 0380 8086:1912
`

const twoK80s = `
	00:03.0 0604 8086:2f08 0
	  04:00.0 0604 10b5:8747 0
	    05:08.0 0604 10b5:8747 0
	      06:00.0 0302 10de:102d 0
	    05:10.0 0604 10b5:8747 0
	      07:00.0 0302 10de:102d 0
	80:02.0 0604 8086:2f04 1
	  82:00.0 0604 10b5:8747 1
	    83:08.0 0604 10b5:8747 1
	      84:00.0 0302 10de:102d 1
	    83:10.0 0604 10b5:8747 1
	      85:00.0 0302 10de:102d 1
`

const withAudio = `
	60:03.1 0604 1022:1483
	  61:00.0 0300 10de:2203
	  61:00.1 0403 10de:1aef
`

// On Hyper-V a root bus is far below /sys/devices.
func hyperV(domains ...string) string {
	text := "00:08.0 0300 1414:5353\n"
	for _, domain := range domains {
		text += fmt.Sprintf("LNXSYSTM:00/LNXSYBUS:00/ACPI0004:00/VMBUS:00/47505500-0001-0000-3130-44453144%[1]s/pci%[1]s:00\n  %[1]s:00:00.0 0302 10de:102d\n", domain)
	}
	return text
}

func p4d() layout {
	l := layout{name: "AWS p4d.24xlarge, with six NVSwitches", text: "00:03.0 0300 1d0f:1111\n"}
	for _, bus := range []string{"10", "20", "90", "a0"} {
		l.text += strings.ReplaceAll(`
			BB:1b.0 0200 1d0f:efa0
			BB:1c.0 0302 10de:20b0
			BB:1d.0 0302 10de:20b0
			BB:1e.0 0108 1d0f:cd01
			BB:1f.0 0108 1d0f:cd01
		`, "BB", bus)
		l.gpus += strings.ReplaceAll("0000:BB:1c.0<pci0000:BB 0000:BB:1d.0<pci0000:BB ", "BB", bus)
	}
	for slot := 0x1a; slot <= 0x1f; slot++ {
		l.text += fmt.Sprintf("80:%x.0 0680 10de:1af1\n", slot)
	}
	return l
}

// dgx2 repeats one real branch, in eight domains, to make the 16 GPUs.
func dgx2() layout {
	l := layout{name: "DGX-2"}
	for domain := range 8 {
		in := strings.NewReplacer("D:", fmt.Sprintf("%04x:", domain))
		l.text += in.Replace(`
			D:4e:00.0 0604 8086:2030
			  D:4f:00.0 0604 10b5:9781
			    D:50:04.0 0604 10b5:9781
			      D:55:00.0 0604 10b5:9781
			        D:56:00.0 0604 10b5:9781
			          D:57:00.0 0302 10de:1db8
			        D:56:10.0 0604 10b5:9781
			          D:59:00.0 0302 10de:1db8
			    D:50:10.0 0604 10b5:9781
			      D:5f:00.0 0604 10b5:8725
			        D:60:02.0 0604 10b5:8725
			          D:61:00.0 0680 10de:1ac2
		`)
		l.gpus += in.Replace("D:57:00.0<D:56:00.0 D:59:00.0<D:56:10.0 ")
	}
	return l
}

var layouts = []layout{
	{"AWS g2.2xlarge, after a VGA of the same class", "00:02.0 0300 1013:00b8\n00:03.0 0300 10de:118a\n00:1f.0 ff80 5853:0001", "0000:00:03.0<pci0000:00"},
	{"AWS g3.4xlarge", xen + "00:1e.0 0300 10de:13f2", "0000:00:1e.0<pci0000:00"},
	{"AWS g3.8xlarge", xen + "00:1d.0 0300 10de:13f2\n00:1e.0 0300 10de:13f2", "0000:00:1d.0<pci0000:00 0000:00:1e.0<pci0000:00"},
	{"AWS p2", xen + "00:1e.0 0302 10de:102d", "0000:00:1e.0<pci0000:00"},
	{"AWS p3.2xlarge", xen + "00:1e.0 0302 10de:1db1", "0000:00:1e.0<pci0000:00"},
	{"AWS with no GPU", xen, ""},
	{"AWS g4dn.xlarge", `
		00:01.3 0000 8086:7113
		00:03.0 0300 1d0f:1111
		00:04.0 0108 1d0f:8061
		00:05.0 0200 1d0f:ec20
		00:1e.0 0302 10de:1eb8
		00:1f.0 0108 1d0f:cd01`, "0000:00:1e.0<pci0000:00"},
	p4d(),
	{"Intel graphics and a card with four functions", desktop, "0000:01:00.0<0000:00:01.0"},
	{"a card with its audio function", withAudio, "0000:61:00.0<0000:60:03.1"},
	{"two K80s behind their switches", twoK80s, "0000:06:00.0<0000:05:08.0 0000:07:00.0<0000:05:10.0 0000:84:00.0<0000:83:08.0 0000:85:00.0<0000:83:10.0"},
	dgx2(),
	{"Azure with one K80", hyperV("5dc5"), "5dc5:00:00.0<pci5dc5:00"},
	{"Azure with two that differ only in domain", hyperV("b63b", "61f0"), "61f0:00:00.0<pci61f0:00 b63b:00:00.0<pcib63b:00"},
	{"second under a bridge, after another maker's", "00:01.0 0604 8086:1901\n  01:00.0 0300 1002:67df\n  01:01.0 0302 10de:1eb8", "0000:01:01.0<0000:00:01.0"},
	{"behind a VMD", "00:0e.0 0104 8086:467f\n  pci10000:e0\n    10000:e0:06.0 0302 10de:1eb8\nff:00.0 0302 10de:1eb8", "0000:ff:00.0<pci0000:ff 10000:e0:06.0<pci10000:e0"},
}
