"""How two scanners differ, in words."""

from annoshift.core.scanner import Difference


def findings(difference: Difference) -> dict[str, str]:
    """What B is or has, against A, under the name of each respect in which they differ."""
    d = difference
    sizes = {  # zero for a size that would read as no difference
        "polarity": d.inverted,
        "blur": abs(d.blur) >= 0.25,
        "resolution": round(d.resolution, 2) != 1,
        "noise": abs(d.noise) >= 0.25,
        "brightness": round(d.brightness),
        "contrast": round(d.contrast, 2) != 1,
        "gamma": round(d.gamma, 2) != 1,
        # Contrast may or may not take the images' mean levels along.
        "exposure": not min(d.contrast, 1) - 0.2 < d.exposure < max(d.contrast, 1) + 0.2,
        "white balance": max(abs(d.red - 1), abs(d.blue - 1)) >= 0.005,
        "saturation": round(d.saturation, 2) != 1,
    }
    levels = f"{abs(d.brightness):.0f} grey level{'s' * (abs(round(d.brightness)) != 1)}"
    words = {
        "polarity": "a negative",
        "blur": f"{'blurrier' if d.blur > 0 else 'sharper'} (σ {abs(d.blur):.1f} px)",
        "resolution": f"{d.resolution:.0%} of the resolution",
        "noise": f"{'noisier' if d.noise > 0 else 'less noisy'} (SD {abs(d.noise):.1f} grey levels)",
        "brightness": f"{'brighter' if d.brightness > 0 else 'darker'} (by {levels})",
        "contrast": f"{d.contrast:.0%} of the contrast",
        "gamma": f"a gamma of {d.gamma:.2f}",
        "exposure": f"{d.exposure:.0%} of the spread in exposure",
        "white balance": f"{d.red:.0%} of the red and {d.blue:.0%} of the blue",
        "saturation": f"{d.saturation:.0%} of the saturation",
    }
    return {name: words[name] for name, size in sizes.items() if size}


def describe(difference: Difference, b: str = "B") -> str:
    """Such as `B is blurrier (σ 1.4 px) with 70% of the contrast`."""
    found = findings(difference)
    being = _joined([found[name] for name in ("polarity", "blur", "noise", "brightness") if name in found])
    had = ("contrast", "gamma", "resolution", "exposure", "white balance", "saturation")
    having = _joined([found[name] for name in had if name in found])
    if being:
        return f"{b} is {being}{f' with {having}' if having else ''}"
    return f"{b} has {having}" if having else f"{b} differs slightly in sharpness, noise or grey levels"


def matching(difference: Difference) -> str:
    """Such as `matching the images' blur and contrast`."""
    found = list(findings(difference))
    return f"matching the images' {_joined(found)}" if found else "matching the images"


def _joined(words: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))
