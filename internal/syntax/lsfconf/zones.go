package lsfconf

import (
	"strings"
	"time"
)

// zoneHours are the offsets from UTC of the usual abbreviations. Go has no such table.
var zoneHours = map[string]float64{
	"UTC": 0, "UT": 0, "GMT": 0, "WET": 0, "WEST": 1, "BST": 1, "CET": 1, "CEST": 2, "MET": 1, "MEST": 2,
	"EET": 2, "EEST": 3, "MSK": 3, "TRT": 3, "IDT": 3, "WAT": 1, "CAT": 2, "SAST": 2, "EAT": 3, "GST": 4,
	"PKT": 5, "IST": 5.5, "NPT": 5.75, "ICT": 7, "WIB": 7, "HKT": 8, "SGT": 8, "MYT": 8, "PHT": 8, "JST": 9, "KST": 9,
	"AWST": 8, "ACST": 9.5, "ACDT": 10.5, "AEST": 10, "AEDT": 11, "NZST": 12, "NZDT": 13,
	"NST": -3.5, "NDT": -2.5, "BRT": -3, "ART": -3, "CLT": -4, "CLST": -3, "AST": -4, "ADT": -3, "COT": -5, "PET": -5,
	"EST": -5, "EDT": -4, "CST": -6, "CDT": -5, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7,
	"AKST": -9, "AKDT": -8, "HST": -10, "HDT": -9,
}

// findZone takes an abbreviation or a name such as Europe/Berlin, or returns nil.
func findZone(name string) *time.Location {
	if hours, ok := zoneHours[strings.ToUpper(name)]; ok {
		return time.FixedZone(strings.ToUpper(name), int(hours*3600))
	}
	zone, _ := time.LoadLocation(name) // nil if there is none
	return zone
}
