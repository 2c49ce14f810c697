package testenv

import "runtime"

// Heap collects the garbage, and gives the bytes that are still in use.
func Heap() float64 {
	runtime.GC()
	var memory runtime.MemStats
	runtime.ReadMemStats(&memory)
	return float64(memory.HeapAlloc)
}
