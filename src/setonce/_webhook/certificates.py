"""Issues and reads serving certificates. Each has a CA of its own.

The CA's key is discarded after it has signed, so nothing that is stored can sign again.
"""

import contextlib
import ipaddress
import secrets
from collections.abc import Iterable
from datetime import UTC, datetime, timedelta
from typing import Self

import msgspec
from cryptography import x509
from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

_CLOCK_SKEW = timedelta(hours=1)
_PEM = serialization.Encoding.PEM


class Identity(msgspec.Struct, frozen=True):
    """A certificate with its key and its CA, all in PEM format."""

    authority: bytes
    certificate: bytes
    key: bytes
    hosts: frozenset[str]
    expires: float

    @classmethod
    def issue(cls, hosts: Iterable[str], now: float, lifetime: float) -> Self:
        authority_key, key = (ec.generate_private_key(ec.SECP256R1()) for _ in range(2))
        issuer = _name(f"setonce CA {secrets.token_hex(4)}")
        common = (
            x509.CertificateBuilder()
            .issuer_name(issuer)
            .not_valid_before(datetime.fromtimestamp(now, UTC) - _CLOCK_SKEW)
            .not_valid_after(datetime.fromtimestamp(now + lifetime, UTC))
        )
        authority = _sign(
            common.subject_name(issuer).public_key(authority_key.public_key()),
            authority_key,
            critical=[x509.BasicConstraints(ca=True, path_length=0), _signs_certificates_only()],
            optional=[x509.SubjectKeyIdentifier.from_public_key(authority_key.public_key())],
        )
        certificate = _sign(
            common.subject_name(_name("setonce webhook")).public_key(key.public_key()),
            authority_key,
            critical=[x509.BasicConstraints(ca=False, path_length=None)],
            optional=[
                x509.SubjectAlternativeName([_alternative_name(host) for host in sorted(hosts)]),
                x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH]),
                x509.AuthorityKeyIdentifier.from_issuer_public_key(authority_key.public_key()),
            ],
        )
        private = key.private_bytes(
            _PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
        )
        return cls.read(authority, certificate, private)

    @classmethod
    def read(cls, authorities: bytes, certificate: bytes, key: bytes) -> Self:
        """Parse PEM data. Raise ValueError unless the key matches and one of the CAs signed it."""
        leaf = x509.load_pem_x509_certificate(certificate)
        try:
            private = serialization.load_pem_private_key(key, password=None)
            names = leaf.extensions.get_extension_for_class(x509.SubjectAlternativeName).value
        except (TypeError, x509.ExtensionNotFound) as error:
            raise ValueError(str(error)) from None
        if private.public_key() != leaf.public_key():
            raise ValueError("the key does not match the certificate")
        return cls(
            _signer(leaf, authorities).public_bytes(_PEM),
            certificate,
            key,
            frozenset(str(name.value) for name in names),
            leaf.not_valid_after_utc.timestamp(),
        )

    def serves(self, host: str, until: float) -> bool:
        return str(_alternative_name(host).value) in self.hosts and self.expires > until


def _sign(
    builder: x509.CertificateBuilder,
    key: ec.EllipticCurvePrivateKey,
    critical: list[x509.ExtensionType],
    optional: list[x509.ExtensionType],
) -> bytes:
    for extension in critical + optional:
        builder = builder.add_extension(extension, critical=extension in critical)
    signed = builder.serial_number(x509.random_serial_number()).sign(key, hashes.SHA256())
    return signed.public_bytes(_PEM)


def _signer(leaf: x509.Certificate, authorities: bytes) -> x509.Certificate:
    for authority in x509.load_pem_x509_certificates(authorities):
        with contextlib.suppress(ValueError, InvalidSignature):
            leaf.verify_directly_issued_by(authority)
            return authority
    raise ValueError("none of the CAs signed the certificate")


def _name(common_name: str) -> x509.Name:
    return x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, common_name)])


def _alternative_name(host: str) -> x509.GeneralName:
    try:
        return x509.IPAddress(ipaddress.ip_address(host))
    except ValueError:
        return x509.DNSName(host)


def _signs_certificates_only() -> x509.KeyUsage:
    return x509.KeyUsage(
        key_cert_sign=True,
        digital_signature=False,
        content_commitment=False,
        key_encipherment=False,
        data_encipherment=False,
        key_agreement=False,
        crl_sign=False,
        encipher_only=False,
        decipher_only=False,
    )
