// Package conns bounds an HTTP server's connections, so that file descriptors
// are left for the clouds and the store.
package conns

import (
	"crypto/tls"
	"net"
	"net/http"
	"slices"
	"sync"
)

// Most is how many connections one server keeps.
const Most = 512

// Limit returns a server's ConnState. A connection beyond Most does not wait for
// slow ones: it ends the one that has waited longest for a request or, if all
// have one, the one that has had it longest.
func Limit() func(net.Conn, http.ConnState) {
	var mu sync.Mutex
	var waiting, active []net.Conn // oldest first
	return func(conn net.Conn, state http.ConnState) {
		mu.Lock()
		defer mu.Unlock()
		known := remove(&waiting, conn) || remove(&active, conn)
		switch {
		case state == http.StateNew:
			if len(waiting)+len(active) >= Most {
				from := &waiting
				if len(waiting) == 0 {
					from = &active
				}
				hangUp((*from)[0])
				*from = slices.Delete(*from, 0, 1)
			}
			waiting = append(waiting, conn)
		case known && state == http.StateIdle:
			waiting = append(waiting, conn)
		case known && state == http.StateActive:
			active = append(active, conn)
		}
	}
}

func remove(from *[]net.Conn, conn net.Conn) bool {
	i := slices.Index(*from, conn)
	if i >= 0 {
		*from = slices.Delete(*from, i, i+1)
	}
	return i >= 0
}

// hangUp skips TLS's farewell, which would wait for a caller that does not read.
func hangUp(conn net.Conn) {
	if secure, ok := conn.(*tls.Conn); ok {
		conn = secure.NetConn()
	}
	conn.Close()
}
