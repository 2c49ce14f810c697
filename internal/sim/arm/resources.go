package arm

import (
	"slices"
	"strings"

	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/compute/armcompute/v9"
)

// imageVersion is the one version that an image is listed with.
const imageVersion = "1.0.0"

// Remove takes away every group, network, subnet, image or other resource of
// that name that a VM may refer to, and all that lies within it.
func (s *Server) Remove(name string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.removed[strings.ToLower(name)] = true
}

// SetDataDisks gives data disks to a managed image, a gallery's image or a
// marketplace offer, by its name.
func (s *Server) SetDataDisks(image string, luns ...int32) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.dataDisks[strings.ToLower(image)] = luns
}

// lacks reports whether a path has a name in it that was removed.
func (s *Server) lacks(path string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.ContainsFunc(strings.Split(strings.ToLower(path), "/"), func(name string) bool { return s.removed[name] })
}

// luns are those of the data disks of the image that a path names.
func (s *Server) luns(path string) []int32 {
	s.mu.Lock()
	defer s.mu.Unlock()
	for name := range strings.SplitSeq(strings.ToLower(path), "/") {
		if luns, ok := s.dataDisks[name]; ok {
			return luns
		}
	}
	return nil
}

func (s *Server) unlessRemoved(r exchange, body any) *reply {
	if s.lacks(r.URL.Path) {
		return notFound(r)
	}
	return ok(body)
}

// getResource tells no location, so that the resource suits any region.
func (s *Server) getResource(r exchange) *reply {
	return s.unlessRemoved(r, armcompute.SubResource{ID: &r.URL.Path})
}

func (s *Server) getManagedImage(r exchange) *reply {
	storage := &armcompute.ImageStorageProfile{}
	for _, lun := range s.luns(r.URL.Path) {
		storage.DataDisks = append(storage.DataDisks, &armcompute.ImageDataDisk{Lun: &lun})
	}
	return s.unlessRemoved(r, armcompute.Image{ID: &r.URL.Path, Properties: &armcompute.ImageProperties{StorageProfile: storage}})
}

func (s *Server) galleryVersion(r exchange, name string) armcompute.GalleryImageVersion {
	storage := &armcompute.GalleryImageVersionStorageProfile{}
	for _, lun := range s.luns(r.URL.Path) {
		storage.DataDiskImages = append(storage.DataDiskImages, &armcompute.GalleryDataDiskImage{Lun: &lun})
	}
	return armcompute.GalleryImageVersion{Name: &name, Properties: &armcompute.GalleryImageVersionProperties{StorageProfile: storage}}
}

// getGalleryVersion serves community galleries too, whose versions look alike.
func (s *Server) getGalleryVersion(r exchange) *reply {
	return s.unlessRemoved(r, s.galleryVersion(r, r.PathValue("name")))
}

func (s *Server) listGalleryVersions(r exchange) *reply {
	return s.unlessRemoved(r, list[armcompute.GalleryImageVersion]{Value: []armcompute.GalleryImageVersion{s.galleryVersion(r, imageVersion)}})
}

func (s *Server) listMarketplaceVersions(r exchange) *reply {
	return s.unlessRemoved(r, []armcompute.VirtualMachineImageResource{{Name: new(imageVersion)}})
}

func (s *Server) getMarketplaceVersion(r exchange) *reply {
	props := &armcompute.VirtualMachineImageProperties{}
	for _, lun := range s.luns(r.URL.Path) {
		props.DataDiskImages = append(props.DataDiskImages, &armcompute.DataDiskImage{Lun: &lun})
	}
	return s.unlessRemoved(r, armcompute.VirtualMachineImage{Name: new(r.PathValue("name")), Properties: props})
}
