"""Writes the winner of `fastest` to --output: a package with `load`, or a file with `optimize`."""

from __future__ import annotations

import keyword
import sys
from collections.abc import Sequence
from pathlib import Path

from benchcell_child.contract.catalogue import split_file_reference
from benchcell_child.contract.outcomes import Phase

from ..cells import Group, Member
from ..errors import InputError
from ..execute.session import Session
from ..processes.faults import Fault
from ..reports.fastest import file_header
from ..requests.commands import FastestRequest
from ..results.fastest import Fastest
from ..results.outputs import CODE, check_output, write_output
from ..results.packages import check_package_folder, write_package
from ..results.records import Record
from ..search.ways.members import code_of
from ..search.ways.shipping import try_package

_IMPORTED_LIBRARIES = (
    "cloudpickle", "nncf", "numpy", "onnx", "onnxruntime", "onnxscript", "openvino", "torch",
    "torchao", "transformers",
)  # fmt: skip


def check_output_path(request: FastestRequest, groups: Sequence[Group]) -> None:
    """Raises now for an --output that could not be written after the search, or must not be."""
    output, cells = request.output, [member.cell for group in groups for member in group.members]
    assert output is not None
    cases = len({cell.benchmark for cell in cells}) if request.max_p99 else len(groups)
    if cases != 1:
        what = "model" if request.max_p99 else "model and shape"
        raise InputError(
            f"--output needs one {what}, and there are {cases}; choose one with --shape or -k"
        )
    is_importable = output.name.isidentifier() and not keyword.iskeyword(output.name)
    if not is_importable if request.saves_package else output.is_dir():
        raise InputError(
            "--output must name a Python file, such as fast.py, or a folder that Python can "
            f"import, such as winner, not {output}"
        )
    if output.stem in _IMPORTED_LIBRARIES or output.name in sys.stdlib_module_names:
        raise InputError(f"--output: {output} would hide the library {output.stem}; rename it")
    for cell in cells:
        for in_file in map(split_file_reference, (cell.workload.model, *cell.fuser.references)):
            if in_file and Path(in_file[0]).resolve() == output.resolve():
                raise InputError(f"--output: {output} is being measured; choose another name")
    if not request.saves_package:
        check_output(output, CODE)
    elif any(cell.workload.step.grad for cell in cells):
        raise InputError("a saved package has no gradients; use --modes eval, or --output FILE.py")
    elif output.with_suffix(".py").exists():
        raise InputError(f"--output: {output} would hide {output}.py; choose another name")
    else:
        check_package_folder(output)


def hand_over(
    output: Path, answer: Fastest, way: Member, records: Sequence[Record], session: Session
) -> Record | None:
    """Writes the winner. For a package, returns its record with what a new process has shown."""
    record = next(one for one in records if one.id == way.cell.id)
    if way.cell.fuser.package is None:
        write_output(output, file_header(answer, records, way) + code_of(way, record), CODE)
        return None
    session.progress(way.cell.id, Phase.CHECK)
    (way,) = session.installed(Group((way,))).members
    try:
        record = try_package(way, record, session.host)
    except Fault as fault:
        advice = ". To save the next best way, leave this one out of --fusers"
        raise InputError(
            f"{output} is not written, because the saved {answer.fuser} fails its check: "
            f"{fault.reason}{advice * (answer.fuser != answer.baseline_fuser)}"
        ) from None
    records = [record if one.id == record.id else one for one in records]
    write_package(output, Path(way.cell.fuser.package or ""), file_header(answer, records, way))
    return record
