"""A first run fetches the bundle, and trusts nothing but the manifest."""

import base64
import contextlib
import os
import pty
import ssl

import pytest
import trustme

from support import server
from support.launcher import finish
from support.releases import BUNDLE_NAME


def flipped(data):
    return data[:1000] + bytes([data[1000] ^ 1]) + data[1001:]


@pytest.fixture(scope="module")
def authority():
    return trustme.CA()


@pytest.fixture
def tls_release(launcher, serve, authority):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.cert_pem.write_to_path(launcher.root / "ca.pem")
    return serve(server.whole(launcher.bundle), tls=context)


def test_a_redirect_is_followed_without_the_mirrors_password(launcher, serve):
    storage = serve(server.whole(launcher.bundle))
    mirror = serve(server.status(302, Location=f"{storage.url}/blob"))
    launcher.set(PULUMI_JOURNALING_MIRROR=mirror.url.replace("//", "//ci:p%40ss@") + "/a b/?sig=x%2By")
    launcher.assert_works()
    assert mirror.requests[0].path == f"/a%20b/{BUNDLE_NAME}?sig=x%2By"
    assert mirror.requests[0].headers["Authorization"] == "Basic " + base64.b64encode(b"ci:p@ss").decode()
    assert storage.requests[0].headers["Authorization"] is None


def test_passing_faults_are_retried(launcher, serve):
    serve(server.status(503), server.truncated(launcher.bundle, 100_000), server.unsized(launcher.bundle))
    launcher.assert_works()


@pytest.mark.parametrize(
    ("reply", "phrase", "requests"),
    [
        pytest.param(lambda data: server.status(404), "404 Not Found", 1, id="missing"),
        pytest.param(lambda data: server.status(401), "Check the credentials", 1, id="unauthorised"),
        pytest.param(lambda data: server.truncated(data, 5000), "ended after 5000 of", 3, id="truncated"),
        pytest.param(lambda data: server.whole(flipped(data)), "wrong checksum", 1, id="one flipped bit"),
        pytest.param(lambda data: server.whole(data + b"x"), "not the expected", 1, id="oversized"),
        pytest.param(lambda data: server.endless, "larger than the expected", 1, id="endless"),
        pytest.param(lambda data: server.whole(b"<h1>Log in</h1>"), "offers 15 bytes", 1, id="login page"),
    ],
)
def test_a_bad_reply_is_refused_and_the_next_run_starts_afresh(launcher, serve, reply, phrase, requests):
    release = serve(reply(launcher.bundle))
    launcher.assert_refuses(f"{release.url}/{BUNDLE_NAME}", phrase)
    assert len(release.requests) == requests
    release.replies = [server.whole(launcher.bundle)]
    launcher.assert_works()


@pytest.mark.parametrize(
    "reply",
    [lambda data: server.silent, server.paused_halfway, lambda data: server.trickling],
    ids=["silent", "halfway", "trickling"],
)
def test_a_stalled_server_times_out(launcher, serve, reply):
    serve(reply(launcher.bundle))
    launcher.set(PULUMI_JOURNALING_DOWNLOAD_TIMEOUT="0.2")
    launcher.assert_refuses("stalled for 0.2 s", "PULUMI_JOURNALING_DOWNLOAD_TIMEOUT")


@pytest.mark.parametrize("value", ["soon", "nan", "1e99"])
def test_a_bad_timeout_is_named(launcher, serve, value):
    serve(server.whole(launcher.bundle))
    launcher.set(PULUMI_JOURNALING_DOWNLOAD_TIMEOUT=value)
    launcher.assert_refuses(f"PULUMI_JOURNALING_DOWNLOAD_TIMEOUT is '{value}'")


def test_secrets_in_the_mirrors_url_are_never_shown(launcher, serve):
    release = serve(server.status(403))
    launcher.set(PULUMI_JOURNALING_MIRROR=release.url.replace("//", "//ci:hunter2@") + "?sig=hunter2")
    assert "hunter2" not in launcher.assert_refuses("403") + launcher.manage("info").stdout


def test_the_checksum_is_checked_before_anything_is_unpacked(launcher):
    (launcher.mirror / BUNDLE_NAME).write_bytes(flipped(launcher.bundle))
    launcher.assert_refuses("wrong checksum", prelude="import tarfile; del tarfile.open")


@pytest.mark.parametrize(("change", "phrase"), [(lambda data: data[:-1], "has only"), (lambda d: d * 2, "larger")])
def test_a_local_file_of_the_wrong_size_is_refused(launcher, change, phrase):
    (launcher.mirror / BUNDLE_NAME).write_bytes(change(launcher.bundle))
    launcher.assert_refuses(phrase)


def test_a_mirror_folder_without_the_bundle_is_named_and_its_name_stays_text(launcher):
    launcher.set(PULUMI_JOURNALING_MIRROR=launcher.root / "\x1b[2Jnew\nline")
    launcher.assert_refuses(f"\\x1b[2Jnew\\nline/{BUNDLE_NAME}", "No such file")


def test_an_unknown_certificate_authority_is_refused(launcher, tls_release):
    launcher.assert_refuses("certificate is not trusted", "SSL_CERT_FILE")


@pytest.mark.parametrize("variable", ["SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "PIP_CERT"])
def test_a_corporate_certificate_authority_is_trusted(launcher, tls_release, variable):
    launcher.set(**{variable: launcher.root / "ca.pem"})
    launcher.assert_works()


def test_a_missing_certificate_file_is_named(launcher, tls_release):
    launcher.set(REQUESTS_CA_BUNDLE=launcher.root / "gone.pem")
    launcher.assert_refuses("gone.pem", "REQUESTS_CA_BUNDLE")


@pytest.mark.parametrize(
    ("variable", "no_proxy", "tunnels"),
    [("HTTPS_PROXY", None, 1), ("all_proxy", None, 1), ("HTTPS_PROXY", "127.0.0.1", 0)],
)
def test_proxy_variables_are_obeyed(launcher, tls_release, variable, no_proxy, tunnels):
    with server.Server(server.tunnel_to(tls_release)) as proxy:
        launcher.set(**{variable: proxy.url}, NO_PROXY=no_proxy, SSL_CERT_FILE=launcher.root / "ca.pem")
        launcher.assert_works()
    assert [request.command for request in proxy.requests] == ["CONNECT"] * tunnels


def test_a_socks_proxy_is_refused_unless_the_mirror_is_exempt(launcher, serve):
    release = serve(server.whole(launcher.bundle))
    launcher.set(ALL_PROXY=release.url.replace("http", "socks5h"))
    launcher.assert_refuses("SOCKS proxy", "HTTP_PROXY")
    launcher.set(NO_PROXY="127.0.0.1")
    launcher.assert_works()


def test_a_malformed_proxy_url_does_not_show_its_password(launcher, serve):
    serve(server.whole(launcher.bundle))
    launcher.set(HTTP_PROXY="http:/ci:hunter2@127.0.0.1")
    assert "hunter2" not in launcher.assert_refuses("proxy's URL")


def test_a_terminal_gets_a_progress_bar_on_stderr_and_then_belongs_to_the_cli(launcher):
    screen, terminal = pty.openpty()
    process = launcher.start("sh", "-c", "test -t 2 && echo terminal", stderr=terminal)
    os.close(terminal)
    drawn = b""
    with contextlib.suppress(OSError):  # Linux reports a terminal's end as an error.
        while data := os.read(screen, 4096):
            drawn += data
    os.close(screen)
    assert finish(process).stdout == "terminal\n"
    *frames, erased, rest = drawn.decode().split("\r")
    assert frames[1] == "Downloading Pulumi [                    ]   0% of 0.3 MB"
    assert frames[-1] == "Downloading Pulumi [####################] 100% of 0.3 MB"
    assert (erased, rest) == (" " * len(frames[-1]), "")
