package lsf

import (
	"bufio"
	"context"
	"errors"
	"math"
	"slices"
	"strconv"
	"strings"
)

// resource is a row of lshosts -s or bhosts -s.
type resource struct {
	name, value string
	hosts       []string
}

// readResources reads such a table. A row's hosts go on over indented lines,
// and after a long value all of them do.
func readResources(r *bufio.Reader) (rows []resource, err error) {
	location := -1
	err = eachLine(r, func(line string) error {
		fields := strings.Fields(line)
		switch {
		case location < 0:
			location = slices.Index(fields, "LOCATION")
			if location < 2 || fields[0] != "RESOURCE" {
				return unexpectedError{line}
			}
		case len(fields) == 0:
		case line[0] != ' ' && line[0] != '\t':
			row := resource{name: strings.ToLower(fields[0]), hosts: fields[min(location, len(fields)):]}
			if len(fields) > 1 {
				row.value = fields[1]
			}
			rows = append(rows, row)
		case len(rows) == 0:
			return errors.New("there are hosts before any resource")
		default:
			rows[len(rows)-1].hosts = append(rows[len(rows)-1].hosts, fields...)
		}
		return nil
	})
	return rows, err
}

// instanceIDs are the values of the resource instanceID, by host.
func (c *cluster) instanceIDs(ctx context.Context) (ids map[string]string, err error) {
	err = c.list(ctx, noResources, into(&ids, readInstanceIDs), "lshosts", "-s")
	return ids, err
}

func readInstanceIDs(r *bufio.Reader) (map[string]string, error) {
	rows, err := readResources(r)
	ids := map[string]string{}
	for _, row := range rows {
		switch {
		case row.name != "instanceid" || value(row.value) == "":
		case len(row.hosts) == 0:
			err = errCut
		default:
			for _, host := range row.hosts {
				ids[key(host)] = row.value
			}
		}
	}
	return ids, err
}

// readPools gives what is free of each numeric resource that hosts share, such
// as a licence. Where there are several pools of one, a new host is taken to
// draw on the widest.
func readPools(r *bufio.Reader) (map[string]float64, error) {
	rows, err := readResources(r)
	instances := map[string]int{}
	for _, row := range rows {
		instances[row.name]++
	}
	free, widest := map[string]float64{}, map[string]int{}
	for _, row := range rows {
		width := len(row.hosts)
		if slices.Contains(row.hosts, "ALL") {
			width = math.MaxInt
		}
		if width <= widest[row.name] || (width == 1 && instances[row.name] > 1) {
			continue
		}
		// TOTAL is net of what is reserved. It is "-" until an ELIM has reported.
		if x, err := strconv.ParseFloat(row.value, 64); row.value == "-" || (err == nil && math.Abs(x) < 1e15) {
			free[row.name], widest[row.name] = max(x, 0), width
		}
	}
	return free, err
}
