"""Makes an authority and some servers' certificates with the `openssl` command."""

import subprocess
from dataclasses import dataclass
from pathlib import Path

LOOPBACK_NAMES = "DNS:localhost,IP:127.0.0.1,IP:::1"


@dataclass(frozen=True)
class Identity:
    """The paths of a certificate and its private key, both in PEM form."""

    certificate: Path
    key: Path


@dataclass(frozen=True)
class Certificates:
    """`ca` is the file to trust. `good` is valid for the loopback names, and each of the others has one fault."""

    ca: Path
    good: Identity
    expired: Identity
    misnamed: Identity
    untrusted: Identity


def make(folder):
    """Writes `ca.pem`, and `NAME.pem` and `NAME.key` for each identity, into `folder`."""
    folder = Path(folder).resolve()
    folder.mkdir(parents=True, exist_ok=True)

    def openssl(command):
        subprocess.run(["openssl", *command.split()], cwd=folder, check=True, capture_output=True, timeout=60)

    def request(name, options):
        key = f"-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout {name}.key"
        openssl(f"req {key} -subj /CN={name} {options}")

    def issue(name, authority="ca", names=LOOPBACK_NAMES, days=30):
        request(name, f"-out {name}.csr")
        (folder / f"{name}.ext").write_text(f"subjectAltName={names}\nauthorityKeyIdentifier=keyid\n")
        signer = f"-CA {authority}.pem -CAkey {authority}.key"
        openssl(f"x509 -req -in {name}.csr {signer} -days {days} -extfile {name}.ext -out {name}.pem")
        return Identity(folder / f"{name}.pem", folder / f"{name}.key")

    for authority in ["ca", "stranger"]:
        request(authority, f"-x509 -days 30 -addext keyUsage=critical,keyCertSign -out {authority}.pem")
    return Certificates(
        ca=folder / "ca.pem",
        good=issue("good"),
        expired=issue("expired", days=-1),
        misnamed=issue("misnamed", names="DNS:elsewhere.invalid"),
        untrusted=issue("untrusted", authority="stranger"),
    )
