"""Works out which vendor's build of torch a paste describes, from the signs that the vendors declare."""

import re
from collections.abc import Mapping

from torchmatrix._commands.repro.packages import Packages
from torchmatrix._commands.repro.paste import reports
from torchmatrix._commands.repro.paste.environment import INDEX_BUILD, Environment
from torchmatrix._vendors import CPU, VENDORS, vendor_for, vendor_of_build, vendor_on_pypi
from torchmatrix._vendors.model import Vendor

_TOOLKIT_VERSION = re.compile(r"(?P<major>\d{1,2})\.(?P<minor>\d{1,2})")


def _build_tag(vendor: Vendor, toolkit_version: str) -> str | None:
    """Return the tag that the PyTorch index gives a vendor's build for a version of its toolkit."""
    build_format = vendor.names.build_format
    if "{major}" not in build_format:
        return build_format
    if numbers := _TOOLKIT_VERSION.match(toolkit_version):
        return build_format.format(**numbers.groupdict())
    return None


def set_from_labels(environment: Environment, fields: Mapping[str, str]) -> None:
    """Set the backend and the build from a report's line about the toolkit that torch was built with."""
    # Every report has the label of PyPI's vendor, so another vendor's says more.
    for vendor in sorted(VENDORS.values(), key=lambda vendor: vendor.names.is_on_pypi):
        if toolkit_version := reports.first_value(fields, vendor.names.paste.build_labels):
            environment.backend = vendor.flavour
            environment.build = _build_tag(vendor, toolkit_version)
            return
    says_no_toolkit = any(label in fields for label in vendor_on_pypi().names.paste.build_labels)
    if says_no_toolkit and environment.torch:  # where torch could not be imported, the line says nothing
        vendor = _available_vendor(fields)
        environment.backend = vendor.flavour
        environment.build = _build_tag(vendor, "")


def _available_vendor(fields: Mapping[str, str]) -> Vendor:
    for vendor in VENDORS.values():
        label = vendor.names.paste.available_label
        if label and fields.get(label, "").lower() == "true":
            return vendor
    return CPU


def from_packages(packages: Packages) -> str | None:
    """Return the build's tag that conda's build string, or else the version of a toolkit's package, shows."""
    conda_build = packages.conda_builds.get("torch", "")
    for vendor in VENDORS.values():
        pattern = vendor.names.paste.conda_build
        if pattern and (match := re.search(pattern, conda_build)):
            return vendor.names.build_format.format(**match.groupdict())
    for vendor in VENDORS.values():
        if toolkit_version := reports.first_value(packages.versions, vendor.names.paste.toolkit_packages):
            return _build_tag(vendor, toolkit_version)
    return None


def settle(environment: Environment) -> None:
    """Set the backend by the strongest sign, and drop a build that disagrees with it."""
    tag = environment.version.local or ""
    if INDEX_BUILD.fullmatch(tag):
        environment.build = tag
    vendor = _likeliest_vendor(environment)
    environment.backend = vendor.flavour
    if vendor_of_build(environment.build or "") is not vendor:
        environment.build = None


def _likeliest_vendor(environment: Environment) -> Vendor:
    if tagged_for := vendor_of_build(environment.version.local or ""):
        return tagged_for
    if environment.backend:
        return vendor_for(environment.backend)
    if built_for := vendor_of_build(environment.build or ""):
        return built_for
    names = " ".join([*(environment.gpus or ()), *environment.packages.versions]).lower()
    for vendor in VENDORS.values():
        if any(re.search(hint, names) for hint in vendor.names.paste.hints):
            return vendor
    if environment.os == "macos" or (environment.os == "windows" and not environment.gpus):
        return CPU  # as PyPI's torch is there
    return vendor_on_pypi()
