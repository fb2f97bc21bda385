"""The tables of docs/operators.md that follow from the code. Run it to print them."""

from collections import defaultdict

from codegen import limits
from codegen.operators import IMPORTERS, PLAIN_IMPORTERS


def operator_table() -> str:
    """Returns the table in Markdown. Operators that share a module and a note share a row."""
    rows: dict[tuple[str, str], list[str]] = defaultdict(list)
    for name, entry in IMPORTERS.items():
        rows[entry.importer.__module__, entry.note].append(name)
    lines = [f"| {', '.join(names)} | {note} |" for (_, note), names in rows.items()]
    plain = f"| {', '.join(sorted(PLAIN_IMPORTERS))} | on [plain numbers](#float-islands) |"
    return "\n".join(["| Operator | Support |", "|---|---|", *sorted(lines), plain])


def limit_table() -> str:
    rows = {
        "Bytes in the file": limits.MAX_FILE_BYTES,
        "Operators": limits.MAX_OPERATORS,
        "Tensors": limits.MAX_TENSORS,
        "Layers that the operators become": limits.MAX_LAYERS,
        "Values in a tensor": limits.MAX_TENSOR_VALUES,
        "Dimensions of a tensor": limits.MAX_RANK,
        "Rows (over all leading axes) or columns of an activation": limits.MAX_SIDE,
        "Constant values, counted once for each reader": limits.MAX_CONSTANT_VALUES,
        "Values gone through in folding constants": limits.MAX_FOLDING_STEPS,
    }
    lines = [f"| {what} | {limit:,} |" for what, limit in rows.items()]
    return "\n".join(["| | At most |", "|---|--:|", *lines])


if __name__ == "__main__":
    print(operator_table(), limit_table(), sep="\n\n")
