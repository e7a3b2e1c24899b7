package cluster_test

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"log"
	"net"
	"time"

	"github.com/hermes-mcp/hermes-mcp/actors"
	"github.com/hermes-mcp/hermes-mcp/cluster"
	"github.com/hermes-mcp/hermes-mcp/config"
)

// A node starts without etcd, and owns nothing until it can join.
func Example() {
	ctx, cfg := context.Background(), &config.Config{}
	cert, pool := selfSigned()
	l, silentEtcd := listen(), listen()
	defer silentEtcd.Close()
	urls := []string{"http://" + silentEtcd.Addr().String()}

	node, err := cluster.New(cluster.Options{Endpoints: urls, Name: "a", Listener: l, Certificate: cert, Authority: pool})
	if err != nil {
		panic(err)
	}
	defer node.Close()
	sys, err := actors.Start(ctx, cfg, node.Options(actors.Options{Gateway: true}))
	if err != nil {
		panic(err)
	}
	defer sys.Close()
	node.Join(sys)
	defer node.Leave()

	for _, n := range sys.Nodes() {
		fmt.Println(n.Name, "is", n.State)
	}
	// Output: a is joining
}

func listen() net.Listener {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		log.Fatal(err)
	}
	return l
}

// selfSigned stands in for tls.LoadX509KeyPair, and for an authority of the nodes' own.
func selfSigned() (tls.Certificate, *x509.CertPool) {
	public, key, _ := ed25519.GenerateKey(nil)
	template := &x509.Certificate{IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, NotAfter: time.Now().Add(time.Hour)}
	der, err := x509.CreateCertificate(rand.Reader, template, template, public, key)
	if err != nil {
		log.Fatal(err)
	}
	leaf, err := x509.ParseCertificate(der)
	if err != nil {
		log.Fatal(err)
	}
	pool := x509.NewCertPool()
	pool.AddCert(leaf)
	return tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key}, pool
}
