package lsf

import (
	"bufio"
	"errors"
	"slices"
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
func instanceIDs(rows []resource) (_ map[string]string, err error) {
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
