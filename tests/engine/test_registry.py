"""Pulling and pushing with no daemon."""

import base64
import gzip
import json
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from repro.engine.daemonless import registry
from repro.engine.daemonless.store import ImageStore
from repro.errors import ImageError
from tests import private_engines
from tests.engine.layers import configuration_of, digest_of, layer


@pytest.mark.xdist_group("private engines")
def test_an_image_goes_through_a_real_registry_to_docker_and_back(project, second_docker, tmp_path):
    def without_a_daemon(store):
        return {"REPRO_ENGINE": "bubblewrap", "REPRO_STORE": str(tmp_path / store)}

    record = project.record("false")
    project.assert_reproduces(record, **without_a_daemon("first"))
    loaded = f"localhost/repro-loaded:{project.show(record)['image']['identity']}"
    project.write("repro.toml", f'image = "{loaded}"')
    with private_engines.registry(tmp_path / "registry", second_docker) as (address, login):
        push = ("image", "push", f"{address}/team/sim:v1")
        project.assert_refused(*push, saying="401 Unauthorized", **without_a_daemon("first"))
        reference = project.repro(*push, **login, **without_a_daemon("first")).out.strip()
        for env in (second_docker.env, without_a_daemon("second")):
            pulled = project.record("--image", reference, "false", **login, **env)
            assert loaded.endswith(project.show(pulled)["image"]["identity"])
            assert project.show(pulled)["image"]["pull"] == [reference]


@pytest.fixture
def served(tmp_path, monkeypatch):
    """A registry that, like the public ones, hands out tokens and keeps its blobs elsewhere."""
    files, logins = {}, []

    def add(data, kind="blobs"):
        files[f"/v2/sim/{kind}/{digest_of(data)}"] = data
        return {"digest": digest_of(data), "size": len(data)}

    def variant(architecture):
        tar = layer(("which", architecture))
        config, packed = add(configuration_of([tar], architecture)), add(gzip.compress(tar))
        manifest = json.dumps({"config": config, "layers": [packed]}).encode()
        return add(manifest, "manifests") | {
            "platform": {"os": "linux", "architecture": architecture}
        }

    variants = [variant("amd64"), variant("arm64")]
    files["/v2/sim/manifests/latest"] = json.dumps({"manifests": variants}).encode()

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            given = self.headers["Authorization"]
            if self.server.server_port == elsewhere:
                logins.append(given)
                self.reply(200, files[self.path])
            elif self.path == "/token?service=test&scope=repository%3Asim%3Apull":
                self.reply(200 if given == f"Basic {login}" else 401, b'{"token": "granted"}')
            elif given != "Bearer granted":
                realm = f'realm="http://{address}/token",service="test",scope="repository:sim:pull"'
                self.reply(401, b"", "WWW-Authenticate", f"Bearer {realm}")
            elif "/blobs/" in self.path:
                self.reply(307, b"", "Location", f"http://127.0.0.1:{elsewhere}{self.path}")
            else:
                self.reply(200, files[self.path])

        def reply(self, status, data, *header):
            self.send_response(status)
            self.send_header(*header or ("Content-Length", len(data)))
            self.end_headers()
            self.wfile.write(data)

    def serving():
        return private_engines.serving(ThreadingHTTPServer(("127.0.0.1", 0), Handler))

    with serving() as port, serving() as elsewhere:
        address, login = f"127.0.0.1:{port}", base64.b64encode(b"test:test").decode()
        (tmp_path / "config.json").write_text(json.dumps({"auths": {address: {"auth": login}}}))
        monkeypatch.setenv("DOCKER_CONFIG", str(tmp_path))
        yield f"{address}/sim", files
    assert not any(logins)


def test_a_pull_logs_in_and_takes_the_platforms_variant(served, tmp_path):
    store, (name, _) = ImageStore(tmp_path / "store"), served
    registry.pull(store, name, "linux/arm64", print)
    with store.unpacked(store.find(name)) as root:
        assert (root / "which").read_text() == "arm64"
    with pytest.raises(ImageError, match="no variant for linux/riscv64"):
        registry.pull(store, name, "linux/riscv64", print)


@pytest.mark.parametrize("swapped", [b'"config"', b'"rootfs"', b"\x1f\x8b"])
def test_content_that_is_not_what_was_asked_for_is_refused(served, tmp_path, swapped):
    store, (name, files) = ImageStore(tmp_path / "store"), served
    amd64, arm64 = (path for path, data in files.items() if swapped in data)
    files[amd64] = files[arm64]
    with pytest.raises(ImageError, match=r"other content|no layer with the hash|larger than"):
        registry.pull(store, name, "linux/amd64", print)
    assert store.find(name) is None
