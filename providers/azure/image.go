package azure

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore/arm"
	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/compute/armcompute/v9"

	"github.com/ebroker-project/ebroker/providers"
)

// image is what a VM boots from.
type image interface {
	fmt.Stringer
	reference() *armcompute.ImageReference
	// dataDisks reads the LUNs of the data disks that come with the image.
	// Azure keeps such a disk after its VM, unless the PUT names it.
	dataDisks(ctx context.Context, s *session) ([]int32, error)
}

const (
	latest = "latest"
	// imageLife is short, because an image's latest version changes.
	imageLife = 5 * time.Minute
)

var (
	communityPattern   = regexp.MustCompile(`(?i)^/communityGalleries/([\w.-]+)/images/([\w.-]+)(?:/versions/([\w.]+))?$`)
	marketplacePattern = regexp.MustCompile(`^([\w.-]+):([\w.-]+):([\w.-]+):([\w.]+)$`)
)

// image reads imageId or imageName. Either key takes any of the forms.
func (s *Spec) image(subscription string) (image, error) {
	text := cmp.Or(s.ImageID, s.ImageName)
	if text == "" {
		return nil, errors.New("imageId or imageName is missing")
	}
	if m := communityPattern.FindStringSubmatch(text); m != nil {
		return communityImage{text, m[1], m[2], cmp.Or(m[3], latest)}, nil
	}
	if m := marketplacePattern.FindStringSubmatch(text); m != nil {
		return marketplaceImage{m[1], m[2], m[3], m[4]}, nil
	}
	if namePattern.MatchString(text) {
		// An ID needs a resource group. A missing one is reported by resolveNames.
		text = resourceID(subscription, cmp.Or(s.ResourceGroup, "-"), typeImage, text)
	}
	if id, ok := parseID(text, typeImage); ok {
		return managedImage{id}, nil
	}
	if id, ok := parseID(text, "Microsoft.Compute/galleries/images"); ok {
		return galleryImage{id, latest}, nil
	}
	if id, ok := parseID(text, "Microsoft.Compute/galleries/images/versions"); ok {
		return galleryImage{id.Parent, id.Name}, nil
	}
	return nil, fmt.Errorf("image %q is not a managed image's name, the ID of a managed, gallery or community image, or publisher:offer:sku:version", text)
}

// dataDisks reads an image's data disks, through the cache. A denied read is a
// BadTemplate error and not an Auth one: the image may be in another team's
// gallery, and must not hold the provider's other templates.
func (s *session) dataDisks(ctx context.Context, i image) ([]int32, error) {
	luns, err := s.images.Get(ctx, i.String(), imageLife, func() ([]int32, error) { return i.dataDisks(ctx, s) })
	if e := classify(err); e != nil && e.Code == "AuthorizationFailed" {
		return nil, &providers.Error{Class: providers.BadTemplate, Code: e.Code, Message: e.Message, Err: err}
	}
	return luns, err
}

type managedImage struct{ id *arm.ResourceID }

func (i managedImage) String() string { return i.id.String() }

func (i managedImage) reference() *armcompute.ImageReference {
	return &armcompute.ImageReference{ID: new(i.String())}
}

func (i managedImage) dataDisks(ctx context.Context, s *session) ([]int32, error) {
	client, err := s.clientIn(i.id.SubscriptionID)
	if err != nil {
		return nil, err
	}
	got, err := client.getManagedImage(ctx, i.id.ResourceGroupName, i.id.Name, nil)
	if err != nil {
		return nil, err
	}
	if err := s.inRegion(i.String(), got.Location); err != nil {
		return nil, err
	}
	disks := value(value(got.Properties).StorageProfile).DataDisks
	return luns(disks, func(d armcompute.ImageDataDisk) *int32 { return d.Lun }), nil
}

type galleryImage struct {
	definition *arm.ResourceID
	version    string
}

func (i galleryImage) String() string {
	if strings.EqualFold(i.version, latest) {
		return i.definition.String()
	}
	return i.definition.String() + "/versions/" + i.version
}

func (i galleryImage) reference() *armcompute.ImageReference {
	return &armcompute.ImageReference{ID: new(i.String())}
}

func (i galleryImage) dataDisks(ctx context.Context, s *session) ([]int32, error) {
	version, err := i.read(ctx, s)
	if err != nil {
		return nil, err
	}
	disks := value(value(version.Properties).StorageProfile).DataDiskImages
	return luns(disks, func(d armcompute.GalleryDataDiskImage) *int32 { return d.Lun }), nil
}

func (i galleryImage) read(ctx context.Context, s *session) (*armcompute.GalleryImageVersion, error) {
	id := i.definition
	client, err := s.clientIn(id.SubscriptionID)
	if err != nil {
		return nil, err
	}
	if !strings.EqualFold(i.version, latest) {
		got, err := client.getGalleryImage(ctx, id.ResourceGroupName, id.Parent.Name, id.Name, i.version, nil)
		return &got.GalleryImageVersion, err
	}

	var newest *armcompute.GalleryImageVersion
	for page, err := range pages(ctx, client.listGalleryImages(id.ResourceGroupName, id.Parent.Name, id.Name, nil)) {
		if err != nil {
			return nil, err
		}
		for v := range nonNil(page.Value) {
			props := value(v.Properties)
			if value(value(props.PublishingProfile).ExcludeFromLatest) || value(props.ProvisioningState) == armcompute.GalleryProvisioningStateCreating {
				continue
			}
			if newest == nil || compareVersions(value(v.Name), value(newest.Name)) > 0 {
				newest = v
			}
		}
	}
	if newest == nil {
		return nil, failure(providers.BadTemplate, "image %s has no version that counts as its latest; publish one, or name a version", i)
	}
	return newest, nil
}

type communityImage struct{ id, gallery, name, version string }

func (i communityImage) String() string { return i.id }

func (i communityImage) reference() *armcompute.ImageReference {
	return &armcompute.ImageReference{CommunityGalleryImageID: new(i.id)}
}

func (i communityImage) dataDisks(ctx context.Context, s *session) ([]int32, error) {
	got, err := s.client.getCommunityImage(ctx, s.region, i.gallery, i.name, i.version, nil)
	disks := value(value(got.Properties).StorageProfile).DataDiskImages
	return luns(disks, func(d armcompute.SharedGalleryDataDiskImage) *int32 { return d.Lun }), err
}

type marketplaceImage struct{ publisher, offer, sku, version string }

func (i marketplaceImage) String() string {
	return strings.Join([]string{i.publisher, i.offer, i.sku, i.version}, ":")
}

func (i marketplaceImage) reference() *armcompute.ImageReference {
	return &armcompute.ImageReference{Publisher: &i.publisher, Offer: &i.offer, SKU: &i.sku, Version: &i.version}
}

func (i marketplaceImage) dataDisks(ctx context.Context, s *session) ([]int32, error) {
	version := i.version
	if strings.EqualFold(version, latest) {
		list, err := s.client.listMarketplaceImages(ctx, s.region, i.publisher, i.offer, i.sku, nil)
		if err != nil {
			return nil, err
		}
		var versions []string
		for v := range nonNil(list.VirtualMachineImageResourceArray) {
			versions = append(versions, value(v.Name))
		}
		if len(versions) == 0 {
			return nil, failure(providers.BadTemplate, "image %s has no version in %s", i, s.region)
		}
		version = slices.MaxFunc(versions, compareVersions)
	}
	got, err := s.client.getMarketplaceImage(ctx, s.region, i.publisher, i.offer, i.sku, version, nil)
	return luns(value(got.Properties).DataDiskImages, func(d armcompute.DataDiskImage) *int32 { return d.Lun }), err
}

func luns[Disk any](disks []*Disk, lun func(Disk) *int32) []int32 {
	var all []int32
	for d := range nonNil(disks) {
		all = append(all, value(lun(*d)))
	}
	return all
}

// compareVersions orders "1.9.0" before "1.10.0".
func compareVersions(a, b string) int {
	return slices.CompareFunc(strings.Split(a, "."), strings.Split(b, "."), func(x, y string) int {
		m, _ := strconv.ParseInt(x, 10, 64)
		n, _ := strconv.ParseInt(y, 10, 64)
		return cmp.Compare(m, n)
	})
}
