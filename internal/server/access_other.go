//go:build !linux

package server

import (
	"errors"
	"net"
)

func identify(net.Conn) (caller, error) {
	return caller{}, errors.New("that takes Linux; to reload, send the daemon SIGHUP")
}
