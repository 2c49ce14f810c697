package hostlist

import "testing"

func TestAHostIsTheSameWithOrWithoutItsDomain(t *testing.T) {
	for other, want := range map[string]bool{
		"n1.lab": true, "N1.Lab": true, "n1": true, "n1.lab.example": true,
		"n1.la": false, "n1.other": false, "n": false, "n10": false, "": false,
	} {
		if SameHost("n1.lab", other) != want || SameHost(other, "n1.lab") != want {
			t.Errorf("n1.lab and %q: want %v", other, want)
		}
	}
}
