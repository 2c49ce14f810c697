//go:build !linux

package bolt

func (*Backend) release() {}
