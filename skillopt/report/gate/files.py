"""The files that a gate writes for CI. Whatever ends the command, none is left to tell of an earlier one."""

from dataclasses import dataclass
from pathlib import Path

from skillopt.core.errors import InputError
from skillopt.core.gate_results import GatePlan, GateResult
from skillopt.report.gate.junit import error_xml, result_xml
from skillopt.report.gate.markdown import error_markdown, plan_markdown, result_markdown


@dataclass(frozen=True)
class GateFiles:
    markdown: Path | None
    junit: Path | None

    def begin(self) -> None:
        """Also finds out, before anything is spent, whether they can be written."""
        try:
            self.write_error("The gate was interrupted, or failed in a way that its log explains.")
        except OSError as error:
            raise InputError(f"Cannot write {error.filename}: {error.strerror}. Name another file.") from None

    def write_error(self, message: str) -> None:
        self._write(error_markdown(message), error_xml(message))

    def write_plan(self, plan: GatePlan) -> None:
        self._write(plan_markdown(plan), error_xml("This was a dry run, so no task ran."))

    def write_result(self, result: GateResult) -> None:
        self._write(result_markdown(result), result_xml(result))

    def _write(self, markdown: str, xml: str) -> None:
        for path, text in ((self.markdown, markdown), (self.junit, xml)):
            if path:
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_text(text, "utf-8", "replace")
