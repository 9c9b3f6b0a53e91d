"""What a run of the tests found, as JSON and as JUnit XML."""

from dataclasses import dataclass
from itertools import groupby
from xml.etree import ElementTree

from capgate.compiler.diagnostics import Diagnostic
from capgate.review.explaining.checks import Check, place_json
from capgate.review.testing.cases import Case
from capgate.review.testing.coverage import Condition
from capgate.text import printable
from capgate.values.canonical import JsonObject


@dataclass(frozen=True, kw_only=True)
class Result:
    suite: str
    case: Case
    outcome: str | None
    """None if the call was never made."""
    rule: str | None = None
    differences: tuple[str, ...]
    reasons: tuple[Check, ...] = ()
    """For a failure: the checks that tell why."""
    seconds: float

    @property
    def passed(self) -> bool:
        return not self.differences

    def lines(self) -> list[str]:
        """The failure, safe to print."""
        lines = list(self.differences)
        for check in self.reasons:
            lines.append(f"{check.name}{f' ({check.place})' if check.place else ''}: {check.detail}")
            lines += (f"  {line}" for line in check.evidence())
        return list(map(printable, lines))


@dataclass(frozen=True)
class Run:
    results: list[Result]
    conditions: list[Condition]
    errors: tuple[Diagnostic, ...] = ()
    """Those of the project. If there are any, no case was run."""

    @property
    def failures(self) -> list[Result]:
        return [result for result in self.results if not result.passed]

    def to_json(self, *, with_coverage: bool) -> JsonObject:
        cases = [
            {
                "test": result.suite,
                "name": result.case.name,
                **place_json(result.case.place),
                "passed": result.passed,
                "expected": result.case.expect,
                "outcome": result.outcome,
                "rule": result.rule,
                "differences": result.differences,
                "reasons": [check.to_json() for check in result.reasons],
            }
            for result in self.results
        ]
        coverage = [
            {"rule": each.rule, "key": each.key, "condition": each.text, **place_json(each.place)}
            | {"held": each.held, "failed": each.failed}
            for each in self.conditions
        ]
        summary = {"passed": len(cases) - len(self.failures), "failed": len(self.failures), "cases": cases}
        return summary | {"coverage": coverage} if with_coverage else summary

    def to_junit(self) -> bytes:
        """All text goes through `printable`, which escapes every character that XML forbids."""
        root = ElementTree.Element("testsuites", _totals("capgate", self.results))
        for name, group in groupby(self.results, lambda result: result.suite):
            results = list(group)
            suite = ElementTree.SubElement(root, "testsuite", _totals(name, results))
            for result in results:
                place = result.case.place
                attributes = {
                    "classname": printable(name),
                    "name": printable(result.case.name),
                    "file": printable(place.source.path),
                    "line": str(place.line + 1),
                    "time": f"{result.seconds:.3f}",
                }
                case = ElementTree.SubElement(suite, "testcase", attributes)
                if lines := result.lines():
                    ElementTree.SubElement(case, "failure", message=lines[0]).text = "\n".join(lines)
        if self.errors:
            self._add_errors(root)
        ElementTree.indent(root)
        document: bytes = ElementTree.tostring(root, encoding="utf-8", xml_declaration=True)
        return document + b"\n"

    def _add_errors(self, root: ElementTree.Element) -> None:
        totals = dict.fromkeys(("tests", "errors"), str(len(self.errors)))
        root.attrib.update(totals)
        suite = ElementTree.SubElement(root, "testsuite", _totals("project", []) | totals)
        for error in self.errors:
            file = printable(error.file)
            name = f"{error.code} at {file}:{error.line}:{error.column}"
            case = ElementTree.SubElement(
                suite, "testcase", classname="project", name=name, file=file, line=str(error.line)
            )
            details = "\n".join(map(printable, str(error).splitlines()))
            ElementTree.SubElement(case, "error", message=printable(error.message)).text = details


def _totals(name: str, results: list[Result]) -> dict[str, str]:
    return {
        "name": printable(name),
        "tests": str(len(results)),
        "failures": str(sum(not result.passed for result in results)),
        "errors": "0",
        "time": f"{sum(result.seconds for result in results):.3f}",
    }
