//go:build !linux

package server

import (
	"errors"
	"net"

	"github.com/ebroker-project/ebroker/internal/api"
)

func identify(net.Conn) (api.Caller, error) {
	return api.Caller{}, errors.New("that takes Linux; to reload, send the daemon SIGHUP")
}
