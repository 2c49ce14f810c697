package lsfconf

import (
	"slices"
	"strings"
)

var builtIn = strings.Fields(`type model status hname cpuf server rexpri ncpus nprocs ncores nthreads ndisks
	mem maxmem swp swap maxswp tmp maxtmp slots maxslots r15s r1m r15m ut pg io ls it
	ngpus_physical gpuextend nnumas gbrand gmodel gmem nvlink`)

// BuiltIn reports whether LSF, or its resource connector, knows a resource
// without a line in lsf.shared.
func BuiltIn(resource string) bool { return slices.Contains(builtIn, strings.ToLower(resource)) }

// Measured reports whether a host's value of a resource comes from LSF or an elim,
// and not from the host's template.
func Measured(resource string) bool { return BuiltIn(resource) || strings.EqualFold(resource, "ngpus") }
