//go:build !linux

package server

import (
	"errors"
	"net"
)

func identify(net.Conn) (peer, error) {
	return peer{}, errors.New("that takes Linux; to reload, send the daemon SIGHUP")
}
