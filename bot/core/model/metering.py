"""What one request has cost: as the provider reports it, or else as estimated."""

from bot.domain.prompts import UsageReport
from bot.domain.usage import ByModel, Usage, combined, estimated

_NO_REPORT = UsageReport(Usage())


class Meter:
    """Counts over all the attempts at one request."""

    def __init__(self, model: str, prompt_tokens: int) -> None:
        self.report = _NO_REPORT
        self._model = model
        self._prompt_tokens = prompt_tokens  # an estimate
        self._model_has_it = False
        self._of_failed_attempts: ByModel = {}

    def sent(self) -> None:
        """From here on the request costs tokens, even if it is stopped before a word has come."""
        self._model_has_it = True

    def came_to_nothing(self) -> None:
        """The attempt has failed before any output, so it costs only what the provider has billed."""
        if self.report.includes_output:
            self._of_failed_attempts = combined(self._of_failed_attempts, self._reported())
        self.report = _NO_REPORT
        self._model_has_it = False

    def total(self, output_tokens: int) -> ByModel:
        """`output_tokens` is an estimate from what has arrived."""
        unreported = Usage()
        if self._model_has_it and not self._reported():
            unreported = estimated(input=self._prompt_tokens, output=output_tokens)
        elif not self.report.includes_output:
            unreported = estimated(output=output_tokens)
        return combined(self._of_failed_attempts, self._reported(), {self._model: unreported})

    def _reported(self) -> ByModel:
        return combined({self._model: self.report.usage}, self.report.of_other_models)
