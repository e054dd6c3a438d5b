package pgstore

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/url"
	"os"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/lib/pq"
)

// poolConfig has upstream's driver, lib/pq, interpret the URL, the PG* variables and the service file, so that
// both CLIs reach the same server in the same way. pgx alone has other defaults, and would send the parameters
// that it does not know to the server.
func poolConfig(u *url.URL) (*pgxpool.Config, error) {
	connection := *u
	query := connection.Query()
	query.Del("table")
	connection.RawQuery = query.Encode()
	given, err := pq.NewConfig(connection.String())
	if err != nil {
		return nil, err
	}

	hosts := append([]pq.ConfigMultihost{{Host: given.Host, Hostaddr: given.Hostaddr, Port: given.Port}}, given.Multi...)
	if given.LoadBalanceHosts == pq.LoadBalanceHostsRandom {
		rand.Shuffle(len(hosts), func(i, j int) { hosts[i], hosts[j] = hosts[j], hosts[i] })
	}
	config, err := pgxpool.ParseConfig(keywordString(pgxSettings(given, hosts)))
	if parseErr, ok := errors.AsType[*pgconn.ParseConfigError](err); ok {
		// The message quotes the settings, and its search for the password in them is only a best effort.
		parseErr.ConnString = "connection settings"
		return nil, parseErr
	} else if err != nil {
		return nil, err
	}

	conn := config.ConnConfig
	conn.DefaultQueryExecMode = pgx.QueryExecModeExec
	conn.LookupFunc = preferHostaddr(hosts, conn.LookupFunc)
	err = finishTLS(conn.TLSConfig, given)
	for _, fallback := range conn.Fallbacks {
		err = cmp.Or(err, finishTLS(fallback.TLSConfig, given))
	}
	return config, err
}

func pgxSettings(given pq.Config, hosts []pq.ConfigMultihost) map[string]string {
	var names, ports []string
	for _, host := range hosts {
		names = append(names, hostName(host))
		ports = append(ports, strconv.Itoa(int(host.Port)))
	}
	settings := map[string]string{
		"host":                 strings.Join(names, ","),
		"port":                 strings.Join(ports, ","),
		"dbname":               given.Database,
		"user":                 given.User,
		"password":             given.Password,
		"passfile":             given.Passfile,
		"options":              given.Options,
		"application_name":     given.ApplicationName,
		"client_encoding":      "UTF8",
		"connect_timeout":      strconv.Itoa(int(given.ConnectTimeout.Seconds())),
		"target_session_attrs": string(given.TargetSessionAttrs),
		"min_protocol_version": string(given.MinProtocolVersion),
		"max_protocol_version": string(given.MaxProtocolVersion),
		"sslmode":              string(cmp.Or(given.SSLMode, pq.SSLModeRequire)),
		"sslnegotiation":       string(given.SSLNegotiation),
		"sslcert":              given.SSLCert,
		"sslkey":               given.SSLKey,
		"sslrootcert":          given.SSLRootCert,
	}
	// An empty value would hide pgx's defaults, such as ~/.pgpass and ~/.postgresql/root.crt.
	maps.DeleteFunc(settings, func(_, value string) bool { return value == "" })
	maps.Copy(settings, given.Runtime)
	if !given.SSLSNI {
		settings["sslsni"] = "0"
	}

	unverified := settings["sslmode"] == string(pq.SSLModeRequire)
	if given.SSLInline {
		settings["sslcert"], settings["sslkey"], settings["sslrootcert"] = "", "", ""
		if unverified && given.SSLRootCert != "" {
			settings["sslmode"] = string(pq.SSLModeVerifyCA)
		}
	} else if given.SSLRootCert != "" && given.SSLRootCert != "system" && !strings.HasPrefix(settings["sslmode"], "verify") {
		// As in libpq, only the verifying modes need the file to exist.
		if _, err := os.Stat(given.SSLRootCert); errors.Is(err, os.ErrNotExist) {
			settings["sslrootcert"] = ""
		}
	}
	return settings
}

var keywordEscaper = strings.NewReplacer(`\`, `\\`, `'`, `\'`)

func keywordString(settings map[string]string) string {
	var text strings.Builder
	for name, value := range settings {
		fmt.Fprintf(&text, "%s='%s' ", name, keywordEscaper.Replace(value))
	}
	return text.String()
}

func hostName(host pq.ConfigMultihost) string {
	if host.Host == "" && host.Hostaddr.IsValid() {
		return host.Hostaddr.String()
	}
	return cmp.Or(host.Host, "localhost")
}

// preferHostaddr answers from the hostaddr parameter, which leaves a host's name to TLS and the password file.
func preferHostaddr(hosts []pq.ConfigMultihost, lookup pgconn.LookupFunc) pgconn.LookupFunc {
	return func(ctx context.Context, name string) ([]string, error) {
		for _, host := range hosts {
			if hostName(host) == name && host.Hostaddr.IsValid() {
				return []string{host.Hostaddr.String()}, nil
			}
		}
		return lookup(ctx, name)
	}
}

var tlsVersions = map[pq.SSLProtocolVersion]uint16{
	"TLSv1.0": tls.VersionTLS10,
	"TLSv1.1": tls.VersionTLS11,
	"TLSv1.2": tls.VersionTLS12,
	"TLSv1.3": tls.VersionTLS13,
}

// finishTLS applies the settings that pgx has no parameter for. A connection without TLS has a nil config.
func finishTLS(config *tls.Config, given pq.Config) error {
	if config == nil {
		return nil
	}
	config.MinVersion = tlsVersions[given.SSLMinProtocolVersion]
	config.MaxVersion = tlsVersions[given.SSLMaxProtocolVersion]
	if given.SSLInline && given.SSLRootCert != "" {
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM([]byte(given.SSLRootCert)) {
			return errors.New("with sslinline, sslrootcert must hold a PEM certificate")
		}
	}
	if given.SSLInline && given.SSLCert != "" {
		certificate, err := tls.X509KeyPair([]byte(given.SSLCert), []byte(given.SSLKey))
		if err != nil {
			return fmt.Errorf("with sslinline, sslcert and sslkey must hold a PEM certificate and its key: %w", err)
		}
		config.Certificates = []tls.Certificate{certificate}
	}
	return nil
}
