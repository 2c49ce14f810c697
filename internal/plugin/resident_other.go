//go:build !linux

package plugin

func unmapProgram() {}
