package server

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/ebroker-project/ebroker/internal/api"
)

// Listen opens the daemon's socket to every local user. It creates the folder,
// and replaces a socket that a dead daemon left, but nothing else of ours. Closing
// the listener removes the socket.
func Listen(path string) (net.Listener, error) {
	if err := api.CheckSocket(path); err != nil {
		return nil, err
	}
	listener, err := listen(path)
	if err != nil {
		return nil, fmt.Errorf("cannot listen on %s (EBROKERD_SOCKET): %w", path, err)
	}
	return listener, nil
}

func listen(path string) (net.Listener, error) {
	if err := makePublicDir(filepath.Dir(path)); err != nil {
		return nil, err
	}
	if err := displaceIntruder(path); err != nil {
		return nil, err
	}
	if err := removeStale(path); err != nil {
		return nil, err
	}
	listener, err := net.Listen("unix", path)
	if err != nil {
		return nil, err
	}
	// Connecting takes write permission. What a user may do is decided per request.
	if err := os.Chmod(path, 0o666); err != nil {
		listener.Close()
		return nil, err
	}
	return listener, nil
}

// makePublicDir is os.MkdirAll without the umask. Folders that exist keep their modes.
func makePublicDir(dir string) error {
	if _, err := os.Stat(dir); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := makePublicDir(filepath.Dir(dir)); err != nil {
		return err
	}
	if err := os.Mkdir(dir, 0o755); err != nil {
		return err
	}
	// What root makes, as in a dry run, must not shut out the daemon's user.
	if parent, err := os.Stat(filepath.Dir(dir)); err == nil && os.Geteuid() == 0 {
		_ = os.Lchown(dir, ownerOf(parent), -1) // a file server may refuse root
	}
	return os.Chmod(dir, 0o755)
}

func ownerOf(info fs.FileInfo) int { return int(info.Sys().(*syscall.Stat_t).Uid) }

// displaceIntruder moves aside what another user has put at the socket's path,
// in a folder that all may write.
func displaceIntruder(path string) error {
	found, err := os.Lstat(path)
	folder, folderErr := os.Stat(filepath.Dir(path))
	if err != nil || folderErr != nil || folder.Mode()&0o002 == 0 {
		return nil //nolint:nilerr // the next step tells of any fault
	}
	uid := ownerOf(found)
	if uid == 0 || uid == os.Geteuid() || uid == ownerOf(folder) {
		return nil
	}
	if err := os.Rename(path, path+".displaced-"+rand.Text()); err != nil {
		return fmt.Errorf("uid %d has taken the path; choose a folder that only the daemon's user can write: %w", uid, err)
	}
	return nil
}

func removeStale(path string) error {
	info, err := os.Lstat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil
	case err != nil:
		return err
	case info.Mode().Type() != fs.ModeSocket:
		return errors.New("it exists and is not a socket; move it, or choose another path")
	}

	conn, err := net.DialTimeout("unix", path, time.Second)
	switch {
	case err == nil:
		conn.Close()
		return errors.New("another daemon listens there; stop it, or choose another path")
	case errors.Is(err, syscall.ECONNREFUSED):
		return os.Remove(path)
	default:
		return fmt.Errorf("another daemon may listen there: %w", err)
	}
}
