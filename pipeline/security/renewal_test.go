package security

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"
)

// selfSigned returns a certificate for CN=name and its key, in PEM.
func selfSigned(t *testing.T, name string) []byte {
	t.Helper()
	public, private, _ := ed25519.GenerateKey(nil)
	template := &x509.Certificate{Subject: pkix.Name{CommonName: name}}
	certificate, certificateErr := x509.CreateCertificate(rand.Reader, template, template, public, private)
	key, err := x509.MarshalPKCS8PrivateKey(private)
	if err = errors.Join(certificateErr, err); err != nil {
		t.Fatal(err)
	}
	return append(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate}), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})...)
}

// mirror starts a server that answers with the name in the client's certificate, and its Authorization header.
func mirror(t *testing.T) (server *httptest.Server, caFile string) {
	server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintf(w, "CN=%s %s", r.TLS.PeerCertificates[0].Subject.CommonName, r.Header.Get("Authorization"))
	}))
	server.TLS = &tls.Config{ClientAuth: tls.RequireAnyClientCert}
	server.StartTLS()
	t.Cleanup(server.Close)
	return server, saved(t, string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})))
}

func TestARenewedCertificateIsPickedUp(t *testing.T) {
	server, caFile := mirror(t)
	certFile := saved(t, string(selfSigned(t, "unused")))
	dialer, err := NewDialer(Config{CAFile: caFile, CertFile: certFile})
	if err != nil {
		t.Fatal(err)
	}
	for _, name := range []string{"old", "new"} {
		writeErr := os.WriteFile(certFile, selfSigned(t, name), 0o600)
		conn, err := dialer.DialContext(t.Context(), "tcp", server.Listener.Addr().String())
		if err = errors.Join(writeErr, err); err != nil {
			t.Fatal(err)
		}
		fmt.Fprint(conn, "GET / HTTP/1.0\r\n\r\n")
		answer, err := io.ReadAll(conn)
		if _ = conn.Close(); err != nil || !strings.Contains(string(answer), "CN="+name) {
			t.Errorf("with the %s certificate, the server says %q, error %v", name, answer, err)
		}
	}
}

func TestARegistrysRenewedFilesArePickedUp(t *testing.T) {
	server, caFile := mirror(t)
	registry := Registry{URLs: []Secret{Secret(server.URL)}, CAFile: caFile, CertFile: saved(t, ""), TokenFile: saved(t, "")}
	for _, name := range []string{"old", "new"} {
		writeErr := errors.Join(os.WriteFile(registry.CertFile, selfSigned(t, name), 0o600), os.WriteFile(registry.TokenFile, []byte("\ufeff"+name+"\r\n"), 0o600))
		response, err := registry.Get(t.Context(), 0, "/")
		if err = errors.Join(writeErr, err); err != nil {
			t.Fatal(err)
		}
		answer, err := io.ReadAll(response.Body)
		if _ = response.Body.Close(); err != nil || string(answer) != "CN="+name+" Bearer "+name {
			t.Errorf("with the %s files, the server says %q, error %v", name, answer, err)
		}
	}
}
