package gridengine

import "testing"

func TestQuantity(t *testing.T) {
	for text, want := range map[string]float64{
		"4": 4, "1.5G": 1.5 * (1 << 30), "2k": 2000, "0x10": 16, "1:01:01": 3661, "1::": 3600, "TRUE": 1, "false": 0, "-3.000000": -3,
	} {
		if got, err := quantity(text); got != want || err != nil {
			t.Errorf("%q is %v (%v), want %v", text, got, err, want)
		}
	}
	for _, text := range []string{"", "G", "NONE", "nan", "1GB", "1:x"} {
		if got, err := quantity(text); err == nil {
			t.Errorf("%q is taken for %v", text, got)
		}
	}
	expect(t, "INFINITY as a count", count("INFINITY"), maxCount)
}

func TestMatches(t *testing.T) {
	for expression, want := range map[string]bool{
		"lx24/amd64": true, "*": true, "lx2[4|6]*": true, "lx2[!4]*": false, "sol*|lx??/*": true, "!sol* & !*x86": true,
		"!(sol*|lx*)": false, "lx*|sol*&aix*": true, "LX*": false, "lx": false,
		"": false, "(*": false, "*)": false, "*|": false, "![": false,
	} {
		expect(t, expression, matches(expression, "lx24/amd64"), want)
	}
}
