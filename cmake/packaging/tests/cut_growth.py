#!/usr/bin/python3
"""Prints abidw's description NEW, without the fields that structs may gain past their size in OLD.

Usage: cut_growth.py OLD NEW
abidiff's own rule for fields at the end would also hide changes to the fields before them.
"""

import sys
from xml.etree import ElementTree

old, new = (ElementTree.parse(path) for path in sys.argv[1:])
if old.find(".//function-decl") is None or new.find(".//function-decl") is None:
    sys.exit("a library has no debug information, so its types cannot be compared")

# Only the library makes an rmh_region, so it can grow without a struct_size.
old_bits = {struct.get("name"): int(struct.attrib["size-in-bits"])
            for struct in old.iterfind(".//class-decl[data-member]")
            if struct.get("name") == "rmh_region"
            or struct.find("data-member/var-decl[@name='struct_size']") is not None}

for struct in new.iterfind(".//class-decl[data-member]"):
    if bits := old_bits.get(struct.get("name")):
        struct.set("size-in-bits", str(min(bits, int(struct.attrib["size-in-bits"]))))
        for member in struct.findall("data-member"):
            if int(member.attrib["layout-offset-in-bits"]) >= bits:
                struct.remove(member)
new.write(sys.stdout, encoding="unicode")
