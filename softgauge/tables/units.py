"""Units as people spell them in headers."""

import re
import unicodedata

_SPELLINGS = [
    "mm 毫米 millimetre millimetres millimeter millimeters",
    "m 米 metre metres meter meters",
    "cm 厘米",
    "°c c degc deg.c oc 摄氏度 celsius",
    "°f f degf fahrenheit",
    "kn 千牛",
    "t 吨 ton tons tonne tonnes",
    "kg 千克 公斤",
    "m/s 米/秒 mps",
    "t/h tph 吨/小时",
    "h hr hrs hour hours 小时",
    "s sec 秒",
    "% pct percent wt% %si %rh",
    "months month 月",
    "m3/min nm3/min",
    "m3/h nm3/h",
]
_ONE_SPELLING = """km in ft um k n mn g lb m/min rpm min ms hz pa kpa mpa bar psi g/m3 kg/m3 g/cm3 kg/h kg/t
l/min ppm mg/l v kv a kw mw kwh m2 m3 l ° 件 次"""
_CANONICAL = {spelling: line.split()[0] for line in _SPELLINGS for spelling in line.split()}
_CANONICAL |= {unit: unit for unit in _ONE_SPELLING.split()}
_BRACKETED = re.compile(r"(.*?)\s*[(\[【]([^()\[\]【】]*)[)\]】]")


def canonical(unit: str) -> str:
    folded = re.sub(r"[\s^()\[\]]", "", unicodedata.normalize("NFKC", unit).casefold())
    return _CANONICAL.get(folded, folded)


def is_unit(text: str) -> bool:
    return canonical(text) in _CANONICAL


def split_unit(header: str) -> tuple[str, str]:
    """'Width (mm)' and 'Width/mm' both give ('Width', 'mm')."""
    header = unicodedata.normalize("NFKC", header).strip()
    if bracketed := _BRACKETED.fullmatch(header):
        return bracketed[1], bracketed[2].strip()
    name, _, unit = header.partition("/")
    return (name.strip(), unit.strip()) if is_unit(unit) else (header, "")
