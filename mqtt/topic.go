// Package mqtt publishes a cluster's errors, hosts and status to an MQTT
// broker, and follows the errors from there.
//
//	ebroker/<cluster>/errors/<provider>            an [Error]
//	ebroker/<cluster>/hosts/<provider>/<instance>  a [Host], retained
//	ebroker/<cluster>/status                       "online" or "offline", retained
//
// Names in topics are percent-encoded, as in a URL.
package mqtt

import (
	"crypto/sha256"
	"fmt"
	"net/url"
	"strings"
)

// maxLevel keeps a topic far below MQTT's 65,535 bytes.
const maxLevel = 1024

// ErrorFilter is the topic filter for a provider's errors or, where provider
// is empty, for all of the cluster's.
func ErrorFilter(cluster, provider string) string {
	if provider == "" {
		return root(cluster) + "/errors/+"
	}
	return errorTopic(cluster, provider)
}

func errorTopic(cluster, provider string) string {
	return root(cluster) + "/errors/" + level(provider)
}

func hostTopic(cluster, provider, instanceID string) string {
	return root(cluster) + "/hosts/" + level(provider) + "/" + level(instanceID)
}

func hostFilter(cluster string) string { return root(cluster) + "/hosts/+/+" }

func statusTopic(cluster string) string { return root(cluster) + "/status" }

func root(cluster string) string { return "ebroker/" + level(cluster) }

// level escapes a name for use as one level of a topic. Different names stay
// different. A broker disconnects on a wildcard or control character in a topic, so
// one such name would otherwise block every message behind it.
func level(name string) string {
	escaped := strings.ReplaceAll(url.QueryEscape(name), "+", "%20")
	if len(escaped) > maxLevel {
		return fmt.Sprintf("sha256=%x", sha256.Sum256([]byte(name))) // "=" is in no escaped name
	}
	return escaped
}
