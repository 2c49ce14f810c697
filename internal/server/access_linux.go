package server

import (
	"errors"
	"net"
	"syscall"
)

func identify(conn net.Conn) (caller, error) {
	socket, ok := conn.(*net.UnixConn)
	if !ok {
		return caller{}, errors.New("this is not a Unix socket")
	}
	raw, err := socket.SyscallConn()
	if err != nil {
		return caller{}, err
	}
	var (
		peer    *syscall.Ucred
		peerErr error
	)
	err = raw.Control(func(fd uintptr) {
		peer, peerErr = syscall.GetsockoptUcred(int(fd), syscall.SOL_SOCKET, syscall.SO_PEERCRED)
	})
	if err := errors.Join(err, peerErr); err != nil {
		return caller{}, err
	}
	return caller{uid: int(peer.Uid), pid: int(peer.Pid)}, nil
}
