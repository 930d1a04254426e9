"""Models in the format of Hugging Face's Transformers, run only if nothing about them is random."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from annoshift.inputs.image import weights
from annoshift.inputs.image.resnet import best_device, with_quick_linears
from annoshift.util.errors import InputError, require_extra
from annoshift.util.words import brief, listing

if TYPE_CHECKING:
    from torch import Tensor

Batch = TypeVar("Batch")


class Pretrained:
    """A model from the hub or a folder. No code or pickle from there is run.

    Transformers fills the tensors that a file lacks at random. Here they become NaN instead, so those that
    the embedding never uses, such as a pooler's or a decoder's, do no harm, and any other shows at once.
    """

    def __init__(self, name: str, place: str | Path, advice: str) -> None:
        require_extra("images", "torch", "transformers")
        weights.without_telemetry()
        import torch
        import transformers

        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        self.name, self.advice = name, advice
        with self.refusing("can't be loaded"):
            model, loading = transformers.AutoModel.from_pretrained(
                place, use_safetensors=True, trust_remote_code=False, output_loading_info=True
            )
        self.model: Any = with_quick_linears(model.to(best_device(), torch.float32).eval())
        self.missing = sorted(loading["missing_keys"])
        for key, tensor in self.model.state_dict().items():
            if key in self.missing and tensor.is_floating_point():
                tensor.fill_(torch.nan)

    def refusal(self, cause: str) -> InputError:
        return InputError(f"The encoder {self.name} {cause}. {self.advice}")

    @contextmanager
    def refusing(self, cause: str) -> Iterator[None]:
        try:
            yield
        except InputError:
            raise
        except Exception as error:  # each architecture fails in its own way, and so does the HTTP client
            raise self.refusal(f"{cause} ({brief(error)})") from None

    def checked(self, embed: Callable[[Batch], Tensor], what: str) -> Callable[[Batch], Tensor]:
        """`embed`, which runs its first batch twice, since some models draw masks even when not training."""
        repeatable = False

        def run(batch: Batch) -> Tensor:
            nonlocal repeatable
            with self.refusing(f"is a {type(self.model).__name__}, and can't embed {what}"):
                output = embed(batch)
            if not output.isfinite().all():
                lacks = f"lacks weights that it needs: {listing(self.missing, 3, quoted=False)}"
                raise self.refusal(lacks if self.missing else "gives values that aren't numbers")
            if not (repeatable := repeatable or output.allclose(embed(batch), 1e-4, 1e-5)):
                raise self.refusal("gives other numbers each time that it runs")
            return output

        return run
