"""The webhook's certificate: made by whichever replica finds it missing or old, and shared through a Secret.

A successor is trusted for an hour before it is served, so no replica ever shows one that the API server does not know.
"""

from base64 import b64decode, b64encode
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime, timedelta
from ipaddress import ip_address
from typing import NamedTuple
from urllib.parse import urlsplit

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from reconciler.kube.api import Api, Json
from reconciler.model.vertical import WEBHOOK

CONFIGURATION_PATH = f"/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations/{WEBHOOK}"
LIFETIME = timedelta(days=90)
RENEW_AFTER = timedelta(days=60)
INTRODUCTION = timedelta(hours=1)
BACKDATING = timedelta(hours=1)  # For clocks that disagree.

_PEM = serialization.Encoding.PEM


class _Credential(NamedTuple):
    certificate: x509.Certificate
    pem: bytes  # With its key.

    def age(self, now: datetime) -> timedelta:
        return now - self.certificate.not_valid_before_utc - BACKDATING


def refresh_certificate(api: Api, namespace: str, now: datetime) -> bytes:
    """Bring the Secret and the webhook's `caBundle` up to date. Return the key and certificate to serve, as PEM."""
    names = _names(api.call("GET", CONFIGURATION_PATH).json())
    held: list[_Credential] = []

    def renew(secret: Json) -> None:
        held[:] = sorted(_usable(secret.get("data", {}), names, now), key=lambda one: one.age(now), reverse=True)
        if not held or held[-1].age(now) >= RENEW_AFTER:
            held.append(_issue(names, now))
        secret["data"] = {f"{one.certificate.serial_number:x}.pem": b64encode(one.pem).decode() for one in held}

    def trust(configuration: Json) -> None:
        bundle = b64encode(b"".join(one.certificate.public_bytes(_PEM) for one in held)).decode()
        for webhook in configuration.get("webhooks", ()):
            webhook["clientConfig"]["caBundle"] = bundle

    api.update(f"/api/v1/namespaces/{namespace}/secrets/{WEBHOOK}", renew).check()
    api.update(CONFIGURATION_PATH, trust).check()
    return next((one for one in reversed(held) if one.age(now) >= INTRODUCTION), held[0]).pem


def _names(configuration: Json) -> x509.SubjectAlternativeName:
    """Whatever the API server has been told to call."""
    hosts = set()
    for client in (webhook["clientConfig"] for webhook in configuration.get("webhooks", ())):
        service = client.get("service")
        hosts.add(f"{service['name']}.{service['namespace']}.svc" if service else urlsplit(client["url"]).hostname)
    return x509.SubjectAlternativeName(map(_name, sorted(hosts)))


def _name(host: str) -> x509.GeneralName:
    try:
        return x509.IPAddress(ip_address(host))
    except ValueError:
        return x509.DNSName(host)


def _usable(data: Json, names: x509.SubjectAlternativeName, now: datetime) -> Iterator[_Credential]:
    for encoded in data.values():
        with suppress(ValueError, TypeError, x509.ExtensionNotFound):  # Whatever else is there gets replaced.
            pem = b64decode(encoded)
            certificate, key = x509.load_pem_x509_certificate(pem), serialization.load_pem_private_key(pem, None)
            named = certificate.extensions.get_extension_for_class(x509.SubjectAlternativeName).value
            if (
                named == names
                and now < certificate.not_valid_after_utc
                and key.public_key() == certificate.public_key()
            ):
                yield _Credential(certificate, pem)


def _issue(names: x509.SubjectAlternativeName, now: datetime) -> _Credential:
    key, serial = ec.generate_private_key(ec.SECP256R1()), x509.random_serial_number()
    subject = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, f"{WEBHOOK} {serial:x}")])
    certificate = (
        x509.CertificateBuilder(subject, subject, key.public_key(), serial)
        .not_valid_before(now - BACKDATING)
        .not_valid_after(now + LIFETIME)
        .add_extension(names, critical=False)
        .sign(key, hashes.SHA256())
    )
    private = key.private_bytes(_PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    return _Credential(certificate, private + certificate.public_bytes(_PEM))
