"""Counts the tokens of one request: as the provider reports them, or else by estimate."""

from bot.domain.prompts import UsageReport
from bot.domain.usage import ByModel, Usage, combined, estimated

_NO_REPORT = UsageReport(Usage())


class Meter:
    """Adds up the token usage of one request over all of its attempts."""

    def __init__(self, model: str, prompt_tokens: int) -> None:
        self.report = _NO_REPORT
        self._model = model
        self._prompt_tokens = prompt_tokens  # an estimate
        self._model_has_it = False
        self._of_failed_attempts: ByModel = {}

    def sent(self) -> None:
        """Records that the request was sent. From here on it costs tokens, even if it is stopped before any output."""
        self._model_has_it = True

    def came_to_nothing(self) -> None:
        """Records that an attempt failed before any output, so that it costs only what the provider has billed."""
        if self.report.includes_output:
            self._of_failed_attempts = combined(self._of_failed_attempts, self._reported())
        self.report = _NO_REPORT
        self._model_has_it = False

    def total(self, output_tokens: int) -> ByModel:
        """Returns the usage so far, by model. `output_tokens` is an estimate, for where the provider reports none."""
        unreported = Usage()
        if self._model_has_it and not self._reported():
            unreported = estimated(input=self._prompt_tokens, output=output_tokens)
        elif not self.report.includes_output:
            unreported = estimated(output=output_tokens)
        return combined(self._of_failed_attempts, self._reported(), {self._model: unreported})

    def _reported(self) -> ByModel:
        return combined({self._model: self.report.usage}, self.report.of_other_models)
