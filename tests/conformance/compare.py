"""Compares what happened to a pod with what should have. The extender may say more than is asked for."""

import contextlib
import json

FREELY_WORDED = ("denied", "error", "bindError")


def differences(want, got):
    if "refused" in want:
        why = got.get("denied") or "; ".join(got.get("failed", {}).values())
        return (
            []
            if why and want["refused"] in why
            else [f"want a refusal naming {want['refused']!r}, got {got}"]
        )
    if want.keys() - got.keys():
        return [f"want {want}, got {got}"]
    found = [
        f"annotation {key}: want {value!r}, got {got['annotations'].get(key)!r}"
        for key, value in want.get("annotations", {}).items()
        if parsed(got["annotations"].get(key)) != parsed(value)
    ]
    found += [
        f"node {node}: want {why!r}, got {got['failed'].get(node)!r}"
        for node, why in want.get("failed", {}).items()
        if node not in got["failed"] or not all(part in got["failed"][node] for part in why.split(", "))
    ]
    exact = want.keys() - {"annotations", "failed", *FREELY_WORDED}
    return found + [
        f"{key}: want {want[key]!r}, got {got[key]!r}" for key in sorted(exact) if got[key] != want[key]
    ]


def parsed(annotation):
    """JSON held in an annotation is compared as JSON, not as text."""
    if isinstance(annotation, str) and annotation.startswith(("[", "{")):
        with contextlib.suppress(ValueError):
            return json.loads(annotation)
    return annotation
