"""The two ways in which one table of options goes on top of another."""

from collections.abc import Mapping
from typing import Any


def merged(*layers: Mapping[str, Any]) -> dict[str, Any]:
    """Merge layers so that later ones win. Tables merge key by key, and lists are replaced."""
    result: dict[str, Any] = {}
    for layer in layers:
        for key, value in layer.items():
            if isinstance(value, dict):
                result[key] = merged(result.get(key, {}), value)
            else:
                result[key] = value
    return result


def added(base: Mapping[str, Any], *layers: Mapping[str, Any]) -> dict[str, Any]:
    """Merge the values of axes into `base`. Tables merge key by key, and lists grow."""
    result = dict(base)
    for layer in layers:
        for key, value in layer.items():
            if isinstance(value, dict):
                result[key] = added(result.get(key, {}), value)
            elif isinstance(value, list) and isinstance(result.get(key), list):
                result[key] = result[key] + value
            else:
                result[key] = value
    return result
