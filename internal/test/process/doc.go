// Package process holds no code. Its tests run the daemon as a process of its
// own, and kill it, freeze it, starve it and overload it.
package process
