"""Faults in label files, gathered so that one error can name them all."""

from collections.abc import Iterator
from contextlib import contextmanager

from dimspot.errors import DimspotError


class Problems(list[str]):
    """Sentences that each name a file, a cause and a fix."""

    @contextmanager
    def at(self, *where: object) -> Iterator[None]:
        """A block whose fault is recorded under `where`, such as a file and a line. Reading goes on after it.

        A ValueError gives the cause in the user's words. The other errors are those that Python raises when
        a file does not have its format's layout.
        """
        try:
            yield
        except DimspotError as error:
            self.append(str(error))
        except (ValueError, LookupError, TypeError, AttributeError, ArithmeticError, RecursionError) as error:
            cause = str(error)
            if not isinstance(error, ValueError):
                cause = f"has no {error}" if isinstance(error, KeyError) else f"is laid out wrongly ({error})"
                cause += ". Correct it, or export the labels again"
            self.append(f"{', '.join(map(str, where))}: {cause}{'' if cause.endswith(('.', '?')) else '.'}")
