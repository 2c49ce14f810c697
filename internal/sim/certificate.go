package sim

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"sync"
	"time"
)

// CAPEM is the certificate of the authority that signs for every simulated
// host. Its key is made afresh by each process and never leaves memory.
func CAPEM() []byte {
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: authority().root.Leaf.Raw})
}

type certificateAuthority struct {
	root *tls.Certificate
	pool *x509.CertPool

	mu     sync.Mutex
	issued map[string]*tls.Certificate
}

var authority = sync.OnceValue(func() *certificateAuthority {
	root, err := sign(&x509.Certificate{
		Subject:               pkix.Name{CommonName: "ebroker simulator"},
		KeyUsage:              x509.KeyUsageCertSign,
		IsCA:                  true,
		BasicConstraintsValid: true,
	}, nil)
	if err != nil {
		panic("sim: making a certificate authority: " + err.Error())
	}
	pool := x509.NewCertPool()
	pool.AddCert(root.Leaf)
	return &certificateAuthority{root: root, pool: pool, issued: map[string]*tls.Certificate{}}
})

func serverTLS() *tls.Config {
	return &tls.Config{GetCertificate: authority().issue, MinVersion: tls.VersionTLS12}
}

func (ca *certificateAuthority) issue(hello *tls.ClientHelloInfo) (*tls.Certificate, error) {
	// A client that dials an address names no server.
	name := hello.ServerName
	if name == "" {
		name = "localhost"
	}
	ca.mu.Lock()
	defer ca.mu.Unlock()
	if cert, ok := ca.issued[name]; ok {
		return cert, nil
	}
	cert, err := sign(&x509.Certificate{
		Subject:     pkix.Name{CommonName: name},
		DNSNames:    []string{name},
		IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1), net.IPv6loopback},
		KeyUsage:    x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}, ca.root)
	if err == nil {
		ca.issued[name] = cert
	}
	return cert, err
}

// sign makes a key and its certificate, self-signed if there is no issuer.
func sign(template *x509.Certificate, issuer *tls.Certificate) (*tls.Certificate, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	// Virtual time begins in 2000, and must be covered as well as real time.
	template.NotBefore = time.Date(1999, 1, 1, 0, 0, 0, 0, time.UTC)
	template.NotAfter = time.Date(2999, 1, 1, 0, 0, 0, 0, time.UTC)
	if issuer == nil {
		issuer = &tls.Certificate{Leaf: template, PrivateKey: key}
	}
	der, err := x509.CreateCertificate(rand.Reader, template, issuer.Leaf, key.Public(), issuer.PrivateKey)
	if err != nil {
		return nil, err
	}
	leaf, err := x509.ParseCertificate(der)
	if err != nil {
		return nil, err
	}
	return &tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key, Leaf: leaf}, nil
}
