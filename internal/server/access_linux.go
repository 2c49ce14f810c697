package server

import (
	"errors"
	"net"
	"syscall"

	"github.com/ebroker-project/ebroker/internal/api"
)

func identify(conn net.Conn) (api.Caller, error) {
	socket, ok := conn.(*net.UnixConn)
	if !ok {
		return api.Caller{}, errors.New("this is not a Unix socket")
	}
	raw, err := socket.SyscallConn()
	if err != nil {
		return api.Caller{}, err
	}
	var (
		peer    *syscall.Ucred
		peerErr error
	)
	err = raw.Control(func(fd uintptr) {
		peer, peerErr = syscall.GetsockoptUcred(int(fd), syscall.SOL_SOCKET, syscall.SO_PEERCRED)
	})
	if err := errors.Join(err, peerErr); err != nil {
		return api.Caller{}, err
	}
	return api.Caller{UID: int(peer.Uid), PID: int(peer.Pid)}, nil
}
