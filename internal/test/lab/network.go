package lab

import (
	"context"
	"fmt"
	"net/netip"
	"os"
	"strings"
)

// Region is where the lab's instances are launched.
const Region = "us-east-1"

// hostsFile stands in for a cloud's name server, which answers for every
// address of a subnet whether or not an instance has it.
func hostsFile() string {
	var b strings.Builder
	fmt.Fprintf(&b, "127.0.0.1 localhost\n%s %s\n", HeadAddress, HeadName)
	for i := 4; i < 255; i++ {
		fmt.Fprintf(&b, "10.0.0.%[1]d ip-10-0-0-%[1]d.%[2]s.compute.internal ip-10-0-0-%[1]d\n", i, Region)
	}
	return b.String()
}

// becomeSwitch makes the bridge that instances are plugged into.
func (h *Host) becomeSwitch() error {
	_, err := h.Try("ip", "link", "add", "eth0", "type", "bridge")
	if err != nil {
		return err
	}
	return h.configure(HeadAddress)
}

// plugInto joins the host to the subnet.
func (h *Host) plugInto(head *Host, address string) error {
	// The head can name the host's network only through a descriptor.
	network, err := os.Open(fmt.Sprintf("/proc/%d/ns/net", h.init.Process.Pid))
	if err != nil {
		return err
	}
	defer network.Close()
	cmd := head.command(context.Background(), []string{
		"ip", "link", "add", "name", h.Name, "up", "master", "eth0", "type", "veth", "peer", "name", "eth0", "netns", "/dev/fd/3",
	})
	cmd.ExtraFiles = []*os.File{network}
	if _, err := head.run(cmd); err != nil {
		return err
	}
	return h.configure(address)
}

// unplugFrom cuts the host off at once, as when a machine is lost: its peers
// see no connection close.
func (h *Host) unplugFrom(head *Host) error {
	_, err := head.Try("ip", "link", "delete", "dev", h.Name)
	return err
}

// configure derives the hardware address from the other, so that what its
// neighbours have cached stays true when an address is reused.
func (h *Host) configure(address string) error {
	hardware := fmt.Sprintf("02:00:00:00:00:%02x", netip.MustParseAddr(address).As4()[3])
	_, err := h.Try("sh", "-c", `ip link set eth0 address "$1" up && ip address add "$2/24" dev eth0`, "sh", hardware, address)
	return err
}
