package aws

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"net/http"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
)

// unread are the elements of an instance that nothing here looks at. They are
// most of a listing, and decoding a listing is most of what a snapshot costs.
var unread = strings.Fields(`networkInterfaceSet blockDeviceMapping metadataOptions groupSet monitoring productCodes
	capacityReservationSpecification hibernationOptions enclaveOptions privateDnsNameOptions maintenanceOptions iamInstanceProfile
	imageId amiLaunchIndex vpcId architecture rootDeviceType rootDeviceName virtualizationType clientToken hypervisor
	ebsOptimized enaSupport sourceDestCheck keyName kernelId platformDetails usageOperation usageOperationUpdateTime`)

// lean is an option of a call that keeps the unread elements from the SDK's decoder.
func lean(o *ec2.Options) { o.HTTPClient = leanClient{o.HTTPClient} }

type leanClient struct{ ec2.HTTPClient }

func (c leanClient) Do(r *http.Request) (*http.Response, error) {
	resp, err := c.HTTPClient.Do(r)
	if err == nil {
		resp.Body = &leanBody{Closer: resp.Body, tags: bufio.NewReader(resp.Body)}
	}
	return resp, err
}

// leanBody drops those elements. It needs no parser, since "<" is always
// escaped in text, and none of them occurs within itself.
type leanBody struct {
	io.Closer
	tags *bufio.Reader
	// rest is what is left to give of the last piece, and end the tag to skip to.
	rest, end []byte
	// skipped is the last of a piece that filled the buffer, where end may begin.
	skipped []byte
}

func (b *leanBody) Read(p []byte) (n int, err error) {
	for n < len(p) && err == nil {
		if len(b.rest) == 0 {
			err = b.next()
		}
		copied := copy(p[n:], b.rest)
		n, b.rest = n+copied, b.rest[copied:]
	}
	if len(b.rest) > 0 {
		err = nil // it will come again
	}
	return n, err
}

// next reads up to the end of a tag.
func (b *leanBody) next() error {
	piece, err := b.tags.ReadSlice('>')
	full := errors.Is(err, bufio.ErrBufferFull)
	if full {
		err = nil
	}
	if b.end != nil {
		if b.skipped != nil {
			piece, b.skipped = append(b.skipped, piece...), nil
		}
		if full {
			b.skipped = bytes.Clone(piece[max(len(piece)-len(b.end), 0):])
		} else if bytes.HasSuffix(piece, b.end) {
			b.end = nil
		}
		return err
	}
	b.rest = piece
	if open := bytes.LastIndexByte(piece, '<'); open >= 0 && err == nil && !full {
		for _, name := range unread {
			if string(piece[open+1:len(piece)-1]) == name {
				b.rest, b.end = piece[:open], []byte("</"+name+">")
			}
		}
	}
	return err
}
