"""usage: embed.py OUTPUT.cpp MARKUP STYLE LIBRARY SCRIPT...

Writes the definitions that lab/report/page/assets.hpp declares.
"""

import sys
from pathlib import Path


def definition(name: str, files: list[str]) -> str:
    content = b"\n".join(Path(file).read_bytes() for file in files)
    if name != "markup" and (b"</script" in content.lower() or b"</style" in content.lower()):
        sys.exit(f"{' '.join(files)}: a closing tag in here would end its element early")
    lines = ("".join(f"\\{byte:03o}" for byte in content[start:start + 64]) for start in range(0, len(content), 64))
    literal = "\n".join(f'"{line}"' for line in lines)
    return f"const std::string_view weft::lab::assets::{name}{{\n{literal}, {len(content)}}};\n"


def main(output: str, markup: str, style: str, library: str, *scripts: str) -> None:
    parts = {"markup": [markup], "style": [style], "library": [library], "script": list(scripts)}
    definitions = "".join(definition(*part) for part in parts.items())
    Path(output).write_text('#include "lab/report/page/assets.hpp"\n' + definitions)


if __name__ == "__main__":
    main(*sys.argv[1:])
