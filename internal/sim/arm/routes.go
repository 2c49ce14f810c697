package arm

import "github.com/ebroker-project/ebroker/internal/sim"

// route is one operation of Resource Manager.
type route struct {
	pattern string
	op      sim.Op
	// action is the operation's ID in Azure's API specifications.
	action string
	// needs is what a role must allow, if anything.
	needs  string
	handle func(*Server, exchange) *reply
}

// The actions of the calls on VMs, for [sim.Fault] and [sim.Cloud.CallsTo].
const (
	CreateVM     = "VirtualMachines_CreateOrUpdate"
	DeleteVM     = "VirtualMachines_Delete"
	GetVM        = "VirtualMachines_Get"
	InstanceView = "VirtualMachines_InstanceView"
	ListVMs      = "VirtualMachines_ListAll"
	UpdateVM     = "VirtualMachines_Update"

	getOperation = "Operations_Get"
)

const (
	compute = "Microsoft.Compute/"
	network = "Microsoft.Network/"

	inSubscription = "/subscriptions/{subscription}/providers/"
	inRegion       = inSubscription + compute + "locations/{region}/"
	inGroup        = "/subscriptions/{subscription}/resourceGroups/{group}/providers/"

	vmPath          = inGroup + compute + "virtualMachines/{name}"
	galleryPath     = inGroup + compute + "galleries/{gallery}/images/{image}/versions"
	communityPath   = inRegion + "communityGalleries/{gallery}/images/{image}/versions"
	marketplacePath = inRegion + "publishers/{publisher}/artifacttypes/vmimage/offers/{image}/skus/{sku}/versions"

	readVM          = compute + "virtualMachines/read"
	readImage       = compute + "images/read"
	readGallery     = compute + "galleries/images/versions/read"
	readCommunity   = compute + "locations/communityGalleries/images/versions/read"
	readMarketplace = compute + "locations/publishers/artifacttypes/offers/skus/versions/read"
)

var routes = []route{
	{"PUT " + vmPath, sim.OpLaunch, CreateVM, compute + "virtualMachines/write", (*Server).createVM},
	{"PATCH " + vmPath, sim.OpOther, UpdateVM, compute + "virtualMachines/write", (*Server).patchVM},
	{"DELETE " + vmPath, sim.OpTerminate, DeleteVM, compute + "virtualMachines/delete", (*Server).deleteVM},
	{"GET " + vmPath, sim.OpLookup, GetVM, readVM, (*Server).getVM},
	{"GET " + vmPath + "/instanceView", sim.OpLookup, InstanceView, compute + "virtualMachines/instanceView/read", (*Server).getInstanceView},
	{"POST " + vmPath + "/retrieveBootDiagnosticsData", sim.OpConsole, "VirtualMachines_RetrieveBootDiagnosticsData", compute + "virtualMachines/retrieveBootDiagnosticsData/action", (*Server).bootDiagnostics},
	{"GET " + inRegion + "operations/{name}", sim.OpPoll, getOperation, compute + "locations/operations/read", (*Server).getOperation},

	{"GET " + inSubscription + compute + "virtualMachines", sim.OpList, ListVMs, readVM, (*Server).listVMs},
	{"GET " + inGroup + network + "networkInterfaces", sim.OpList, "NetworkInterfaces_List", network + "networkInterfaces/read", (*Server).listInterfaces},
	{"GET " + inGroup + network + "publicIPAddresses", sim.OpList, "PublicIPAddresses_List", network + "publicIPAddresses/read", (*Server).listAddresses},

	{"GET " + inRegion + "usages", sim.OpAvailability, "Usage_List", compute + "locations/usages/read", (*Server).listUsage},
	{"GET " + inSubscription + compute + "skus", sim.OpAvailability, "ResourceSkus_List", compute + "skus/read", (*Server).listSizes},

	{"GET " + inGroup + compute + "images/{image}", sim.OpOther, "Images_Get", readImage, (*Server).getManagedImage},
	{"GET " + galleryPath, sim.OpOther, "GalleryImageVersions_ListByGalleryImage", readGallery, (*Server).listGalleryVersions},
	{"GET " + galleryPath + "/{name}", sim.OpOther, "GalleryImageVersions_Get", readGallery, (*Server).getGalleryVersion},
	{"GET " + communityPath + "/{name}", sim.OpOther, "CommunityGalleryImageVersions_Get", readCommunity, (*Server).getGalleryVersion},
	{"GET " + marketplacePath, sim.OpOther, "VirtualMachineImages_List", readMarketplace, (*Server).listMarketplaceVersions},
	{"GET " + marketplacePath + "/{name}", sim.OpOther, "VirtualMachineImages_Get", readMarketplace, (*Server).getMarketplaceVersion},

	{"GET " + inGroup + compute + "proximityPlacementGroups/{name}", sim.OpOther, "ProximityPlacementGroups_Get", compute + "proximityPlacementGroups/read", (*Server).getResource},
	{"GET " + inGroup + compute + "capacityReservationGroups/{name}", sim.OpOther, "CapacityReservationGroups_Get", compute + "capacityReservationGroups/read", (*Server).getResource},
	{"GET " + inGroup + network + "virtualNetworks/{name}", sim.OpOther, "VirtualNetworks_Get", network + "virtualNetworks/read", (*Server).getResource},
	{"GET " + inGroup + network + "virtualNetworks/{network}/subnets/{name}", sim.OpOther, "Subnets_Get", network + "virtualNetworks/subnets/read", (*Server).getResource},
	{"GET " + inGroup + network + "networkSecurityGroups/{name}", sim.OpOther, "NetworkSecurityGroups_Get", network + "networkSecurityGroups/read", (*Server).getResource},

	{"GET " + inGroup + "Microsoft.Authorization/permissions", sim.OpOther, "Permissions_ListForResourceGroup", "Microsoft.Authorization/permissions/read", (*Server).listPermissions},
	{"GET /subscriptions", sim.OpOther, "Subscriptions_List", "", (*Server).listSubscriptions},
}
