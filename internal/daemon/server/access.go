package server

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"os/user"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/ebroker-project/ebroker/internal/api"
	"github.com/ebroker-project/ebroker/internal/sys/command"
)

// Group is a Unix group whose members may steer.
type Group struct {
	Name string
	ID   int
}

// FindGroup looks up a group's name or number.
func FindGroup(ctx context.Context, name string) (Group, error) {
	number := name
	if g, err := user.LookupGroup(name); err == nil {
		number = g.Gid
	} else if _, err := strconv.Atoi(name); err != nil {
		// Without cgo only /etc/group is read, and a cluster's groups are often in LDAP.
		entry, _ := command.Command{Path: "getent", Args: []string{"group", "--", name}, Timeout: 30 * time.Second}.Output(ctx)
		if fields := strings.Split(string(entry), ":"); len(fields) > 2 {
			number = fields[2]
		}
	}
	id, err := strconv.ParseUint(number, 10, 32)
	if err != nil {
		return Group{}, fmt.Errorf("EBROKERD_ADMIN_GROUP: there is no group %q; give a name that `getent group` knows, or a number", name)
	}
	return Group{name, int(id)}, nil
}

type connKey struct{}

func withConn(ctx context.Context, conn net.Conn) context.Context {
	return context.WithValue(ctx, connKey{}, conn)
}

// peer is the process at the other end of a socket, as it was when it connected.
type peer struct {
	api.Caller
	groups []int
}

// access decides who may change the daemon.
type access struct {
	// self is the daemon's own user.
	self     int
	admins   []Group
	identify func(net.Conn) (peer, error)
}

// admit names the caller, and refuses all but root, the daemon's user and the admins.
func (a access) admit(conn net.Conn) (api.Caller, error) {
	who, err := a.identify(conn)
	if err != nil {
		return api.Caller{UID: -1}, refuse(http.StatusForbidden, "permission denied: cannot tell who is asking: %v", err)
	}
	if account, err := user.LookupId(strconv.Itoa(who.UID)); err == nil {
		who.User = account.Username
	}
	if who.UID == 0 || who.UID == a.self || slices.ContainsFunc(a.admins, func(g Group) bool { return slices.Contains(who.groups, g.ID) }) {
		return who.Caller, nil
	}
	others := ""
	for _, g := range a.admins {
		others += ", group " + g.Name
	}
	return who.Caller, refuse(http.StatusForbidden,
		"permission denied: only root%s and the daemon's user (uid %d) may steer it, and you are uid %d", others, a.self, who.UID)
}
