package server

import (
	"errors"
	"net"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/ebroker-project/ebroker/internal/api"
)

func identify(conn net.Conn) (peer, error) {
	socket, ok := conn.(*net.UnixConn)
	if !ok {
		return peer{}, errors.New("this is not a Unix socket")
	}
	raw, err := socket.SyscallConn()
	if err != nil {
		return peer{}, err
	}
	var (
		who     *unix.Ucred
		groups  []int
		peerErr error
	)
	err = raw.Control(func(fd uintptr) {
		who, peerErr = unix.GetsockoptUcred(int(fd), unix.SOL_SOCKET, unix.SO_PEERCRED)
		groups = supplementaryGroups(fd)
	})
	if err := errors.Join(err, peerErr); err != nil {
		return peer{}, err
	}
	return peer{api.Caller{UID: int(who.Uid), PID: int(who.Pid)}, append(groups, int(who.Gid))}, nil
}

// supplementaryGroups asks the socket, since the peer's entry in /proc may by
// now be another process's. Before Linux 4.13 it finds none.
func supplementaryGroups(fd uintptr) (groups []int) {
	const mostGroups, idSize = 1 << 16, 4
	ids := make([]uint32, mostGroups)
	size := uint32(mostGroups * idSize)
	_, _, errno := unix.Syscall6(unix.SYS_GETSOCKOPT, fd, unix.SOL_SOCKET, unix.SO_PEERGROUPS,
		uintptr(unsafe.Pointer(&ids[0])), uintptr(unsafe.Pointer(&size)), 0)
	if errno != 0 {
		return nil
	}
	for _, id := range ids[:size/idSize] {
		groups = append(groups, int(id))
	}
	return groups
}
