package aws

import (
	"context"
	"log/slog"
	"slices"
	"strconv"
	"strings"
	"time"

	sdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/ebroker-project/ebroker/providers"
	"github.com/ebroker-project/ebroker/templates"
)

// pageSize is the most that EC2 puts on a page.
const pageSize = 1000

// caches hold AWS's answers that change slowly.
type caches struct {
	types          *cache[machineType]        // by instance type
	zones          *cache[[]string]           // by instance type: where it is sold
	subnets        *cache[string]             // by subnet: its zone
	volumes        *cache[[]volume]           // by image: those that outlive an instance
	templates      *cache[struct{}]           // by name: launch templates that we have made
	prices         *cache[map[string]float64] // by instance type: the spot price in each zone
	limits         *cache[float64]            // by quota code
	others         *cache[map[string]int]     // vCPUs in use outside the cluster, by quota code
	healthProblems *cache[map[string]health]  // by instance ID
}

func (p *provider) newCaches() caches {
	const day = 24 * time.Hour
	return caches{
		types:          &cache[machineType]{what: "an instance type", fetch: p.fetchType, keep: day},
		zones:          &cache[[]string]{what: "the zones of an instance type", fetch: p.fetchZones, keep: time.Hour},
		subnets:        &cache[string]{what: "a subnet", fetch: p.fetchSubnetZone, keep: day},
		volumes:        &cache[[]volume]{what: "an image", fetch: p.fetchPersistentVolumes, keep: time.Hour},
		templates:      &cache[struct{}]{what: "a launch template", keep: day},
		prices:         &cache[map[string]float64]{what: "spot prices", fetch: p.fetchPrices, keep: 10 * time.Minute},
		limits:         &cache[float64]{what: "a quota", fetch: p.fetchLimit, keep: 10 * time.Minute},
		others:         &cache[map[string]int]{what: "the account's instances", fetch: p.fetchOthers, keep: 2 * time.Minute},
		healthProblems: &cache[map[string]health]{what: "status checks", fetch: p.fetchHealthProblems, keep: time.Minute, keepFailure: 5 * time.Minute},
	}
}

func filter(name string, values ...string) []types.Filter {
	return []types.Filter{{Name: &name, Values: values}}
}

func notFound(kind, name string) *providers.Error {
	return &providers.Error{Class: providers.BadTemplate, Message: "this account and region have no " + kind + " " + strconv.Quote(name)}
}

// machineType is what an instance type has.
type machineType struct {
	// shape counts vCPUs as slots.
	shape templates.Shape
	// markets is empty where EC2 does not say.
	markets []types.UsageClassType
}

func (p *provider) fetchType(ctx context.Context, name string) (machineType, error) {
	out, err := p.ec2.DescribeInstanceTypes(ctx, &ec2.DescribeInstanceTypesInput{InstanceTypes: []types.InstanceType{types.InstanceType(name)}})
	if err != nil {
		return machineType{}, err
	}
	if len(out.InstanceTypes) == 0 || out.InstanceTypes[0].VCpuInfo == nil {
		return machineType{}, notFound("instance type", name)
	}
	info := out.InstanceTypes[0]
	m := machineType{markets: info.SupportedUsageClasses}
	m.shape.Slots = int(sdk.ToInt32(info.VCpuInfo.DefaultVCpus))
	if info.MemoryInfo != nil {
		m.shape.MemMB = int(sdk.ToInt64(info.MemoryInfo.SizeInMiB))
	}
	if info.GpuInfo != nil {
		for _, gpu := range info.GpuInfo.Gpus {
			m.shape.GPUs += int(sdk.ToInt32(gpu.Count))
		}
	}
	return m, nil
}

func (p *provider) fetchZones(ctx context.Context, vmType string) ([]string, error) {
	read := func(token *string) (*ec2.DescribeInstanceTypeOfferingsOutput, error) {
		return p.ec2.DescribeInstanceTypeOfferings(ctx, &ec2.DescribeInstanceTypeOfferingsInput{
			LocationType: types.LocationTypeAvailabilityZone,
			Filters:      filter("instance-type", vmType),
			MaxResults:   new(int32(pageSize)),
			NextToken:    token,
		})
	}
	readable := true
	zones, err := allPages(read, func(page *ec2.DescribeInstanceTypeOfferingsOutput) (zones []string, next *string) {
		readable = page.InstanceTypeOfferings != nil
		for _, o := range page.InstanceTypeOfferings {
			zones = append(zones, sdk.ToString(o.Location))
		}
		return zones, page.NextToken
	})
	if err == nil && len(zones) == 0 && !readable {
		return nil, unreadable("DescribeInstanceTypeOfferings")
	}
	return zones, err
}

func (p *provider) subnet(ctx context.Context, id string) (types.Subnet, error) {
	out, err := p.ec2.DescribeSubnets(ctx, &ec2.DescribeSubnetsInput{SubnetIds: []string{id}})
	if err != nil {
		return types.Subnet{}, err
	}
	if len(out.Subnets) == 0 {
		return types.Subnet{}, notFound("subnet", id)
	}
	return out.Subnets[0], nil
}

func (p *provider) fetchSubnetZone(ctx context.Context, id string) (string, error) {
	subnet, err := p.subnet(ctx, id)
	return sdk.ToString(subnet.AvailabilityZone), err
}

// isZone tells a location that is a zone from one that is a subnet.
func (p *provider) isZone(location string) bool {
	return strings.HasPrefix(location, p.settings.Region)
}

// zoneOf is "" for a pool whose location is left to EC2.
func (p *provider) zoneOf(ctx context.Context, pool templates.Pool) (string, error) {
	if pool.Location == "" || p.isZone(pool.Location) {
		return pool.Location, nil
	}
	return p.cached.subnets.get(ctx, pool.Location)
}

func (p *provider) fetchPrices(ctx context.Context, vmType string) (map[string]float64, error) {
	// A history that starts now holds the current price in each zone.
	now := time.Now()
	read := func(token *string) (*ec2.DescribeSpotPriceHistoryOutput, error) {
		return p.ec2.DescribeSpotPriceHistory(ctx, &ec2.DescribeSpotPriceHistoryInput{
			InstanceTypes:       []types.InstanceType{types.InstanceType(vmType)},
			ProductDescriptions: []string{"Linux/UNIX"},
			StartTime:           &now,
			MaxResults:          new(int32(pageSize)),
			NextToken:           token,
		})
	}
	history, err := allPages(read, func(page *ec2.DescribeSpotPriceHistoryOutput) ([]types.SpotPrice, *string) {
		return page.SpotPriceHistory, page.NextToken
	})
	slices.SortStableFunc(history, func(a, b types.SpotPrice) int { return sdk.ToTime(a.Timestamp).Compare(sdk.ToTime(b.Timestamp)) })
	prices := map[string]float64{}
	for _, h := range history {
		if price, err := strconv.ParseFloat(sdk.ToString(h.SpotPrice), 64); err == nil {
			prices[sdk.ToString(h.AvailabilityZone)] = price
		}
	}
	return prices, err
}

// isParameter reports whether an image is a Systems Manager parameter, which
// only a launch resolves.
func isParameter(image string) bool { return strings.HasPrefix(image, "resolve:ssm:") }

func (p *provider) image(ctx context.Context, id string) (types.Image, error) {
	out, err := p.ec2.DescribeImages(ctx, &ec2.DescribeImagesInput{ImageIds: []string{id}})
	if err != nil {
		return types.Image{}, err
	}
	if len(out.Images) == 0 {
		return types.Image{}, notFound("image", id)
	}
	return out.Images[0], nil
}

// volume is an EBS volume that an image defines.
type volume struct {
	device string
	sizeGB *int32
}

// persistentVolumes are the volumes of s's image that EC2 would keep after the
// instance, and that a launch therefore marks for deletion. An image's devices
// never change, so a repeated launch is the same call. With a site's own launch
// template it gives none, since naming a volume could override the size set there.
func (p *provider) persistentVolumes(ctx context.Context, s *Spec) ([]volume, error) {
	if s.usesSiteTemplate() || isParameter(s.ImageID) {
		return nil, nil
	}
	volumes, err := p.cached.volumes.get(ctx, s.ImageID)
	switch {
	case err == nil:
		p.deniedImages.Delete(s.ImageID)
	case denied(failed(err)):
		_, logged := p.deniedImages.LoadOrStore(s.ImageID, true)
		if !logged {
			p.logAt(ctx, slog.LevelWarn, "volumes that the image keeps will outlive their instances; allow ec2:DescribeImages", "image", s.ImageID)
		}
	case failed(err).Class == providers.BadTemplate:
		// The image is at fault, and the launch will say so in EC2's words.
	default:
		return nil, failed(err)
	}
	return volumes, nil
}

func (p *provider) fetchPersistentVolumes(ctx context.Context, id string) ([]volume, error) {
	image, err := p.image(ctx, id)
	return persistentIn(image), err
}

func persistentIn(image types.Image) []volume {
	var volumes []volume
	for _, m := range image.BlockDeviceMappings {
		if m.Ebs != nil && !sdk.ToBool(m.Ebs.DeleteOnTermination) {
			volumes = append(volumes, volume{sdk.ToString(m.DeviceName), m.Ebs.VolumeSize})
		}
	}
	return volumes
}
