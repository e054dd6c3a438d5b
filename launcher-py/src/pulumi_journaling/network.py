"""Opens an HTTP address through the user's proxy, trusting the user's certificate authorities."""

import http.client
import os
import re
import ssl
import urllib.request
from typing import Any

import certifi

from pulumi_journaling.messages import LauncherError
from pulumi_journaling.sources import MIRROR_VARIABLE, Remote

CA_VARIABLES = ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "PIP_CERT")


def open_remote(remote: Remote, timeout: float) -> http.client.HTTPResponse:
    url = f"{remote.address}?{remote.query}" if remote.query else remote.address
    request = urllib.request.Request(url, headers={"User-Agent": "pulumi-journaling"})
    if remote.authorization:
        # A mirror may redirect to a storage service, which must not see the mirror's password.
        request.add_unredirected_header("Authorization", remote.authorization)
    # The handlers are listed, because the default set would follow a redirect to FTP.
    opener = urllib.request.OpenerDirector()
    for handler in (
        _ProxyHandler(_proxies()),
        urllib.request.HTTPHandler(),
        _HTTPSHandler(),
        urllib.request.HTTPRedirectHandler(),
        urllib.request.HTTPErrorProcessor(),
        urllib.request.HTTPDefaultErrorHandler(),
        urllib.request.UnknownHandler(),
    ):
        opener.add_handler(handler)
    response: http.client.HTTPResponse = opener.open(request, timeout=timeout)
    return response


def _proxies() -> dict[str, str]:
    """urllib knows HTTP_PROXY, HTTPS_PROXY and NO_PROXY, but not ALL_PROXY."""
    named = urllib.request.getproxies()
    return {scheme: proxy for scheme in ("http", "https") if (proxy := named.get(scheme) or named.get("all"))}


class _ProxyHandler(urllib.request.ProxyHandler):
    """Refuses a SOCKS proxy, to which urllib would speak HTTP."""

    def proxy_open(self, req: urllib.request.Request, proxy: str, type: str) -> Any:
        if re.match(r"socks\w*://", proxy, re.IGNORECASE) and not urllib.request.proxy_bypass(req.host):
            raise LauncherError(
                f"cannot download through a SOCKS proxy. Set {type.upper()}_PROXY to an HTTP proxy, "
                f"or {MIRROR_VARIABLE} to a folder that has the bundle."
            )
        return super().proxy_open(req, proxy, type)


class _HTTPSHandler(urllib.request.AbstractHTTPHandler):
    """Loads certificates only once an address needs them."""

    https_request = urllib.request.AbstractHTTPHandler.do_request_

    def https_open(self, request: urllib.request.Request) -> http.client.HTTPResponse:
        return self.do_open(http.client.HTTPSConnection, request, context=_tls_context())


def _tls_context() -> ssl.SSLContext:
    # create_default_context turns on strict X.509 checks from Python 3.13, which many corporate CAs fail.
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
    context.load_default_certs()
    # python.org's macOS builds and slim container images have no roots of their own.
    context.load_verify_locations(certifi.where())
    for variable in CA_VARIABLES:
        if path := os.path.expanduser(os.environ.get(variable, "").strip()):
            try:
                if os.path.isdir(path):
                    context.load_verify_locations(capath=path)
                else:
                    context.load_verify_locations(cafile=path)
            except OSError as error:
                raise LauncherError(
                    f"cannot load certificates from {path}: {error.strerror}. Set {variable} to a PEM file or unset it."
                ) from error
    return context
