"""A real Dask scheduler and real workers on loopback, each in a folder of its own."""

import datetime
import os
import socket
import subprocess
import sys
from contextlib import suppress

import psutil

from tests.doubles.machine import until

DASK = [sys.executable, "-m", "dask"]
LOOPBACK = "127.0.0.1"


class LoopbackCluster:
    def __init__(self, folder, protocol="tcp", environment=None):
        self.folder, self.processes, self._environment = folder, {}, environment or {}
        self._common = ["--host", LOOPBACK, "--protocol", protocol, "--no-dashboard"]
        self._common += ["--dashboard-address", f"{LOOPBACK}:0"]
        port = free_port()
        self.address = f"{protocol}://{LOOPBACK}:{port}"
        self._start("scheduler", ["scheduler", "--port", str(port), *self._common])
        self.wait_for("scheduler", "Scheduler at")

    def add_worker(self, name, *flags, prefix=(), **environment):
        arguments = ["worker", self.address, "--nthreads", "1", "--name", name]
        arguments += ["--memory-limit", "0", *self._common, *(flags or ["--no-nanny"])]
        self._start(name, arguments, prefix, environment)

    def wait_for(self, name, text="Registered to"):
        until(lambda: text in self.log(name) or self.processes[name].poll() is not None)
        assert text in self.log(name)

    def log(self, name):
        return (self.folder / name / "log").read_text()

    def kill(self, name):
        process = self.processes.pop(name)
        with suppress(psutil.Error):
            for each in [process, *process.children(recursive=True)]:
                each.kill()
        process.wait()

    def close(self):
        for name in list(self.processes):
            self.kill(name)

    def _start(self, name, arguments, prefix=(), environment=None):
        home = self.folder / name
        home.mkdir(parents=True)
        own = {f"STEMSEP_{each}_DIR": str(home / each) for each in ("CACHE", "DATA", "CONFIG")}
        own["DASK_TEMPORARY_DIRECTORY"] = str(home)
        with (home / "log").open("w") as log:
            self.processes[name] = psutil.Popen(
                [*prefix, *DASK, *arguments],
                cwd=home,
                env=os.environ | own | self._environment | (environment or {}),
                stdout=log,
                stderr=subprocess.STDOUT,
            )


def free_port():
    with socket.socket() as probe:
        probe.bind((LOOPBACK, 0))
        return probe.getsockname()[1]


def tls_settings(folder):
    """Dask's configuration for one self-signed certificate, which every party holds."""
    from cryptography import x509
    from cryptography.hazmat.primitives import hashes, serialization
    from cryptography.hazmat.primitives.asymmetric import ec

    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.datetime.now(datetime.UTC)
    name, day = x509.Name.from_rfc4514_string("CN=stemsep"), datetime.timedelta(days=1)
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
    pem, plain = serialization.Encoding.PEM, serialization.NoEncryption()
    path = folder / "cluster.pem"
    path.write_bytes(
        key.private_bytes(pem, serialization.PrivateFormat.PKCS8, plain)
        + builder.sign(key, hashes.SHA256()).public_bytes(pem)
    )
    names = ["ca-file", "scheduler.cert", "worker.cert", "client.cert"]
    settings = {f"distributed.comm.tls.{name}": str(path) for name in names}
    return settings | {"distributed.comm.require-encryption": True}
